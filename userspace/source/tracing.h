/* What may be chosen about tracing, and what a process must do before it traces. */
#pragma once

#include <signal.h>

#include "host/jdks.h"
#include "memory/options.h"
#include "tracer/programs.h"

struct tracing_options {
	enum uprobe_kind uprobes;
	uint32_t ring_size;
	struct path_list libjvms;
	struct malloc_options malloc;
	bool transforms, has_jdks;
};

void tracing_options_deinit(struct tracing_options *options);
/* Adds the installed JDKs, unless some were named, or -p leaves all other processes alone. */
int tracing_add_installed_jdks(struct tracing_options *options, const struct targets *targets);

/* Logs why this machine or user cannot trace at all. Call it first: other failures say less. */
int tracing_check_kernel(void);
/* Blocks `signals`, with SIGINT and SIGTERM, and returns the signalfd that gets them. */
int tracing_open_signals(sigset_t *signals);
/* Each JVM takes a descriptor, and each perf-event uprobe. */
void tracing_raise_descriptor_limit(void);
