jvmsnoop-report(1)

# NAME

jvmsnoop-report - say what is wrong in JFR recordings

# SYNOPSIS

*jvmsnoop report* [_OPTION_]... _FILE_...

# DESCRIPTION

Sums up each JVM: its agents, its memory, and what is wrong. It reads recordings from
jvmsnoop or from a JVM, and needs neither root nor a JDK. A _FILE_ may be
wrapped in gzip, zip or LZ4, whatever its name; *-* is standard input. A
directory is read as a repository of *jvmsnoop-collect*(1).

Each rule gives each JVM one finding: *warning*, *info*, *ok*, or *na* if the
recording cannot tell.

# OPTIONS

*--json*
	Print a *jvmsnoop.Finding* line per rule and JVM, whatever its severity.

*-o*, *--output* _FILE.html_
	Also write the report as one page that needs no script and no network. It
	opens with the most serious warning and its evidence: for a leak what grew,
	by how much and the stack that allocated it; for an OOM kill the limit and
	what filled it. The other findings follow, then what could not be checked,
	then each JVM's memory, allocation sites, timeline and agents. A JVM's charts
	have one time axis. Of many JVMs, those with findings come first and the
	rest are folded. Under sudo the file belongs to the invoking user.

*--fail-on* *info*|*warning*
	Exit with 4 if there is a finding of this severity or worse.

*--redact* *secrets*|*all*|*none*
	What to hide of options and arguments. The default is *secrets*.

*--extension* _FILE.so_[=_OPTIONS_]
	Pass events through this plug-in, after redaction and before the rules. Its
	*jvmsnoop.Finding* events join the report. May be repeated.

*--threads* _N_
	Read _N_ chunks at once. The report is the same with any.

*-h*, *--help*
	Print the options.

# RULES

*full-gc*
	Full GCs, with their causes and pauses. On Serial and Parallel they draw a
	warning only if they take a tenth of the time.

*multiple-agents*, *dynamic-agent*, *duplicate-agent*
	Several agents at once; one loaded into the running JVM; one file loaded twice.

*env-leak*, *unloaded-with-live-env*
	JVMTI environments that pile up, or that outlive their library.

*failed-startup*, *unfinished-call*
	An agent that did not start; a JVM that ended inside an agent.

*repeated-unload*, *missed-unload*
	*Agent\_OnUnload* was called more than once, or not when it was due.

*agent-file-changed*
	An agent's file was replaced or deleted after it was loaded.

*slow-agent*, *transformer-conflict*
	An agent that took long; two that change the same classes.

*oom-kill*, *out-of-memory*
	The kernel killed the JVM for lack of memory; it threw an OutOfMemoryError.

*native-growth*
	Memory outside the heap that grows: which part, and since when.

*memory-limit*
	When the cgroup's limit will be reached at this rate.

*malloc-retention*
	Freed memory that glibc keeps, and what a trim would return.

*coverage-gap*
	Something was lost or not watched. A JVM that was only running before it was
	watched gets *na*.

# EXIT STATUS

*0*
	Everything was read.

*1*
	Nothing could be read, or an output or an extension failed.

*2*
	Wrong usage.

*3*
	A file, or a part of one, could not be read.

*4*
	*--fail-on* found something, whether or not everything was read.

# EXAMPLES

Fail a build whose tests leak envs or load two agents:

```
sudo jvmsnoop trace -o tests.jfr -- ./gradlew --no-daemon test
jvmsnoop report --fail-on warning -o tests.html tests.jfr
```

# SEE ALSO

*jvmsnoop-print*(1), *jvmsnoop-trace*(1)
