#include "store/state_table.h"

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

static struct jvmsnoop_value *copy_values(const struct jvmsnoop_value *values, uint32_t count)
{
	size_t size = EVENT_MAX_FIELDS * sizeof(*values);

	for (uint32_t i = 0; i < count; i++)
		size += values[i].kind == JVMSNOOP_STRING ? values[i].size + 1 : 0;

	struct jvmsnoop_value *copy = calloc(1, size);

	if (!copy)
		return NULL;

	char *text = (char *)(copy + EVENT_MAX_FIELDS);

	for (uint32_t i = 0; i < count; i++) {
		copy[i] = values[i];
		if (values[i].kind == JVMSNOOP_STRING) {
			copy[i].string = text;
			text = mempcpy(text, values[i].string, values[i].size + 1);
		}
	}
	return copy;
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
	_cleanup_free_ struct jvmsnoop_value *copy =
		copy_values(values, event_types[id].field_count);
	struct state_event *event =
		copy ? state_table_find(state, change.key) ?: add(state, change) : NULL;

	if (!event)
		return NULL;
	free(event->values);
	event->values = take_ptr(copy);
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
	free(event->values);
	free(event);
}

void state_table_deinit(struct state_table *state)
{
	struct state_event *event = state->first;

	HASH_CLEAR(hh, state->first);
	while (event) {
		free(event->values);
		free(take_value(event, event->hh.next));
	}
}
