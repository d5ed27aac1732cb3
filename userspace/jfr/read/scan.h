/* Reads the integers and strings that events are made of, with a bounded cursor. */
#pragma once

#include "event/extension.h"
#include "util/arena.h"
#include "util/cursor.h"

struct jfr_scan {
	struct cursor cursor;
	bool fixed_width;
};

enum jfr_string_tag {
	JFR_STRING_NULL,
	JFR_STRING_EMPTY,
	JFR_STRING_POOLED,
	JFR_STRING_UTF8,
	JFR_STRING_UTF16,
	JFR_STRING_LATIN1,
};

#define JFR_VARINT_MAX_SIZE 9

uint64_t jfr_scan_integer_slowly(struct jfr_scan *scan, size_t width);

/* The cursor must have JFR_VARINT_MAX_SIZE bytes left. */
static inline uint64_t jfr_scan_varint(struct cursor *cursor)
{
	const uint8_t *bytes = cursor->data + cursor->offset;
	uint64_t number = 0;

#pragma GCC unroll 8
	for (int i = 0; i < 8; i++) {
		number |= (uint64_t)(bytes[i] & 0x7f) << (7 * i);
		if (bytes[i] < 0x80) {
			cursor->offset += i + 1;
			return number;
		}
	}
	/* Unlike in LEB128, the ninth byte has 8 bits and is the last. */
	cursor->offset += JFR_VARINT_MAX_SIZE;
	return number | (uint64_t)bytes[8] << 56;
}

/* A number of `width` bytes. A varint may hold more bits than that; the caller cuts them off. */
static inline uint64_t jfr_scan_integer(struct jfr_scan *scan, size_t width)
{
	if (scan->fixed_width || cursor_left(&scan->cursor) < JFR_VARINT_MAX_SIZE)
		return jfr_scan_integer_slowly(scan, width);
	return jfr_scan_varint(&scan->cursor);
}

static inline uint64_t jfr_scan_long(struct jfr_scan *scan)
{
	return jfr_scan_integer(scan, 8);
}

static inline uint8_t jfr_scan_byte(struct jfr_scan *scan)
{
	const uint8_t *byte = cursor_take(&scan->cursor, 1);

	return byte ? *byte : 0;
}

/* How many items follow. As each takes a byte or more, a count that cannot fit fails the cursor. */
static inline uint32_t jfr_scan_count(struct jfr_scan *scan)
{
	uint32_t count = jfr_scan_integer(scan, 4);

	if (count <= cursor_left(&scan->cursor))
		return count;
	scan->cursor.failed = true;
	return 0;
}

void jfr_skip_varints(struct jfr_scan *scan, uint64_t count);
/* False for a tag that does not exist. */
bool jfr_skip_string(struct jfr_scan *scan);
/*
 * What follows any tag but JFR_STRING_POOLED, as valid UTF-8 in `arena`. Fails with -EBADMSG for
 * an unknown tag or at the end of the bytes, or with -ENOMEM.
 */
int jfr_scan_string(struct jfr_scan *scan, uint8_t tag, struct arena *arena,
		    struct jvmsnoop_value *ret);
/* A Java char, as a string. */
int jfr_scan_char(struct jfr_scan *scan, struct arena *arena, struct jvmsnoop_value *ret);
