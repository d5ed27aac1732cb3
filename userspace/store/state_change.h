/*
 * What an event does to a JVM's current state: its process, live agents, envs and totals. Each
 * chunk starts with that state, so that it can be read alone, and an export takes it once. Events
 * that are about the same thing have the same key.
 */
#pragma once

#include "event/schema.h"

enum state_kind {
	STATE_NONE,	/* it is only history, and is stored once */
	STATE_IDENTITY, /* says which JVM this is; a later one says the same */
	STATE_LATEST,	/* a later one takes its place, as if it had never been written */
	STATE_FACT,	/* history that is also state, until the next with its key */
	STATE_FACT_END, /* history that ends the fact with its key */
};

struct state_change {
	enum state_kind kind;
	uint64_t key;
};

/* `values` are in the order of our own table. */
struct state_change state_change_of(enum event_id id, const struct jvmsnoop_value *values);
/* The value of a field; unset if the event has none of that name. */
struct jvmsnoop_value event_field(enum event_id id, const struct jvmsnoop_value *values,
				  const char *name);
