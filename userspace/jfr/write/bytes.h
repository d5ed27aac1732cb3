/* JFR's numbers, strings and events. */
#pragma once

#include <stdint.h>

#include "jfr/header.h"
#include "util/buffer.h"

/* Unlike in LEB128, a ninth byte carries eight bits and ends the number. */
static inline void jfr_put_varint(struct buffer *buffer, uint64_t number)
{
	for (int i = 0; i < 8 && number >= 0x80; i++, number >>= 7)
		buffer_append_char(buffer, (char)(number | 0x80));
	buffer_append_char(buffer, (char)number);
}

static inline void jfr_put_big_endian(struct buffer *buffer, uint64_t number, int size)
{
	while (size-- > 0)
		buffer_append_char(buffer, (char)(number >> 8 * size));
}

/* `text` may be NULL. */
static inline void jfr_put_string(struct buffer *buffer, const char *text, size_t size)
{
	enum {
		TAG_NULL = 0,
		TAG_EMPTY = 1,
		TAG_UTF8 = 3
	};

	buffer_append_char(buffer, !text ? TAG_NULL : size == 0 ? TAG_EMPTY : TAG_UTF8);
	if (text && size > 0) {
		jfr_put_varint(buffer, size);
		buffer_append(buffer, text, size);
	}
}

/* Appends `from`, and passes on its failure. */
static inline void jfr_put_buffer(struct buffer *buffer, const struct buffer *from)
{
	buffer_append(buffer, from->data, from->size);
	buffer->failed |= from->failed;
}

/* `body` starts with the type id. The size before it counts its own bytes. */
static inline void jfr_put_event(struct buffer *buffer, const struct buffer *body)
{
	size_t width = 1;

	while (width < 8 && (body->size + width) >> 7 * width)
		width++;
	jfr_put_varint(buffer, body->size + width);
	jfr_put_buffer(buffer, body);
}
