/* Live JVMs: gives each that the tracer finds a model, and sends the models' events down a chain.
 */
#pragma once

#include "event/chain.h"
#include "event/emitter.h"
#include "memory/count/counter.h"
#include "memory/resident/watch.h"
#include "source/tracing.h"

struct live_source {
	struct tracer_listener listener;
	struct chain *chain;
	struct emitter emitter;
	struct tracer_options options;
	struct tracer *tracer;
	struct resident_watch *resident;
	struct malloc_listener memory_listener;
	struct malloc_counter *memory; /* NULL unless it is counted */
	bool shows_progress;
	/* May be set, to hear of each report after its events. */
	int (*show_memory)(struct live_source *source, pid_t pid,
			   const struct malloc_report *report);
};

/* Whom to watch. All that it points to must outlast the source. */
struct live_targets {
	const struct targets *targets;
	bool follow_forks;
	int hold_channel; /* of a held command, or negative */
};

void live_source_init(struct live_source *source, struct chain *chain);
/* Call it before the loop's own. */
void live_source_deinit(struct live_source *source);

/*
 * The tracer tells `listener`: the source's own, or one that passes all on to that. Logs its
 * errors. When it returns, nothing more is missed.
 */
int live_source_start(struct live_source *source, const struct tracing_options *options,
		      struct live_targets targets, struct tracer_listener *listener,
		      struct loop *loop);
/* Removes the probes and sends all that they saw. The chain may then be flushed. */
int live_source_finish(struct live_source *source);
