/* Copies of standing events, by key, in the order in which their keys first came. */
#pragma once

#include "store/role.h"
#include "util/table.h"

struct kept_event {
	UT_hash_handle hh;
	struct standing standing;
	enum event_id id;
	bool is_sent;		       /* the holder's to use */
	struct jvmsnoop_value *values; /* EVENT_MAX_FIELDS of them */
};

/* Zeroed, it is empty. */
struct kept_events {
	struct kept_event *first;
};

#define kept_for_each(event, kept) \
	for (struct kept_event *event = (kept)->first; event; event = event->hh.next)

struct kept_event *kept_find(const struct kept_events *kept, uint64_t key);
/* The first event of a type, as its struct; or NULL. */
const void *kept_first(const struct kept_events *kept, enum event_id id);
/* Adds a copy, or puts it in the place of the event with its key. NULL without memory. */
struct kept_event *kept_put(struct kept_events *kept, struct standing standing, enum event_id id,
			    const struct jvmsnoop_value *values);
void kept_remove(struct kept_events *kept, uint64_t key);
void kept_deinit(struct kept_events *kept);
