jvmsnoop-trace(1)

# NAME

jvmsnoop-trace - show and record the agents, native leaks and deaths of JVMs

# SYNOPSIS

*jvmsnoop trace* [_OPTION_]... *--* _COMMAND_ [_ARGUMENT_]...

*jvmsnoop trace* [_OPTION_]...

# DESCRIPTION

Watches the JVMs that _COMMAND_ and its descendants start, or the chosen
processes, or else every JVM on the host. It needs root. A JVM that is running
already begins with the agents and envs that its memory shows.

It records each JVM's resident memory by row. While native memory grows, it
searches for the code that does not free it, within *--malloc-budget*, and the
finding *native-growth* names that code.

When a JVM ends, *jvmsnoop.JvmExit* says why: an exit, a signal and who sent it,
a crash, or an OOM kill and whose limit was reached.

It prints what happens and, at the end, a summary per JVM: to standard output,
or to standard error if it runs a command or *-o -* is given. If that is a
terminal the text is *--brief*, and otherwise *--verbose*.
*jvmsnoop: ready* on standard error means that nothing more can be missed.

It stops after *-d*, at SIGINT, SIGTERM or SIGHUP, or when the command or every
*-p* process has ended. It never signals the command, which runs on if *trace*
stops first. Ctrl-C reaches the command too, so *trace* waits for its shutdown;
a second Ctrl-C stops at once.

sudo resets the environment, so under it *trace* names the file that it runs, and
warns if the command does not get your *PATH*, *JAVA_HOME*, *JAVA_TOOL_OPTIONS*
or their kin. *sudo --preserve-env=*_NAME_[,_NAME_]... keeps them.

SIGTERM ends it within 25 seconds. After any signal that stops it, a reader of
standard output or standard error that is stuck gets 2 seconds; the rest of that
output is left out, and the files are written. If a disk does not answer, *trace*
gives up the files that are not finished, and fails. Only the kernel can keep it
longer: in a call that not even SIGKILL ends, as on a frozen file system, or
while it removes very many perf-event uprobes.

# OPTIONS

*-p*, *--pid* _PID_[,_PID_]...
	Watch these JVMs, and place no probe in any other. May be repeated.

*--cgroup* _PATH_
	Watch the JVMs in this cgroup v2 and below it. May be given 16 times.
	The path is followed: the cgroup may be made later, or removed and made again.

*--exclude-cgroup* _PATH_
	Report no JVM in this cgroup or below it. May be given 16 times.
	This path is followed too.

*-d*, *--duration* _TIME_
	Stop after this long: *500ms*, *90s*, *5m*, *2h*, *7d*.

*-o*, *--output* _FILE_
	Record to a file that ends in *.jfr* or *.jsonl*; *-* is JSON lines on
	standard output. *%p* (the pid) or *%t* (the JVM's start) in the name gives
	one file per JVM. A file is replaced only by a valid one. May be repeated.

*--brief*
	Print a sentence of at most 120 columns for each thing that matters: an agent
	loaded and by whom, a command, a failure, a Full GC, growth, a warning, a gap,
	an exit. Repeats share a line, which comes within 10 seconds. The table of
	native memory is left out, unless *--malloc*, *--allocator* or *--interval*
	asks for more than the default. The files of *-o* still get every event.

*--verbose*
	Print a line for each event, with every field. Of *--brief* and *--verbose*,
	the last one counts.

*--redact* *secrets*|*all*|*none*
	What to hide of options and arguments. The default is *secrets*.

*--malloc* *governed*|*exact*|*live*|*off*
	How to count native memory. *governed*, the default, counts while a budget
	lasts, and searches for leaks. *exact* counts every allocation, and *live*
	frees too, with a stack for each block that stays; those two can slow a JVM
	many times over.

*--malloc-budget* _PERCENT_
	The share of each JVM's CPU time that *governed* may cost, from *0.01%* to
	*50%*. The default is *0.5%*.

*--allocator* _NAME_=_GLOB_
	Count the libraries whose file name matches, or whose path does if _GLOB_
	has a slash, under _NAME_. May be repeated. If none matches, the table of
	native memory says so, and lists the libraries.

*--live-blocks* _COUNT_
	How many blocks *live* can track for all JVMs together. Beyond that, each JVM
	can still have 1/1024 of this. The default is *1M*.

*--interval* _TIME_
	Print the table of native memory this often, and record its totals as often.
	Without it they are recorded every 10 seconds.

*--transforms*
	Time each agent's class file hook, and name the classes that it changes.

*--follow*
	Go on until the descendants of _COMMAND_ have ended too, as for a script that
	puts its JVM in the background. Ctrl-C then waits only for the processes that
	it reaches, and not for a daemon. Without this, a command that leaves a
	process running gives a *left-running* gap.

*--user* _USER_
	Run _COMMAND_ as this user. Under sudo the default is whoever ran sudo.

*--no-hold*
	Do not hold _COMMAND_ while a libjvm is armed; see *THE HOLD*. The first
	agents of a JDK that was not armed in advance may then be seen late.

*--jdk* _JAVA_HOME_|*none*
	Arm this JDK in advance, in place of those that are installed. May be
	repeated.

*--uprobes* *auto*|*multi*|*perf*
	The kind of uprobe. *auto* takes uprobe_multi where it works.

*--ring-size* _SIZE_
	The kernel's buffer for events: a power of two from *64K* to *1G*. The
	default is *2M*. Raise it if a *ring-overflow* gap is reported.

*-h*, *--help*
	Show a summary of the options.

# THE HOLD

So that no agent is missed, a process of _COMMAND_ that maps 4 MiB or more of
code waits until jvmsnoop has looked at the file, for at most 2 seconds. That
takes a seccomp filter, which the processes keep for good, and a process named
*hold-keeper*, which answers the filter after *trace* is gone and ends with the
last of them. While *trace* runs, it replaces a keeper that is killed.
*Do not SIGKILL the keeper after that*: those processes and their children
could then load no large library. Use *--no-hold* for a command that needs a
seccomp listener of its own, or that will be checkpointed.

# ENVIRONMENT

*NO_COLOR*, *TERM*
	Brief text on a terminal has colour, unless *NO_COLOR* is set and not empty, or
	*TERM* is *dumb* or unset. sudo drops *NO_COLOR*: write
	*sudo NO_COLOR=1 jvmsnoop trace*.

# EXIT STATUS

0 if done, 1 on failure, 2 for wrong usage, and 3 if some JVM could not be
probed or read in full.

With a command, that command's status, or 128 + N if signal N killed it; 0 if it
runs on. There our own failure is 125, and a command that cannot be run or found
gives 126 or 127. *--follow* does not change it.

# EXAMPLES

```
sudo jvmsnoop trace -o agents.jfr -- java -javaagent:byteman.jar App
sudo jvmsnoop trace --follow -o tomcat.jfr -- catalina.sh start
sudo jvmsnoop trace -p 4242 -d 5m -o - | jq 'select(.type == "jvmsnoop.Attach")'
sudo jvmsnoop trace --cgroup /kubepods.slice -o 'jvm-%p.jfr'
```

# SEE ALSO

*jvmsnoop*(1), *jvmsnoop-doctor*(1), *jvmsnoop-report*(1)
