/* Single characters of UTF-8, and the surrogate pairs of Java's UTF-16. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UTF8_REPLACEMENT 0xfffd

/* Returns the bytes used, or 0 for an invalid sequence. Surrogates are let through. */
static inline size_t utf8_decode(const unsigned char *bytes, size_t size, uint32_t *ret)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

	if (size == 0)
		return 0;
	if (bytes[0] < 0x80) {
		*ret = bytes[0];
		return 1;
	}

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7f >> length);

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff)
		return 0;
	*ret = code;
	return length;
}

/* Writes 1 to 4 bytes, and returns how many. */
static inline size_t utf8_encode(uint32_t code, char *bytes)
{
	static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
	size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

	for (size_t i = length - 1; i > 0; i--, code >>= 6)
		bytes[i] = (char)(0x80 | (code & 0x3f));
	bytes[0] = (char)(lead[length] | code);
	return length;
}

static inline bool utf16_is_surrogate(uint32_t code)
{
	return code >= 0xd800 && code < 0xe000;
}

/* The character that two surrogates stand for, or 0 if they are no pair. */
static inline uint32_t utf16_join(uint32_t high, uint32_t low)
{
	if (high >> 10 != 0xd800 >> 10 || low >> 10 != 0xdc00 >> 10)
		return 0;
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}
