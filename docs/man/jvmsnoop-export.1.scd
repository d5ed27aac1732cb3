jvmsnoop-export(1)

# NAME

jvmsnoop-export - write a recording of JVMs that the collector has watched

# SYNOPSIS

*jvmsnoop export* [_OPTION_]... *-o* _FILE_

*jvmsnoop export* [_OPTION_]... *--list*

*jvmsnoop export* *--core* _FILE_ [*--sysroot* _DIR_] *-o* _FILE_

# DESCRIPTION

Turns what *jvmsnoop-collect*(1) has stored into one recording. It has one event
per agent, even if the agent was loaded before *--since*. By default it takes
every JVM. It works while the collector runs and on a copy from another
host, never changes the repository, and needs only the right to read it.

Whatever is missing becomes a *jvmsnoop.Gap*. A damaged chunk is named on
standard error, and the rest is exported.

# OPTIONS

*--repository* _DIR_|s3://_BUCKET_[/_PREFIX_]
	The default is _/var/lib/jvmsnoop_. A store holds what all collectors have
	uploaded to it, and is reached by the *AWS_\** variables that
	*jvmsnoop-collect*(1) lists. That needs no privileges. With *--host*, *--pod*,
	*--service*, *--namespace* or a whole id for *--jvm*, only a part of the store
	is listed.

*--host* _NAME_
	Only the JVMs of this host.

*--list*
	Show the chosen JVMs: the pod, container, image and service of each as far as
	they are known, how and why it ended, its resident memory at the last
	reading, that reading's age, and the part that grew most. If *--jvm* or
	*-p* chooses one JVM, its table of resident memory follows. If none matches, that is said
	on standard error, and the status is 0.

*--json*
	With *--list*, print a JSON line per JVM.

*--jvm* _ID_
	Only the JVM whose id starts with _ID_.

*-p*, *--pid* _PID_
	Only the JVM that had this pid on the host. If several had, they are named
	and nothing is written, unless each gets a file of its own.

*--container* _ID_
	Only the JVMs of the container whose id starts with _ID_. What is not hexadecimal
	is taken as for *--container-name*.

*--container-name* _NAME_, *--namespace* _NAME_, *--service* _NAME_
	Only the JVMs with exactly this name. A JVM must fit all choices.

*--image* _NAME_
	Only the JVMs of this image. Without a tag, of all its tags.

*--pod* _NAME_|_UID_
	Only the JVMs of this pod. What has the form of a uid is never taken for a
	name. Pods of several namespaces can share a name: add *--namespace*.

*--events* _GLOB_,...
	Only events of these types, as in *jvmsnoop-print*(1). Add *Gap* to learn what
	is missing. With *%t* in a file's name, *jvmsnoop.JvmProcess* is kept too.

*--since* _TIME_, *--until* _TIME_
	Leave out what ended before *--since*, or began after *--until*. A _TIME_ is RFC 3339, a local
	*2026-12-25 04:00*, *now*, or a duration ago such as *-2h*.

*--merge* _APP.jfr_
	Add the events of one JVM to that JVM's own recording, as one _FILE.jfr_ in
	which no agent or collection appears twice. The JVM is found by the
	recording's pid and start time. *--redact* applies to its events too.

*--core* _FILE_
	Read agents, JVMTI envs and NMT counters from a core dump, the kernel's or
	gcore's, and no repository. A libjvm.so that does not match it is refused.

*--sysroot* _DIR_
	Where the files that the core names are, such as a container's root.

*-o*, *--output* _FILE_
	Write _FILE.jfr_ or _FILE.jsonl_, or with *-* JSON lines on standard output.
	*%p* (the pid) or *%t* (the JVM's start) in the name gives one file per JVM.
	May be repeated.

*--redact* *secrets*|*all*|*none*
	What to hide of options and arguments. The default is *secrets*. What the
	collector has hidden cannot be shown.

*-h*, *--help*
	Print the options.

# EXIT STATUS

*0*
	Done.

*1*
	No JVM matches, or the repository or the output failed.

*2*
	Wrong usage, or a choice that fits several JVMs.

*3*
	A chunk, the recording to merge or the core could not be read in full, or the
	core's libjvm.so is missing or another build.

# EXAMPLES

The last hour of a JVM that has died:

```
sudo jvmsnoop export -p 4242 --since -1h -o incident.jfr
```

# SEE ALSO

*jvmsnoop*(1), *jvmsnoop-collect*(1), *jvmsnoop-print*(1), *jvmsnoop-report*(1)
