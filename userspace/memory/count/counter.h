/*
 * Counts the native memory of the JVMs that a tracer finds, by NMT tag and by allocator. Nothing
 * is loaded or started until a JVM needs it. docs/native-memory.md has the rules.
 */
#pragma once

#include "memory/options.h"
#include "tracer/tracer.h"

enum malloc_source {
	SOURCE_PROBES,
	SOURCE_NMT,
	SOURCE_ALLOCATOR,
};

/* Totals since watching began; NMT's, since the JVM did. What is not known is UNKNOWN. */
struct malloc_row {
	enum malloc_source source;
	const char *name, *path;
	int64_t time_ns, agent_id;
	int64_t calls, bytes, live_count, live_bytes, untracked;
	int64_t growth_bytes; /* of the live bytes, since the row was last reported */
	double coverage;
	bool is_repeated; /* the JVM has ended, and this is what was read last time */
};

struct malloc_report {
	const struct malloc_row *rows;
	size_t count;
	bool is_final;
	int64_t time_ns;
	double coverage; /* of the tags, also if there is no row */
	/* In live mode, from when counting began until `resident_time_ns`, which is else 0. */
	int64_t resident_time_ns, resident_growth_bytes, unaccounted_bytes;
	/* In governed mode: what the probes have cost the JVM, by the calibrated price; else 0. */
	int64_t cost_ns, price_ns;
};

/* An error from any of these ends the tracing. */
struct malloc_listener {
	int (*report)(struct malloc_listener *listener, const struct jvm_identity *jvm,
		      const struct malloc_report *report);
	int (*gap)(struct malloc_listener *listener, const struct jvm_identity *jvm,
		   enum gap_reason reason, int64_t count, const char *detail);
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
/* Waits until the probes are gone. */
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
