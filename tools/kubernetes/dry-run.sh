#!/bin/bash
# Has a real kube-apiserver judge jvmsnoop.yaml. No pod is run. `make test-kubernetes` sets it up.
set -euo pipefail

# In namespaces of its own, the servers reach nothing, and end with this script.
if (($$ != 1)); then
	exec unshare --map-root-user --net --pid --fork --kill-child "$0"
fi
ip link set lo up

manifest=$(dirname "$(readlink -f "$0")")/jvmsnoop.yaml
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmsnoop
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
openssl genrsa -out accounts.key 2048 2>/dev/null

kubectl() {
	"$cache/kubernetes-client/bin/kubectl" --kubeconfig /dev/null --cache-dir cache --token "$token" \
		--server https://127.0.0.1:6443 --certificate-authority certificates/apiserver.crt "$@"
}

judge() {
	kubectl apply --dry-run=server --validate=strict --warnings-as-errors -f -
}

# must_refuse EDIT COMPLAINT shows that the check can fail.
must_refuse() {
	if sed "$1" "$manifest" | judge >verdict 2>&1 || ! grep -q "$2" verdict; then
		echo "the server did not refuse '$1' for \"$2\":" "$(<verdict)" >&2
		exit 1
	fi
}

"$cache/etcd/bin/etcd" --data-dir etcd --listen-peer-urls http://127.0.0.1:2380 \
	--listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
	>etcd.log 2>&1 &
"$cache/kubernetes-server/bin/kube-apiserver" --etcd-servers http://127.0.0.1:2379 \
	--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
	--cert-dir certificates --token-auth-file tokens.csv --service-cluster-ip-range 10.0.0.0/24 \
	--service-account-issuer https://127.0.0.1 --service-account-key-file accounts.key \
	--service-account-signing-key-file accounts.key >apiserver.log 2>&1 &

until kubectl get --raw /readyz >/dev/null 2>&1; do
	if ((SECONDS > 120)); then
		tail -n 5 etcd.log apiserver.log >&2
		exit 1
	fi
	sleep 0.5
done

# A dry run makes no namespace, and the other objects need theirs.
sed '/^---$/Q' "$manifest" | kubectl apply -f - >/dev/null
judge <"$manifest"
must_refuse 's/hostPID:/hostPid:/' 'unknown field'
echo "kube-apiserver accepts the DaemonSet, and refuses a misspelt copy"
