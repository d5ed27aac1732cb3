#include "support/capture.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct capture_sink {
	struct jvmsnoop_sink sink;
	struct capture *capture;
	const struct jvmsnoop_type *type;
};

/* Zeroed memory that starts with `size` bytes of `source`. */
static void *duplicate(const void *source, size_t size, size_t capacity)
{
	void *copy = calloc(1, capacity + 1);

	if (!copy)
		abort();
	return size ? memcpy(copy, source, size) : copy;
}

static char *duplicate_string(const char *text)
{
	return duplicate(text, strlen(text), strlen(text));
}

static bool has_items(const struct jvmsnoop_value *value)
{
	return value->kind == JVMSNOOP_STRUCT || value->kind == JVMSNOOP_ARRAY;
}

/* Makes `value` own what it points to. A struct's `size` becomes its number of fields. */
static void value_detach(struct jvmsnoop_value *value, const struct jvmsnoop_field *field)
{
	struct jvmsnoop_value *items;
	bool is_struct = value->kind == JVMSNOOP_STRUCT;

	if (value->kind == JVMSNOOP_STRING)
		value->string = duplicate(value->string, value->size, value->size);
	if (!has_items(value))
		return;
	if (is_struct)
		value->size = field->type->field_count;
	items = duplicate(value->items, value->size * sizeof(*items), value->size * sizeof(*items));
	for (uint32_t i = 0; i < value->size; i++)
		value_detach(&items[i], is_struct ? &field->type->fields[i] : field);
	value->items = items;
}

static void values_free(const struct jvmsnoop_value *values, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (values[i].kind == JVMSNOOP_STRING)
			free((void *)values[i].string);
		else if (has_items(&values[i]))
			values_free(values[i].items, values[i].size);
	}
	free((void *)values);
}

static int sink_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *values)
{
	struct capture_sink *sink = container_of(base, struct capture_sink, sink);
	uint32_t count = sink->type->field_count;
	struct captured_event *event;

	if (sink->capture->error)
		return sink->capture->error;
	event = array_append(&sink->capture->events);
	if (!event)
		return -ENOMEM;
	event->type_name = duplicate_string(sink->type->name);
	event->field_count = count;
	event->field_names = duplicate(NULL, 0, count * sizeof(char *));
	event->values = duplicate(values, count * sizeof(*values),
				  MAX(count, EVENT_MAX_FIELDS) * sizeof(*values));
	for (uint32_t i = 0; i < count; i++) {
		event->field_names[i] = duplicate_string(sink->type->fields[i].name);
		value_detach(&event->values[i], &sink->type->fields[i]);
	}
	return 0;
}

static void sink_close(struct jvmsnoop_sink *base)
{
	free(container_of(base, struct capture_sink, sink));
}

static int stage_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	struct capture_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return -ENOMEM;
	*sink = (struct capture_sink){
		.sink = {.accept = sink_accept, .close = sink_close},
		.capture = container_of(stage, struct capture, stage),
		.type = type,
	};
	*ret = &sink->sink;
	return 0;
}

void capture_init(struct capture *capture)
{
	*capture = (struct capture){.stage = {.open = stage_open, .flags = JVMSNOOP_STAGE_ORDERED}};
}

void capture_deinit(struct capture *capture)
{
	array_for_each(event, &capture->events) {
		for (uint32_t i = 0; i < event->field_count; i++)
			free(event->field_names[i]);
		free(event->field_names);
		free(event->type_name);
		values_free(event->values, event->field_count);
	}
	array_deinit(&capture->events);
}

size_t capture_count(const struct capture *capture, const char *type_name)
{
	size_t count = 0;

	for (size_t i = 0; i < capture->events.count; i++)
		count += strcmp(capture->events.items[i].type_name, type_name) == 0;
	return count;
}

const struct captured_event *capture_get(const struct capture *capture, const char *type_name,
					 size_t index)
{
	size_t count = 0;

	for (size_t i = 0; i < capture->events.count; i++)
		if (strcmp(capture->events.items[i].type_name, type_name) == 0 && count++ == index)
			return &capture->events.items[i];
	fail_msg("no %s at index %zu: there are %zu", type_name, index, count);
	abort();
}

struct jvmsnoop_value captured_field(const struct captured_event *event, const char *name)
{
	for (uint32_t i = 0; i < event->field_count; i++)
		if (strcmp(event->field_names[i], name) == 0)
			return event->values[i];
	fail_msg("%s has no field %s", event->type_name, name);
	abort();
}
