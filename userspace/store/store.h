/*
 * The last stage of a collector's chain: it keeps each JVM's events as chunks in a repository.
 * It runs in the source's loop and never waits for the disk, except in `flush`.
 */
#pragma once

#include "event/chain.h"
#include "store/catalog.h"
#include "store/retention.h"
#include "util/loop.h"

struct store;

struct store_source {
	/* The JVM's events are about to be written: the source may add what has changed. */
	int (*complete)(struct store_source *source, const char *jvm_id);
};

struct store_state {
	int error;	   /* of the disk; 0 while writes work */
	int64_t waited_ns; /* by a call that the disk has not answered yet */
	int64_t size;	   /* estimated; UNKNOWN during a sweep */
	int64_t events, dropped_events;
};

/* Borrows all but the limits. The chain owns the store. */
int store_stage_add(struct chain *chain, struct repository *repository,
		    const struct store_limits *limits, struct loop *loop,
		    struct store_source *source, struct store **ret);
void store_set_limits(struct store *store, const struct store_limits *limits);
struct store_state store_state(const struct store *store);

/* Carries on after a loaded JVM's chunks. It must come before any event of that JVM. */
int store_resume(struct store *store, const struct stored_jvm *jvm);
/* Has `complete` called for the JVM at the next write, even if no event comes. */
void store_touch(struct store *store, const char *jvm_id);
