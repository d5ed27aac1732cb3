jvmsnoop-collect(1)

# NAME

jvmsnoop-collect - keep every JVM's events on disk, as a daemon

# SYNOPSIS

*jvmsnoop collect* [_OPTION_]...

# DESCRIPTION

Watches every JVM on the host, or the chosen ones, and keeps their events in a
repository: a directory of small JFR files, called chunks. An event is on disk
within a second. *jvmsnoop-export*(1) makes a recording of them, also after the
JVM has died. The collector needs root, and stays in the foreground.

It prints *jvmsnoop: ready* once it is watching, and then logs each finding of
the rules in *jvmsnoop-report*(1). After a crash or a restart it goes on with
the JVMs that still run, and records how long it was down. On a full disk it
counts the events that it drops, and writes again when there is room.

# OPTIONS

*-p*, *--pid* _PID_[,_PID_]...
	Watch these processes, and stop when all have ended. May be repeated.

*--cgroup* _PATH_
	Watch the processes in this cgroup and below it. May be repeated.
	The cgroup may be created later, or removed and created again.

*--exclude-cgroup* _PATH_
	Watch none of the processes in this cgroup or below it. May be repeated.
	It too may be created later.

*--repository* _DIR_
	A repository, an empty directory or a new one. It is made private to its
	owner. The default is _/var/lib/jvmsnoop_.

*--max-size* _SIZE_
	Remove chunks when the repository outgrows this: first those of a JVM that
	holds more than an eighth of it, then the oldest. The default is 1G, and the
	least 1M.

*--max-age* _DURATION_
	Remove chunks that were finished this long ago. The default is 7d.

*-o*, *--output* _FILE.jsonl_|*-*
	Also append each event as a JSON line to the file or to standard output.
	Lines that the reader does not take in time are dropped, and counted in a
	*jvmsnoop.Gap* line.

*--listen* [_ADDRESS_:]_PORT_
	Serve _/metrics_ for Prometheus and _/healthz_, from a child without
	privileges. Without an address, on 127.0.0.1. The address is numeric:
	0.0.0.0:9743, or [::]:9743. A change to it needs a restart.

*--upload* s3://_BUCKET_[/_PREFIX_]
	Copy each finished chunk to an S3-compatible store, below _PREFIX_/_HOST_/,
	from a child without privileges. Events such as agent loads and exits also
	go below
	_PREFIX_/\_history/, as gzipped JSON lines. What fails is tried again, also after a
	restart, until *--max-size* or *--max-age* removes it. A change to it needs a restart.

*--redact* *secrets*|*all*|*none*
	What to hide of options and arguments, before anything is stored. The
	default is *secrets*.

*--malloc* *governed*|*exact*|*live*|*off*
	How to count native memory, as in *jvmsnoop-trace*(1). The default is
	*governed*. Totals that have changed are stored once a minute.

*--malloc-budget* _PERCENT_
	The share of each JVM's CPU time that the default mode may use. The default is
	*0.5%*.

*--allocator* _NAME_=_GLOB_
	Count the allocations of the libraries that match _GLOB_ under _NAME_. May be repeated.

*--live-blocks* _COUNT_
	How many blocks *--malloc live* can track for all JVMs together. Beyond that, each JVM
	can still have 1/1024 of this. The default is *1M*.

*--transforms*
	Time each agent's class file hook, and name the classes that it changes.

*--jdk* _JAVA_HOME_|*none*
	Probe this JDK before its JVMs start, and not the installed ones. May be repeated.

*--uprobes* *auto*|*multi*|*perf*
	The kind of uprobe. The default is *auto*.

*--ring-size* _SIZE_
	The size of the kernel's event buffer: a power of two. The default is 2M.

*--config* _FILE_
	Read settings from an INI file, as _name_ = _value_ with the long options'
	names. An option on the command line wins over its setting.

*--watch-config*
	Read that file again whenever it has changed, as a ConfigMap does. If the
	change needs a restart, stop with status 75.

*--check*
	Only say whether the options and the file are valid. It needs no root, and
	does not try the port, the directories, the bucket or the kernel.

*--reload*
	Have the running service read its file again, and exit with 1 unless all of it
	has taken effect. This is what *systemctl reload jvmsnoop* runs.

*-h*, *--help*
	Print the options.

# SIGNALS

*SIGHUP*
	Read the configuration file again, and reopen the file of *-o*. If the new
	settings are wrong, the old ones stay.

*SIGTERM*, *SIGINT*
	Finish the chunks, upload them for up to 5 seconds, and stop. A stuck reader
	of standard error or of *-o* gets 2 seconds.

	SIGTERM ends the collector within 25 seconds. If the disk does not answer, it
	exits with 1, and the next start repairs the chunks. Only the kernel can keep
	it longer: in a call that not even SIGKILL ends, as on a frozen file system, or
	while it removes very many perf-event uprobes.

# ENVIRONMENT

*NOTIFY_SOCKET*, *WATCHDOG_USEC* and *WATCHDOG_PID* are honoured as in
*sd_notify*(3). If standard error is *JOURNAL_STREAM*, findings carry their
priority.

*JVMSNOOP_CONTROL* names the socket on which the collector takes *--reload*.
Without it the collector has none, and *--reload* tries the unit's,
_/run/jvmsnoop/control_.

*--upload* takes its credentials from the first of these five that is set up,
and renews them before they expire:

*AWS_ACCESS_KEY_ID*, *AWS_SECRET_ACCESS_KEY*, *AWS_SESSION_TOKEN*
	Fixed keys. The token is only for temporary ones.

*AWS_WEB_IDENTITY_TOKEN_FILE*, *AWS_ROLE_ARN*, *AWS_ROLE_SESSION_NAME*
	A web identity, for STS at *AWS_ENDPOINT_URL_STS*, else *AWS_ENDPOINT_URL*,
	else Amazon's.

*AWS_SHARED_CREDENTIALS_FILE*, *AWS_PROFILE*
	The defaults are _~/.aws/credentials_ and default.

*AWS_CONTAINER_CREDENTIALS_RELATIVE_URI*, *AWS_CONTAINER_CREDENTIALS_FULL_URI*
	A container's endpoint, with *AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE* or
	*AWS_CONTAINER_AUTHORIZATION_TOKEN*.

*JVMSNOOP_INSTANCE_METADATA*=yes
	The EC2 instance's role, from *AWS_EC2_METADATA_SERVICE_ENDPOINT* or the
	usual address. Without this, the metadata service is never contacted.

It also reads:

*AWS_ENDPOINT_URL_S3*, *AWS_ENDPOINT_URL*
	The store, as https://_HOST_[:_PORT_]. The default is Amazon S3.

*JVMSNOOP_S3_ADDRESSING*=auto|path|virtual
	Whether the bucket's name goes after the store's or before it. The default
	puts it before only for Amazon S3.

*AWS_REGION*, *AWS_DEFAULT_REGION*
	The default is us-east-1.

*AWS_CA_BUNDLE*
	A PEM file of certificates to trust in place of the system's.

*JVMSNOOP_HOST*
	The name to record and to upload under, in place of the host's.

# EXIT STATUS

*0*
	It was asked to stop, or its *-p* targets have ended.

*1*
	It failed, or could not store its last events.

*2*
	Wrong usage, or a wrong setting.

*75*
	With *--watch-config*: start it again, for the new settings.

# SEE ALSO

*jvmsnoop*(1), *jvmsnoop-export*(1), *jvmsnoop-trace*(1)
