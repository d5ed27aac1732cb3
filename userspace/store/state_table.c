#include "store/state_table.h"

#include "event/copy.h"
#include "util/cleanup.h"

struct state_event *state_table_find(const struct state_table *state, uint64_t key)
{
	struct state_event *event;

	HASH_FIND(hh, state->first, &key, sizeof(key), event);
	return event;
}

const void *state_table_first(const struct state_table *state, enum event_id id)
{
	state_table_for_each(event, state)
		if (event->id == id)
			return event->values;
	return NULL;
}

static void state_event_free(struct state_event *event)
{
	arena_deinit(&event->arena);
	free(event);
}

static struct state_event *add(struct state_table *state, struct state_change change)
{
	_cleanup_free_ struct state_event *event = calloc(1, sizeof(*event));

	if (!event)
		return NULL;
	event->change = change;
	HASH_ADD(hh, state->first, change.key, sizeof(change.key), event);
	return table_added(event) ? take_ptr(event) : NULL;
}

struct state_event *state_table_put(struct state_table *state, struct state_change change,
				    enum event_id id, const struct jvmsnoop_value *values)
{
	_cleanup_(arena_deinit) struct arena arena = {.block_size = 256};
	struct jvmsnoop_value *copy = arena_calloc(&arena, EVENT_MAX_FIELDS, sizeof(*copy));

	if (!copy || event_copy(&event_types[id], values, &arena, copy))
		return NULL;

	struct state_event *event = state_table_find(state, change.key) ?: add(state, change);

	if (!event)
		return NULL;
	arena_deinit(&event->arena);
	event->arena = take_value(arena, (struct arena){0});
	event->values = copy;
	event->id = id;
	event->is_sent = false;
	return event;
}

void state_table_remove(struct state_table *state, uint64_t key)
{
	struct state_event *event = state_table_find(state, key);

	if (!state->first || !event)
		return;
	HASH_DEL(state->first, event);
	state_event_free(event);
}

void state_table_deinit(struct state_table *state)
{
	table_free_all(state->first, state_event_free);
}
