jvmsnoop-print(1)

# NAME

jvmsnoop-print - print the events of JFR recordings

# SYNOPSIS

*jvmsnoop print* [_OPTION_]... _FILE_...

# DESCRIPTION

Prints a line per event, in the order of each file. It reads JFR 1.0 to 2.1,
from jvmsnoop or from a JVM, and needs neither root nor a JDK. A _FILE_ may be
wrapped in gzip, zip or LZ4, whatever its name; *-* is standard input. A
directory is read as a repository of *jvmsnoop-collect*(1).

The intact events of a damaged or unfinished file are printed, and standard
error says what is missing.

# OPTIONS

*--json*
	Print JSON lines: *type*, then the event's fields, with times in RFC 3339,
	spans in nanoseconds and unset values as *null*. An event's own field named
	*type* becomes *type\_*.

*--collapsed*
	Print no events, but the stacks that hold each JVM's native memory, from its
	last *jvmsnoop.AllocationSite* events, for a flame graph: a
	line per stack, with the frames from the root joined by *;*, a space, and the
	bytes. Sampled page faults are under a root frame *[first-touch]*, apart from
	blocks. If several JVMs have stacks, each has a root frame. Does not go with
	*--json*, *--events* or *--stack-depth*.

*--events* _GLOB_,...
	Print only these types. A glob matches a whole name, or its part after the
	last dot. One that matches no type is named on standard error. May be
	repeated.

*--stack-depth* _N_|*all*
	Show the top _N_ frames of each stack trace, and mark a longer one as
	truncated. The default is 5.

*--redact* *secrets*|*all*|*none*
	What to hide of options, arguments, properties and environment variables.
	The default is *secrets*.

*--extension* _FILE.so_[=_OPTIONS_]
	Pass events through this plug-in, after redaction and before *--events*. May
	be repeated.

*--threads* _N_
	Read _N_ chunks at once, from 1 to 64. The output is the same with any. The
	default is one per CPU, up to 4, or up to 2 for a pipe or a wrapper.

*-h*, *--help*
	Print the options.

# EXIT STATUS

*0*
	Everything was read.

*1*
	Nothing could be read, or the output or an extension failed.

*2*
	Wrong usage.

*3*
	A file, or a part of one, could not be read.

# EXAMPLES

The collections of a JVM's own recording:

```
jvmsnoop print --events GarbageCollection app.jfr
```

The methods that were sampled most often:

```
jvmsnoop print --json --events ExecutionSample app.jfr |
    jq -r '.stackTrace.frames[0].method.name' | sort | uniq -c | sort -rn
```

# SEE ALSO

*jvmsnoop-report*(1), *jvmsnoop-trace*(1)
