/* The stage that can tell the state of the living JVMs as metrics. docs/metrics.md lists them. */
#pragma once

#include "output/exposition.h"
#include "summary/summary.h"

#define METRICS_MAX_JVMS 500
/* Of one JVM. Libraries that hold envs have the limit of agents, and tags that of allocators. */
#define METRICS_MAX_AGENTS 32
#define METRICS_MAX_ALLOCATORS 64

struct metrics;

/*
 * The chain owns it through its stage, which goes after the summary's. It takes over `judge`, also
 * if it fails: a stage in no chain, whose `end_jvm` adds the findings to a finished JVM. While
 * `*is_read_back`, a gap is one that an earlier collector stored.
 */
int metrics_new(struct summary *summary, struct jvmsnoop_stage *judge, const bool *is_read_back,
		struct metrics **ret);
struct jvmsnoop_stage *metrics_stage(struct metrics *metrics);

/*
 * Agents that are read from memory make no event until they are listed. This has `list` called for
 * each JVM that was read since the last time. Neither function may be called from within the chain.
 */
int metrics_catch_up(struct metrics *metrics, int (*list)(void *context, const char *jvm_id),
		     void *context);
/* Adds the JVMs as they are now, and what was lost. */
int metrics_expose(struct metrics *metrics, struct exposition *page);
