/*
 * Reads foreign bytes within bounds. The first read past the end sets `failed` and leaves
 * `offset` where it happened; it and all later reads give zeros, so a parser checks once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size, offset;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->failed ? 0 : cursor->size - cursor->offset;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
	if (cursor->failed || size > cursor->size - cursor->offset) {
		cursor->failed = true;
		return NULL;
	}
	cursor->offset += size;
	return cursor->data + cursor->offset - size;
}

static inline void cursor_seek(struct cursor *cursor, size_t offset)
{
	if (offset > cursor->size)
		cursor->failed = true;
	else if (!cursor->failed)
		cursor->offset = offset;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_little_endian(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	uint64_t number = 0;

	for (size_t i = size; bytes && i > 0; i--)
		number = number << 8 | bytes[i - 1];
	return number;
}

static inline uint64_t cursor_little_endian_at(struct cursor *cursor, size_t offset, size_t size)
{
	cursor_seek(cursor, offset);
	return cursor_little_endian(cursor, size);
}

static inline uint64_t cursor_big_endian(struct cursor *cursor, size_t size)
{
	return __builtin_bswap64(cursor_little_endian(cursor, size)) >> (64 - 8 * size);
}

/* A NUL-terminated string, or NULL if the bytes end first. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->data + cursor->offset, left) : 0;

	return (const char *)cursor_take(cursor, length + 1);
}
