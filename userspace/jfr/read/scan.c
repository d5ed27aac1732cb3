#include "jfr/read/scan.h"

#include <endian.h>
#include <errno.h>

#include "util/utf8.h"

#define HIGH_BITS 0x8080808080808080ULL

uint64_t jfr_scan_integer_slowly(struct jfr_scan *scan, size_t width)
{
	uint64_t number = 0;

	if (scan->fixed_width)
		return cursor_big_endian(&scan->cursor, width);
	for (int i = 0; i < 8; i++) {
		uint8_t byte = jfr_scan_byte(scan);

		number |= (uint64_t)(byte & 0x7f) << (7 * i);
		if (byte < 0x80)
			return number;
	}
	return number | (uint64_t)jfr_scan_byte(scan) << 56;
}

/* Stack traces are long runs of varints, so this counts the ends in 8 bytes at a time. */
void jfr_skip_varints(struct jfr_scan *scan, uint64_t count)
{
	struct cursor *cursor = &scan->cursor;

	while (count > 0 && cursor_left(cursor) >= JFR_VARINT_MAX_SIZE) {
		uint64_t word;

		memcpy(&word, cursor->data + cursor->offset, sizeof(word));

		uint64_t ends = ~le64toh(word) & HIGH_BITS;
		uint64_t found = (ends >> 7) * 0x0101010101010101ULL >> 56;

		if (found == 0) {
			cursor->offset += JFR_VARINT_MAX_SIZE;
			count--;
		} else if (found <= count) {
			cursor->offset += 8 - __builtin_clzll(ends) / 8;
			count -= found;
		} else {
			while (--count > 0)
				ends &= ends - 1;
			cursor->offset += __builtin_ctzll(ends) / 8 + 1;
		}
	}
	for (; count > 0 && !cursor->failed; count--)
		jfr_scan_long(scan);
}

bool jfr_skip_string(struct jfr_scan *scan)
{
	uint8_t tag = jfr_scan_byte(scan);

	if (tag == JFR_STRING_POOLED)
		jfr_scan_long(scan);
	else if (tag == JFR_STRING_UTF8 || tag == JFR_STRING_LATIN1)
		cursor_take(&scan->cursor, jfr_scan_count(scan));
	else if (tag == JFR_STRING_UTF16 && scan->fixed_width)
		cursor_take(&scan->cursor, (size_t)jfr_scan_count(scan) * 2);
	else if (tag == JFR_STRING_UTF16)
		jfr_skip_varints(scan, jfr_scan_count(scan));
	return tag <= JFR_STRING_LATIN1;
}

/* Gathers characters as UTF-8. It joins surrogates, and replaces one that stands alone. */
struct text {
	char *bytes;
	size_t size;
	uint32_t previous;
};

static void text_add(struct text *text, uint32_t code)
{
	uint32_t joined = utf16_join(text->previous, code);

	text->previous = code;
	if (joined) {
		text->size -= 3; /* the replacement that stood for the first half */
		code = joined;
	} else if (utf16_is_surrogate(code)) {
		code = UTF8_REPLACEMENT;
	}
	text->size += utf8_encode(code, text->bytes + text->size);
}

static int text_finish(struct text *text, struct jvmsnoop_value *ret)
{
	if (!text->bytes)
		return -ENOMEM;
	text->bytes[text->size] = '\0';
	*ret = (struct jvmsnoop_value){
		.kind = JVMSNOOP_STRING, .size = text->size, .string = text->bytes};
	return 0;
}

/* No byte and no UTF-16 unit turns into more than 3 bytes. */
static struct text text_for(struct arena *arena, size_t units)
{
	return (struct text){.bytes = arena_alloc(arena, units * 3 + 1)};
}

static void add_java_utf8(struct text *text, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		uint32_t code = UTF8_REPLACEMENT;

		length = utf8_decode(bytes + at, size - at, &code) ?: 1;
		if (bytes[at] == 0xc0 && at + 1 < size && bytes[at + 1] == 0x80) {
			code = 0;
			length = 2;
		}
		text_add(text, code);
	}
}

static bool is_ascii(const uint8_t *bytes, size_t size)
{
	uint8_t all = 0;

	for (size_t i = 0; i < size; i++)
		all |= bytes[i];
	return all < 0x80;
}

static int scan_units(struct jfr_scan *scan, size_t count, struct arena *arena,
		      struct jvmsnoop_value *ret)
{
	struct text text = text_for(arena, count);

	for (size_t i = 0; text.bytes && i < count; i++)
		text_add(&text, (uint16_t)jfr_scan_integer(scan, 2));
	return scan->cursor.failed ? -EBADMSG : text_finish(&text, ret);
}

int jfr_scan_char(struct jfr_scan *scan, struct arena *arena, struct jvmsnoop_value *ret)
{
	return scan_units(scan, 1, arena, ret);
}

int jfr_scan_string(struct jfr_scan *scan, uint8_t tag, struct arena *arena,
		    struct jvmsnoop_value *ret)
{
	if (tag == JFR_STRING_NULL || tag == JFR_STRING_EMPTY) {
		*ret = tag ? (struct jvmsnoop_value){.kind = JVMSNOOP_STRING, .string = ""}
			   : (struct jvmsnoop_value){0};
		return 0;
	}
	if (tag < JFR_STRING_UTF8 || tag > JFR_STRING_LATIN1)
		return -EBADMSG;

	size_t count = jfr_scan_count(scan);
	const uint8_t *bytes = scan->cursor.data + scan->cursor.offset;
	bool in_bytes = tag != JFR_STRING_UTF16 || !scan->fixed_width;

	if (scan->cursor.failed)
		return -EBADMSG;
	/* All three encodings spell ASCII alike. */
	if (in_bytes && is_ascii(bytes, count)) {
		cursor_take(&scan->cursor, count);
		return text_finish(&(struct text){arena_copy(arena, bytes, count), count}, ret);
	}
	if (tag == JFR_STRING_UTF16)
		return scan_units(scan, count, arena, ret);

	struct text text = text_for(arena, count);

	cursor_take(&scan->cursor, count);
	if (text.bytes && tag == JFR_STRING_UTF8)
		add_java_utf8(&text, bytes, count);
	for (size_t i = 0; text.bytes && tag == JFR_STRING_LATIN1 && i < count; i++)
		text_add(&text, bytes[i]);
	return text_finish(&text, ret);
}
