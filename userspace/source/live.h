/* Gives each JVM that the tracer finds a model, and sends the models' events down a chain. */
#pragma once

#include "event/chain.h"
#include "event/emitter.h"
#include "memory/count/counter.h"

struct recorder {
	struct tracer_listener listener;
	struct chain *chain;
	struct emitter emitter;
	struct malloc_listener memory_listener;
	struct malloc_counter *memory; /* NULL unless it is counted */
	/* May be set, to hear of each report after its events. */
	int (*show_memory)(struct recorder *recorder, pid_t pid,
			   const struct malloc_report *report);
};

void recorder_init(struct recorder *recorder, struct chain *chain);
/* Call it before the loop's own. */
void recorder_deinit(struct recorder *recorder);

/* These log their errors. Before tracer_new(): counts native memory too, unless that is off. */
int recorder_count_memory(struct recorder *recorder, const struct malloc_options *options,
			  const struct program_options *programs, struct loop *loop);
/* After tracer_new(), and before saying that we are ready. */
int recorder_sync(struct recorder *recorder);
/* Before tracer_finish(), so that all the probes go side by side. */
void recorder_stop(struct recorder *recorder);
