jvmsnoop(1)

# NAME

jvmsnoop - watch the agents and native memory of HotSpot JVMs

# SYNOPSIS

*jvmsnoop* _COMMAND_ [_OPTION_]...

*jvmsnoop* *--help* | *--version*

# DESCRIPTION

jvmsnoop says which Java and native agents are in a JVM, what they do, where its
memory is and why it ended, and records that as JFR. It needs no JVM flag,
restart or attach. It works on x86-64 and arm64 Linux with HotSpot builds of
JDK 8 to 28.

A command that takes long shows its progress on standard error, if that is a
terminal.

# COMMANDS

*jvmsnoop-trace*(1)
	Show and record what agents do, as it happens.

*jvmsnoop-ps*(1)
	List the running JVMs and their agents.

*jvmsnoop-memory*(1)
	Say where a JVM's resident memory is.

*jvmsnoop-collect*(1)
	Record every JVM into a repository, always on.

*jvmsnoop-export*(1)
	Make a recording from a repository or a core file.

*jvmsnoop-print*(1)
	Print the events of a recording.

*jvmsnoop-report*(1)
	Say what is wrong in a recording.

*jvmsnoop-doctor*(1)
	Check that the kernel, your privileges and a JDK allow tracing.

# EXIT STATUS

[[ 0
:[ Done
|  1
:  Failed
|  2
:  Wrong usage
|  3
:  Done in part: a JVM, or a piece of a file, could not be read
|  4
:  *report --fail-on* found something

*trace* passes on the status of a command that it runs.

# ENVIRONMENT

*JVMSNOOP_DEBUG*
	If set, details such as the BPF verifier's log go to standard error.

*JVMSNOOP_HOST*
	The host name that is recorded, in place of the system's.
