#include "util/text.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "util/utf8.h"

static bool is_harmless(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !utf16_is_surrogate(code) && !reorders && code != 0xfffe &&
	       code != 0xffff;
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
	char encoded[4];

	if (utf8_decode(bytes, size, &high) != 3 || utf8_decode(bytes + 3, size - 3, &low) != 3 ||
	    !utf16_join(high, low))
		return false;
	buffer_append(buffer, encoded, utf8_encode(utf16_join(high, low), encoded));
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

bool text_remove_suffix(char *text, const char *suffix)
{
	if (!text_ends_with(text, suffix))
		return false;
	text[strlen(text) - strlen(suffix)] = '\0';
	return true;
}
