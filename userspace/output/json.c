#include "output/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/clock.h"
#include "util/text.h"

/* A recording's constants may refer to each other in a circle. */
#define MAX_DEPTH 32

static void append_unsigned(struct buffer *buffer, uint64_t number)
{
	char digits[20];
	size_t at = sizeof(digits);

	do
		digits[--at] = '0' + number % 10;
	while (number /= 10);
	buffer_append(buffer, digits + at, sizeof(digits) - at);
}

static void append_signed(struct buffer *buffer, int64_t number)
{
	if (number < 0)
		buffer_append_char(buffer, '-');
	append_unsigned(buffer, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* The fewest digits that read back as the same number. */
static void append_real(struct buffer *buffer, double number, bool is_float)
{
	char text[32];

	if (!isfinite(number)) {
		buffer_append_string(buffer, "null");
		return;
	}
	for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if (is_float ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
			break;
	}
	buffer_append_string(buffer, text);
}

static void put_digits(char *text, int width, int64_t number)
{
	for (; width > 0; number /= 10)
		text[--width] = '0' + number % 10;
}

static void append_time(struct buffer *buffer, int64_t wall_ns)
{
	/* Neighbouring events share their second, and the calendar is the slow part. */
	static _Thread_local char text[] = "\"1970-01-01T00:00:00.000000000Z\"";
	static _Thread_local time_t text_seconds;
	int64_t fraction = wall_ns % NS_PER_S;
	time_t seconds = wall_ns / NS_PER_S - (fraction < 0);
	struct tm parts;

	if (seconds != text_seconds && gmtime_r(&seconds, &parts)) {
		put_digits(text + 1, 4, parts.tm_year + 1900);
		put_digits(text + 6, 2, parts.tm_mon + 1);
		put_digits(text + 9, 2, parts.tm_mday);
		put_digits(text + 12, 2, parts.tm_hour);
		put_digits(text + 15, 2, parts.tm_min);
		put_digits(text + 18, 2, parts.tm_sec);
		text_seconds = seconds;
	}
	put_digits(text + 21, 9, fraction < 0 ? fraction + NS_PER_S : fraction);
	buffer_append(buffer, text, sizeof(text) - 1);
}

/* Appends the character at `at`, which is not plain ASCII. Returns its size. */
static size_t append_special(struct buffer *buffer, const unsigned char *at, size_t left)
{
	size_t size = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	unsigned code = 0xfffd;

	if (at[0] == '"' || at[0] == '\\') {
		buffer_append(buffer, (char[]){'\\', at[0]}, 2);
		return 1;
	}
	if (at[0] >= 0xc2 && size <= left && text_is_plain((const char *)at, size)) {
		buffer_append(buffer, at, size);
		return size;
	}
	if (at[0] == 0xc2 && left >= 2 && (at[1] & 0xc0) == 0x80) {
		code = at[1];
	} else if ((at[0] == 0xe2 || at[0] == 0xef) && left >= 3 && (at[1] & 0xc0) == 0x80 &&
		   (at[2] & 0xc0) == 0x80) {
		code = (at[0] & 0x0f) << 12 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f);
	} else {
		code = at[0] < 0x80 ? at[0] : code;
		size = 1;
	}
	buffer_printf(buffer, "\\u%04x", code);
	return size;
}

void json_append_string(struct buffer *buffer, const char *bytes, size_t size)
{
	const unsigned char *at = (const unsigned char *)bytes, *end = at + size;

	buffer_append_char(buffer, '"');
	while (at < end) {
		const unsigned char *plain = at;

		while (at < end && *at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\')
			at++;
		buffer_append(buffer, plain, at - plain);
		if (at < end)
			at += append_special(buffer, at, end - at);
	}
	buffer_append_char(buffer, '"');
}

static void append_fields(struct buffer *buffer, const struct jvmsnoop_type *type,
			  const struct jvmsnoop_value *values, int depth);

static void append_value(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *value, int depth)
{
	switch (depth < MAX_DEPTH ? value->kind : JVMSNOOP_UNSET) {
	case JVMSNOOP_BOOLEAN:
		buffer_append_string(buffer, value->integer ? "true" : "false");
		break;
	case JVMSNOOP_INTEGER:
		if (field->flags & (JVMSNOOP_FIELD_UNSIGNED | JVMSNOOP_FIELD_ADDRESS))
			append_unsigned(buffer, value->integer);
		else
			append_signed(buffer, value->integer);
		break;
	case JVMSNOOP_SPAN:
		append_signed(buffer, value->integer);
		break;
	case JVMSNOOP_TIME:
		append_time(buffer, value->integer);
		break;
	case JVMSNOOP_REAL:
		append_real(buffer, value->real, field->flags & JVMSNOOP_FIELD_INT32);
		break;
	case JVMSNOOP_STRING:
		json_append_string(buffer, value->string, value->size);
		break;
	case JVMSNOOP_STRUCT:
		buffer_append_char(buffer, '{');
		append_fields(buffer, field->type, value->items, depth + 1);
		buffer_append_char(buffer, '}');
		break;
	case JVMSNOOP_ARRAY:
		buffer_append_char(buffer, '[');
		for (uint32_t i = 0; i < value->size; i++) {
			if (i > 0)
				buffer_append_char(buffer, ',');
			append_value(buffer, field, &value->items[i], depth + 1);
		}
		buffer_append_char(buffer, ']');
		break;
	default:
		buffer_append_string(buffer, "null");
	}
}

static void append_fields(struct buffer *buffer, const struct jvmsnoop_type *type,
			  const struct jvmsnoop_value *values, int depth)
{
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];

		if (i > 0 || depth == 0)
			buffer_append_char(buffer, ',');
		json_append_string(buffer, field->name, strlen(field->name));
		/* Some of the JDK's events have a field by the name that our first key has. */
		if (depth == 0 && strcmp(field->name, "type") == 0 && !buffer->failed) {
			buffer->size--;
			buffer_append_string(buffer, "_\"");
		}
		buffer_append_char(buffer, ':');
		append_value(buffer, field, &values[i], depth);
	}
}

void json_append_event(struct buffer *buffer, const struct jvmsnoop_type *type,
		       const struct jvmsnoop_value *values)
{
	buffer_append_string(buffer, "{\"type\":");
	json_append_string(buffer, type->name, strlen(type->name));
	append_fields(buffer, type, values, 0);
	buffer_append_string(buffer, "}\n");
}
