/* A JVM's current state: copies of events, by key, in the order in which their keys first came. */
#pragma once

#include "store/state_change.h"
#include "util/arena.h"
#include "util/table.h"

struct state_event {
	UT_hash_handle hh;
	struct state_change change;
	enum event_id id;
	bool is_sent;		       /* the holder's to use */
	struct jvmsnoop_value *values; /* EVENT_MAX_FIELDS of them */
	struct arena arena;	       /* holds them */
};

/* Zeroed, it is empty. */
struct state_table {
	struct state_event *first;
};

#define state_table_for_each(event, state) \
	for (struct state_event *event = (state)->first; event; event = event->hh.next)

struct state_event *state_table_find(const struct state_table *state, uint64_t key);
/* The first event of a type, as its struct; or NULL. */
const void *state_table_first(const struct state_table *state, enum event_id id);
/* Adds a copy, or puts it in the place of the event with its key. NULL without memory. */
struct state_event *state_table_put(struct state_table *state, struct state_change change,
				    enum event_id id, const struct jvmsnoop_value *values);
void state_table_remove(struct state_table *state, uint64_t key);
void state_table_deinit(struct state_table *state);
