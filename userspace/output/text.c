#include "output/text.h"

#include <inttypes.h>

#include "event/schema.h"
#include "output/text_names.h"
#include "util/format.h"
#include "util/text.h"

/* Deeper structs, such as the path from a leaked object to its root, are left to JSON. */
#define MAX_DEPTH 4
#define BRIEF_FRAMES 5

static void append_name(struct buffer *buffer, const char *name)
{
	text_append_escaped(buffer, name, strlen(name));
}

static void append_integer(struct buffer *buffer, uint32_t flags, int64_t number)
{
	if (flags & JVMSNOOP_FIELD_ADDRESS)
		buffer_printf(buffer, "0x%" PRIx64, (uint64_t)number);
	else if (flags & JVMSNOOP_FIELD_BYTES)
		buffer_append_string(buffer, format_bytes(number).text);
	else if (flags & JVMSNOOP_FIELD_UNSIGNED)
		buffer_printf(buffer, "%" PRIu64, (uint64_t)number);
	else
		buffer_printf(buffer, "%" PRId64, number);
}

static void append_value(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *value, int depth);

static void append_field(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *value, int depth)
{
	if (value->kind == JVMSNOOP_UNSET)
		return;
	buffer_append_char(buffer, ' ');
	append_name(buffer, field->name);
	buffer_append_char(buffer, '=');
	append_value(buffer, field, value, depth);
}

static void append_items(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *value, int depth)
{
	bool is_array = value->kind == JVMSNOOP_ARRAY;

	buffer_append_char(buffer, is_array ? '[' : '{');
	if (depth >= MAX_DEPTH) {
		buffer_append_string(buffer, " ...");
	} else if (is_array) {
		for (uint32_t i = 0; i < value->size; i++) {
			buffer_append_char(buffer, ' ');
			append_value(buffer, field, &value->items[i], depth);
		}
	} else {
		for (uint32_t i = 0; i < field->type->field_count; i++)
			append_field(buffer, &field->type->fields[i], &value->items[i], depth + 1);
	}
	buffer_append_string(buffer, is_array ? " ]" : " }");
}

static void append_value(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *value, int depth)
{
	switch (value->kind) {
	case JVMSNOOP_BOOLEAN:
		buffer_append_string(buffer, value->integer ? "true" : "false");
		break;
	case JVMSNOOP_INTEGER:
		append_integer(buffer, field->flags, value->integer);
		break;
	case JVMSNOOP_TIME: {
		struct formatted time = format_time(value->integer);
		char *space = strchr(time.text, ' ');

		if (space)
			*space = 'T';
		buffer_append_string(buffer, time.text);
		break;
	}
	case JVMSNOOP_SPAN:
		buffer_append_string(buffer, value->integer == INT64_MAX
						     ? "forever"
						     : format_span(value->integer).text);
		break;
	case JVMSNOOP_REAL:
		if (field->flags & JVMSNOOP_FIELD_FRACTION)
			buffer_printf(buffer, "%.2f%%", value->real * 100);
		else
			buffer_printf(buffer, "%g", value->real);
		break;
	case JVMSNOOP_STRING:
		text_append_word(buffer, value->string, value->size);
		break;
	case JVMSNOOP_STRUCT:
		if (!text_append_name(buffer, field->type, value->items))
			append_items(buffer, field, value, depth);
		break;
	case JVMSNOOP_ARRAY:
		append_items(buffer, field, value, depth);
		break;
	default:
		buffer_append_char(buffer, '?');
	}
}

void text_append_event(struct buffer *buffer, const struct jvmsnoop_type *type,
		       const struct jvmsnoop_value *values)
{
	int time = event_field_index(type, "startTime"), jvm_id = event_field_index(type, "jvmId");
	/* In an event that is not ours, a pid may be that of some other process. */
	int pid = jvm_id >= 0 ? event_field_index(type, "pid") : -1;

	buffer_printf(
		buffer, "%-12s ",
		format_time_of_day(time >= 0 ? value_as_integer(values[time]) : UNKNOWN).text);
	if (pid >= 0 && values[pid].kind == JVMSNOOP_INTEGER)
		buffer_printf(buffer, "%" PRId64 " ", values[pid].integer);
	append_name(buffer, text_after(type->name, "jvmsnoop.") ?: type->name);
	for (int i = 0; i < (int)type->field_count; i++)
		if (i != time && i != pid && i != jvm_id)
			append_field(buffer, &type->fields[i], &values[i], 0);
	buffer_append_char(buffer, '\n');
}

void text_append_event_briefly(struct buffer *buffer, const struct jvmsnoop_type *type,
			       const struct jvmsnoop_value *values)
{
	int index = event_field_index(type, "stackTrace");
	struct jvmsnoop_value copy[EVENT_MAX_FIELDS], stack[2];

	if (index >= 0 && type->fields[index].type == &stack_trace_type &&
	    type->field_count <= EVENT_MAX_FIELDS && values[index].kind == JVMSNOOP_STRUCT &&
	    values[index].items[1].size > BRIEF_FRAMES) {
		stack[0] = value_boolean(true);
		stack[1] = values[index].items[1];
		stack[1].size = BRIEF_FRAMES;
		values = memcpy(copy, values, type->field_count * sizeof(*values));
		copy[index].items = stack;
	}
	text_append_event(buffer, type, values);
}
