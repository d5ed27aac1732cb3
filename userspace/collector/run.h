/* One run of the tracer into a repository. A reload that changes what is traced starts another. */
#pragma once

#include "cli/collect_options.h"
#include "source/live.h"
#include "store/store.h"
#include "summary/summary.h"

struct collect_run {
	struct repository repository;
	/* Redaction, the summary, the rules, their findings, -o and the store. */
	struct chain chain;
	struct summary *summary;
	struct jvmsnoop_stage *rules, *feed;
	struct metrics *metrics; /* NULL without --listen */
	struct store *store;
	struct store_source source;

	struct recorder recorder;
	struct tracer_listener listener; /* stands before the recorder's */
	struct tracer *tracer;

	struct catalog earlier; /* what the repository held at the start */
	struct watched_jvm *jvms;
};

#define COLLECT_RUN_NONE ((struct collect_run){.repository = REPOSITORY_NONE})

/* These log their errors. Nothing is traced yet, and no thread is started. */
int collect_run_open(struct collect_run *run, const struct collect_options *options,
		     struct loop *loop);
/* When it returns, nothing more is missed. The options must outlast the run. */
int collect_run_start(struct collect_run *run, const struct collect_options *options,
		      struct loop *loop);
/* Stores all that was seen, and finishes the chunks. */
int collect_run_finish(struct collect_run *run);
void collect_run_deinit(struct collect_run *run);

/* collect_jvms.c: sets `listener` and `source`. */
void collect_jvms_init(struct collect_run *run);
/* Notes which stored JVMs still run, to take them up, and closes the chunks of the others. */
int collect_jvms_recall(struct collect_run *run);
void collect_jvms_deinit(struct collect_run *run);
