/* Takes each record to its JVM and its handler, and accounts for the records that were lost. */
#pragma once

#include "tracer/jvm_table.h"

struct dispatcher {
	struct record_queue *queue;
	struct jvm_table *jvms;
	struct losses reported;
	int64_t wall_offset_ns;
	struct loop_source on_ring, on_tick, on_quiet_end, on_clock_set;
	bool is_tick_due, holds_back;
};

int dispatcher_start(struct dispatcher *dispatcher, struct loop *loop);
void dispatcher_stop(struct dispatcher *dispatcher);
/* Fetches and handles all records. Any JVM may end and be freed. */
void dispatcher_run(struct dispatcher *dispatcher);
/* Ends each function of the loop: runs, tells the listener so, and returns the first error. */
int dispatcher_flush(struct dispatcher *dispatcher);
