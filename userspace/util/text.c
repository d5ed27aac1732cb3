#include "util/text.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

/* Returns the bytes used, or 0 for an invalid sequence. Surrogates are let through. */
static size_t utf8_decode(const unsigned char *bytes, size_t size, uint32_t *ret)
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

static bool is_harmless(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool surrogate = code >= 0xd800 && code < 0xe000;
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !surrogate && !reorders && code != 0xfffe && code != 0xffff;
}

static size_t plain_prefix(const unsigned char *bytes, size_t size)
{
	size_t at = 0;

	for (uint32_t code; at < size;) {
		size_t length = utf8_decode(bytes + at, size - at, &code);

		if (!length || !is_harmless(code))
			break;
		at += length;
	}
	return at;
}

static bool append_surrogate_pair(struct buffer *buffer, const unsigned char *bytes, size_t size)
{
	uint32_t high, low;

	if (utf8_decode(bytes, size, &high) != 3 || (high & 0xfc00) != 0xd800 ||
	    utf8_decode(bytes + 3, size - 3, &low) != 3 || (low & 0xfc00) != 0xdc00)
		return false;

	uint32_t code = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
	unsigned char encoded[] = {0xf0 | code >> 18, 0x80 | (code >> 12 & 0x3f),
				   0x80 | (code >> 6 & 0x3f), 0x80 | (code & 0x3f)};

	buffer_append(buffer, encoded, sizeof(encoded));
	return true;
}

void text_append_escaped(struct buffer *buffer, const char *bytes, size_t size)
{
	const unsigned char *at = (const unsigned char *)bytes;

	while (size > 0) {
		size_t used = plain_prefix(at, size);

		if (used > 0) {
			buffer_append(buffer, at, used);
		} else if (append_surrogate_pair(buffer, at, size)) {
			used = 6;
		} else {
			buffer_printf(buffer, "\\x%02x", *at);
			used = 1;
		}
		at += used;
		size -= used;
	}
}

bool text_is_plain(const char *bytes, size_t size)
{
	return plain_prefix((const unsigned char *)bytes, size) == size;
}

int text_replace(char **slot, const char *text)
{
	char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		return -ENOMEM;
	free(*slot);
	*slot = copy;
	return 0;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);

	return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}
