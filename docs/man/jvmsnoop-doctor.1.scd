jvmsnoop-doctor(1)

# NAME

jvmsnoop-doctor - check that the kernel, your privileges and a JDK allow tracing

# SYNOPSIS

*jvmsnoop doctor* [_JAVA_HOME_|_PID_]

# DESCRIPTION

Tries each thing that tracing needs, and prints it as *ok*, *limited* or
*missing*, with how to fix it. Then it does the same for a JDK, for a
running JVM, or with no argument for the installed JDKs. It places no probe in
a JVM. To prove that allocations are counted, it probes two functions of its own
and calls them.

# OPTIONS

*-h*, *--help*
	Show a summary.

# EXIT STATUS

0 if nothing is *missing*, 1 if something is, and 2 for wrong usage.

# SEE ALSO

*jvmsnoop*(1), *jvmsnoop-trace*(1)
