/*
 * Counts the native memory of the JVMs that a tracer finds, by NMT tag and by allocator. Nothing
 * is loaded or started until a JVM needs it. docs/native-memory.md has the rules.
 */
#pragma once

#include "memory/options.h"
#include "memory/report.h"
#include "tracer/tracer.h"

/* An error from any of these ends the tracing. */
struct malloc_listener {
	/* Totals and gaps, for the JVM's model. */
	int (*observe)(const struct jvm_identity *jvm, const struct observation *observation);
	/* Comes after the observations of its rows. */
	int (*report)(struct malloc_listener *listener, pid_t pid,
		      const struct malloc_report *report);
	/* Nothing more has come for now. */
	int (*idle)(struct malloc_listener *listener);
	/* An agentId, or 0. */
	int64_t (*agent_of_env)(const struct jvm_identity *jvm, uint64_t address);
	int64_t (*agent_of_library)(const struct jvm_identity *jvm, const char *path);
};

struct malloc_counter;

/* All that is pointed to must outlast the counter. Logs its errors. */
int malloc_counter_new(const struct malloc_options *options, const struct program_options *programs,
		       struct loop *loop, struct malloc_listener *listener,
		       struct malloc_counter **ret);
/* Waits until the probes are gone. Call it before tracer_free(), whose catalogue it uses. */
void malloc_counter_free(struct malloc_counter *counter);

/* Hears each observation before the model does, which forgets a disposed env's agent. */
int malloc_counter_observe(struct malloc_counter *counter, const struct jvm_identity *jvm,
			   const struct observation *observation);
/* Gives the final report, unless the JVM's exit has. */
int malloc_counter_release(struct malloc_counter *counter, const struct jvm_identity *jvm);
/* In exact and live mode, waits until the JVMs that are known by now are counted. */
int malloc_counter_sync(struct malloc_counter *counter);
/* Watching is about to end: the probes start to go. */
void malloc_counter_stop(struct malloc_counter *counter);
