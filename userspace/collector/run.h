/* One run of the tracer into a repository. A reload that changes what is traced starts another. */
#pragma once

#include "collector/settings.h"
#include "source/live.h"
#include "store/store.h"
#include "summary/summary.h"

struct run {
	struct repository repository;
	/* Redaction, the summary, the rules, their findings, -o and the store. */
	struct chain chain;
	struct summary *summary;
	struct jvmsnoop_stage *rules, *json_log;

	struct store *store;
	struct store_source source;

	struct live_source live;
	struct tracer_listener listener; /* stands before the live source's */
	struct emitter snapshots;

	struct catalog earlier; /* what the repository held at the start */
	struct watched_jvm *jvms;
};

#define RUN_NONE ((struct run){.repository = REPOSITORY_NONE})

/* These log their errors. Nothing is traced yet, and no thread is started. */
int run_open(struct run *run, const struct collector_settings *settings, struct loop *loop);
/* When it returns, nothing more is missed. The settings must outlast the run. */
int run_start(struct run *run, const struct collector_settings *settings, struct loop *loop);
/* Stores all that was seen, and finishes the chunks. */
int run_finish(struct run *run);
void run_deinit(struct run *run);

/* jvms.c: sets up `live`, `listener`, `snapshots` and `source`. */
void watched_jvms_init(struct run *run);
/* Notes which stored JVMs still run, to resume them, and closes the chunks of the others. */
int watched_jvms_recall(struct run *run);
/* Agents that were read from memory make no event until they are listed. Not within the chain. */
int watched_jvms_list_recovered(struct run *run);
void watched_jvms_deinit(struct run *run);
