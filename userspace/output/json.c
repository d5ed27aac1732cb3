#include "output/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "event/text_cache.h"
#include "util/clock.h"
#include "util/text.h"

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

static inline void append_unsigned(struct buffer *buffer, uint64_t number)
{
	size_t size = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		size++;
	if (!buffer_reserve(buffer, size))
		return;

	char *digits = buffer->data + buffer->size;

	buffer->size += size;
	for (; size > 0; number /= 10)
		digits[--size] = '0' + number % 10;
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
	char text[40];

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

static void append_escaped(struct buffer *buffer, const char *bytes, size_t size)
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

/* Not 0 if a byte is a control, a quote, a backslash or beyond ASCII. */
static inline uint64_t special_bytes(uint64_t word)
{
	uint64_t control = word - EACH_BYTE(' '), beyond = word | (word + EACH_BYTE(1));
	uint64_t quote = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
	uint64_t backslash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);

	return (control | beyond | quote | backslash) & EACH_BYTE(0x80);
}

/* Copies the first and the last `part` bytes of `size`, and returns them as one word. */
static inline uint64_t copy_ends(char *to, const char *from, size_t size, size_t part)
{
	uint64_t word = EACH_BYTE('a');

	memcpy(&word, from, part);
	memcpy((char *)&word + part, from + size - part, part);
	memcpy(to, from, part);
	memcpy(to + size - part, from + size - part, part);
	return word;
}

/*
 * Copies the bytes, and says whether they need no escape. Most of a recording's JSON is short
 * names, for which a loop over bytes or a call to memcpy() costs several times as much.
 */
static inline bool copy_if_plain(char *to, const char *from, size_t size)
{
	uint64_t special = 0, word;

	if (size < 8)
		return size == 0 || !special_bytes(size >= 4   ? copy_ends(to, from, size, 4)
						   : size >= 2 ? copy_ends(to, from, size, 2)
							       : copy_ends(to, from, size, 1));
	for (size_t at = 0;; at = MIN(at + 8, size - 8)) {
		memcpy(&word, from + at, 8);
		memcpy(to + at, &word, 8);
		special |= special_bytes(word);
		if (at == size - 8)
			return !special;
	}
}

__attribute__((always_inline)) static inline void append_string(struct buffer *buffer,
								const char *bytes, size_t size)
{
	if (!buffer_reserve(buffer, size + 2))
		return;

	char *to = buffer->data + buffer->size;

	buffer->size += size + 2;
	to[0] = to[size + 1] = '"';
	if (!copy_if_plain(to + 1, bytes, size)) {
		buffer->size -= size + 2;
		append_escaped(buffer, bytes, size);
	}
}

void json_append_string(struct buffer *buffer, const char *bytes, size_t size)
{
	append_string(buffer, bytes, size);
}

static void append_struct(struct buffer *buffer, const struct jvmsnoop_type *type,
			  const struct jvmsnoop_value *values);
static void append_array(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *array);

__attribute__((always_inline)) static inline void append_value(struct buffer *buffer,
							       const struct jvmsnoop_field *field,
							       const struct jvmsnoop_value *value)
{
	switch (value->kind) {
	case JVMSNOOP_BOOLEAN:
		if (value->integer)
			buffer_append_string(buffer, "true");
		else
			buffer_append_string(buffer, "false");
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
		append_string(buffer, value->string, value->size);
		break;
	case JVMSNOOP_STRUCT:
		append_struct(buffer, field->type, value->items);
		break;
	case JVMSNOOP_ARRAY:
		append_array(buffer, field, value);
		break;
	default:
		buffer_append_string(buffer, "null");
	}
}

static void append_array(struct buffer *buffer, const struct jvmsnoop_field *field,
			 const struct jvmsnoop_value *array)
{
	buffer_append_char(buffer, '[');
	for (uint32_t i = 0; i < array->size; i++) {
		if (i > 0)
			buffer_append_char(buffer, ',');
		append_value(buffer, field, &array->items[i]);
	}
	buffer_append_char(buffer, ']');
}

static void append_struct(struct buffer *buffer, const struct jvmsnoop_type *type,
			  const struct jvmsnoop_value *values)
{
	const struct cached_text *cached = text_cache_find(type, values);
	size_t start = buffer->size;

	if (cached) {
		buffer_append(buffer, cached->text, cached->size);
		return;
	}
	buffer_append_char(buffer, '{');
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];

		if (i > 0)
			buffer_append_char(buffer, ',');
		append_string(buffer, field->name, strlen(field->name));
		buffer_append_char(buffer, ':');
		append_value(buffer, field, &values[i]);
	}
	buffer_append_char(buffer, '}');
	if (!buffer->failed)
		text_cache_offer(type, values, buffer->data + start, buffer->size - start);
}

void json_append_event(struct buffer *buffer, const struct jvmsnoop_type *type,
		       const struct jvmsnoop_value *values)
{
	buffer_append_string(buffer, "{\"type\":");
	json_append_string(buffer, type->name, strlen(type->name));
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];
		/* Some of the JDK's events have a field by the name that our first key has. */
		const char *name = strcmp(field->name, "type") == 0 ? "type_" : field->name;

		buffer_append_char(buffer, ',');
		append_string(buffer, name, strlen(name));
		buffer_append_char(buffer, ':');
		append_value(buffer, field, &values[i]);
	}
	buffer_append_string(buffer, "}\n");
}
