/*
 * A gap: something was lost or not watched. Every jvmsnoop.Gap event is made from this type, and
 * read back into it, so no other file spells a reason or decides whom a gap concerns.
 */
#pragma once

#include "event/schema.h"

/* How the detail begins of the gap that the default mode leaves in any JVM before Linux 6.10. */
#define GAP_OF_SLOW_PROBES "with perf-event uprobes, only --malloc exact and live count "

enum gap_reason {
	GAP_RING_OVERFLOW,
	GAP_MAP_FULL,
	GAP_LATE_START,
	GAP_COLLECTOR_DOWN,
	GAP_UNSUPPORTED,
	GAP_CLOCK_STEP,
	GAP_DISK_FULL,
	GAP_EXPIRED,
	GAP_DAMAGED_FILE,
	GAP_OUTPUT_BLOCKED,
	GAP_LEFT_RUNNING, /* a traced command ended before its descendants */
	GAP_DATA_LOSS,	  /* jdk.DataLoss, in a JVM's own recording */
	GAP_UNKNOWN,	  /* from an extension, or a later release */
};

/* The reasons before this one arise while a collector watches JVMs; the others elsewhere. */
#define GAP_WATCHING_REASONS GAP_DISK_FULL

enum gap_scope {
	GAP_OF_ONE_JVM,
	GAP_OF_ALL_JVMS,  /* any that was being watched may have lost something */
	GAP_OF_UNWATCHED, /* a JVM may have been missed, but those that are watched lost nothing */
};

struct gap {
	enum gap_reason reason;
	int64_t duration_ns, count; /* either may be UNKNOWN */
	const char *detail;
	bool is_recovered;  /* all agents and envs that outlived it were read from memory */
	bool spares_agents; /* it hides no call of an agent, and no env */
	enum gap_scope scope;
};

const char *gap_reason_name(enum gap_reason reason);

/* Each borrows the strings of its arguments. Only a gap of one JVM has a `pid` and a `jvm_id`. */
struct gap_event gap_to_event(const struct gap *gap, int64_t start_ns, int64_t pid,
			      const char *jvm_id);
struct gap gap_from_event(const struct gap_event *event);

/* The scope of an event of any type and origin: one without a JVM is of all, unless it is a gap. */
enum gap_scope event_scope(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values);

#define emit_gap(emitter, gap, start_ns, pid, jvm_id) \
	emitter_send(emitter, EVENT_gap, gap_to_event(gap, start_ns, pid, jvm_id).values)
