#include "store/state_table.h"

#include "event/copy.h"
#include "util/cleanup.h"

struct state_event *state_table_find(const struct state_table *state, uint64_t key)
{
	return table_find(state->first, key);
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

struct state_event *state_table_put(struct state_table *state, struct state_change change,
				    enum event_id id, const struct jvmsnoop_value *values)
{
	_cleanup_(arena_deinit) struct arena arena = {.block_size = 256};
	struct jvmsnoop_value *copy = arena_calloc(&arena, EVENT_MAX_FIELDS, sizeof(*copy));

	if (!copy || event_copy_safe(&event_types[id], values, &arena, copy))
		return NULL;

	struct state_event *event =
		state_table_find(state, change.key)
			?: table_add_copy(state->first, change.key,
					  (struct state_event){.change = change});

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
