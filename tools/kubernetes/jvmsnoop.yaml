# One collector on each node. docs/deployment.md says why it needs each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: jvmsnoop
  labels:
    # The baseline level forbids hostPID, hostPath and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
# It has no rights in the cluster. A cloud's role for uploads is bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jvmsnoop
  namespace: jvmsnoop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: jvmsnoop
  namespace: jvmsnoop
data:
  jvmsnoop.conf: |
    # An edit applies by itself. For one of listen or upload, the container restarts.
    # The pod's own address, which any pod can reach unless a NetworkPolicy says otherwise.
    listen = 0.0.0.0:9743
    max-size = 1G
    # With a role on the ServiceAccount, or the AWS_* variables in a Secret named jvmsnoop-s3:
    #upload = s3://BUCKET/PREFIX
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: jvmsnoop
  namespace: jvmsnoop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: jvmsnoop
  updateStrategy:
    rollingUpdate:
      # A second collector on one repository is refused, so the old pod must end first.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: jvmsnoop
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9743"
    spec:
      hostPID: true
      serviceAccountName: jvmsnoop
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  # Remove an architecture that your image lacks.
                  - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
      tolerations:
        - operator: Exists
      containers:
        - name: collector
          # Build it from tools/package/Containerfile, push it, and name it here.
          image: registry.invalid/jvmsnoop:0.1.0
          args: [collect, --config, /etc/jvmsnoop/jvmsnoop.conf, --watch-config]
          env:
            - name: JVMSNOOP_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          envFrom:
            - secretRef:
                name: jvmsnoop-s3
                optional: true
          ports:
            - name: metrics
              containerPort: 9743
          # A restart does not mend a full disk, so liveness asks only that the loop answers.
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 60
            timeoutSeconds: 10
            failureThreshold: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The runtime's profile lets a container read only processes of that same profile.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              # SETUID and SETGID are kept, to look up a JVM's files as that JVM's user.
              # Kernels before 6.10 need SYS_ADMIN. The collector gives it up where it can.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SETUID, SETGID, SYS_ADMIN]
          volumeMounts:
            - {name: repository, mountPath: /var/lib/jvmsnoop}
            - {name: settings, mountPath: /etc/jvmsnoop, readOnly: true}
      volumes:
        - name: repository
          hostPath: {path: /var/lib/jvmsnoop, type: DirectoryOrCreate}
        - name: settings
          configMap: {name: jvmsnoop}
