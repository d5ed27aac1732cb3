jvmsnoop-ps(1)

# NAME

jvmsnoop-ps - list the running JVMs and their agents

# SYNOPSIS

*jvmsnoop ps* [_OPTION_]...

# DESCRIPTION

Reads each HotSpot JVM's agents from its memory, on JDK 8 to 28. No JVM is
attached to, signalled or stopped, and no BPF is used. Your own JVMs need no
root, unless the kernel's *yama.ptrace_scope* is above 0.

The table has a row per Java agent, and one per native library however often it
was started. Its *KIND* is one of:

*java*, *native*
	An agent. *STARTUPS* is how often it was loaded or attached, *ENVS* how many
	JVMTI environments it is known to hold, and *SOURCE* where it was asked for.
	*FILE* says whether its path still holds the loaded file.

*env*
	JVMTI environments that no agent is known to own, with their library if
	that is known.

*none*
	The JVM was read in full, and has neither agents nor envs.

*partial*, *unsupported*, *unreadable*
	The JVM was not read in full, for the reason in the last column.

The columns *CONTAINER* (its id), *NAMESPACE*, *POD*, *NAME* (the container's),
*IMAGE* and *SERVICE* appear if any JVM has such a name, and *HOST* with a pod.

# OPTIONS

*-p*, *--pid* _PID_[,_PID_]...
	These processes. May be repeated. A thread's id stands for its process.

*--cgroup* _PATH_
	The processes in this cgroup and below it: a directory of the v2 hierarchy,
	or a path as _/proc/PID/cgroup_ spells it. May be repeated, and adds to *-p*.

*--exclude-cgroup* _PATH_
	None of the processes in this cgroup or below it. May be repeated.

*--json*
	Print a JSON object per JVM, one a line.

*--hash*
	Add the SHA-256 of each agent's file, and in JSON its manifest's fields.

*--redact* _MODE_
	Hide *secrets* (the default), *all* option values, or *none*.

*-h*, *--help*
	Show the options.

# JSON

What is not known is *null*.

A JVM has *jvmId*, *pid*, *nsPid*, *uid*, *version*, *mainClass*, *containerId*,
*podUid*, *host*, *podName*, *podNamespace*, *containerName*, *image*, *service*,
*serviceSource*, *libjvm*, *checkpoint*, *status* (*ok*, *partial*, *unsupported* or
*unreadable*), *reason*, *liveEnvs*, *agents* and *unownedEnvs*. An empty list
means that there are none; where that could not be told, it is *null*.
*checkpoint* is *possible* or *ruled-out* for a JDK with CRaC.

An agent has *kind*, *name*, *path*, *options*, *dynamic*, *startups*, *source*,
*fileState*, *evidence*, *liveEnvs* and *lastOptions*; with *--hash*, also
*sha256*, *title*, *version* and *agentClass*. For a native library, *options*,
*dynamic* and *source* are those of its first load, and *evidence* is
*inferred* if it is shown to own a live env. Otherwise that is *recovered*.

An entry of *unownedEnvs* has *path* and *liveEnvs*.

# EXIT STATUS

*0*
	Every JVM listed was read in full. Processes that may not be looked at are
	counted on standard error, unless named by *-p* or called *java*: those are
	listed as *unreadable*.

*1*
	Nothing could be listed, as when no *-p* names a JVM.

*2*
	Wrong usage.

*3*
	A JVM could not be read in full, or one of several *-p* names no JVM.

# EXAMPLES

Find the JVMs that had an agent attached:

```
sudo jvmsnoop ps --json | jq 'select(any(.agents[]?; .dynamic)) | .pid'
```

# SEE ALSO

*jvmsnoop*(1), *jvmsnoop-trace*(1)
