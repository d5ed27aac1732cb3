jvmsnoop-memory(1)

# NAME

jvmsnoop-memory - say where a JVM's resident memory is

# SYNOPSIS

*jvmsnoop memory* [_OPTION_]...

*jvmsnoop memory* *--core* _FILE_ [*--sysroot* _DIR_] [*--json*] [*--quick*]

# DESCRIPTION

Splits the resident memory of each HotSpot JVM into the Java heap, GC tables,
metaspace, shared classes, code, thread stacks, malloc's used and freed blocks,
libraries, mapped files and the rest. It also shows the memory limit and the
headroom, direct buffers, the commonest sizes of malloc's blocks, and what
stands out.

It only reads, and only pages that are resident. The JVM needs no flag, may be
stopped, and is not attached to or signalled. No BPF is used. Your own JVMs need
no root, unless the kernel's *yama.ptrace_scope* is above 0.

One reading cannot show a leak. *jvmsnoop-trace*(1) follows the same rows over
time.

# OPTIONS

*-p*, *--pid* _PID_[,_PID_]...
	These processes. May be repeated. Without a target, every JVM is read.

*--cgroup* _PATH_
	The processes in this cgroup and below it. May be repeated, and adds to *-p*.

*--exclude-cgroup* _PATH_
	None of the processes in this cgroup or below it. May be repeated.

*--core* _FILE_
	Read this core dump. It gives no rows for files, and no limit.

*--sysroot* _DIR_
	Find the core's _libjvm.so_ under _DIR_, such as an unpacked image.

*--quick*
	Do not split malloc memory into used and freed, which is the slow part.

*--json*
	Print a *jvmsnoop.ResidentMemory* event per JVM, one a line.

*-h*, *--help*
	Show the options.

# EXIT STATUS

*0*
	Every JVM was read.

*1*
	None could be read.

*2*
	Wrong usage.

*3*
	Only some could be read, or the core is cut short.

# EXAMPLES

List the JVMs that *jcmd PID System.trim\_native\_heap* would shrink by more than 100 MB:

```
sudo jvmsnoop memory --json | jq 'select(.trimmable > 1e8) | .pid'
```

# SEE ALSO

*jvmsnoop*(1), *jvmsnoop-trace*(1), *jvmsnoop-report*(1)
