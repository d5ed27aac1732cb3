#include "store/kept.h"

#include "util/cleanup.h"

struct kept_event *kept_find(const struct kept_events *kept, uint64_t key)
{
	struct kept_event *event;

	HASH_FIND(hh, kept->first, &key, sizeof(key), event);
	return event;
}

const void *kept_first(const struct kept_events *kept, enum event_id id)
{
	kept_for_each(event, kept)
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

static struct kept_event *add(struct kept_events *kept, struct standing standing)
{
	_cleanup_free_ struct kept_event *event = calloc(1, sizeof(*event));

	if (!event)
		return NULL;
	event->standing = standing;
	HASH_ADD(hh, kept->first, standing.key, sizeof(standing.key), event);
	return table_added(event) ? take_ptr(event) : NULL;
}

struct kept_event *kept_put(struct kept_events *kept, struct standing standing, enum event_id id,
			    const struct jvmsnoop_value *values)
{
	_cleanup_free_ struct jvmsnoop_value *copy =
		copy_values(values, event_types[id].field_count);
	struct kept_event *event =
		copy ? kept_find(kept, standing.key) ?: add(kept, standing) : NULL;

	if (!event)
		return NULL;
	free(event->values);
	event->values = take_ptr(copy);
	event->id = id;
	event->is_sent = false;
	return event;
}

void kept_remove(struct kept_events *kept, uint64_t key)
{
	struct kept_event *event = kept_find(kept, key);

	if (!kept->first || !event)
		return;
	HASH_DEL(kept->first, event);
	free(event->values);
	free(event);
}

void kept_deinit(struct kept_events *kept)
{
	struct kept_event *event = kept->first;

	HASH_CLEAR(hh, kept->first);
	while (event) {
		free(event->values);
		free(take_value(event, event->hh.next));
	}
}
