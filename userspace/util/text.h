/* Strings, and making foreign bytes safe to show and to store. */
#pragma once

#include "util/buffer.h"

/* Ends a text that was longer than what we keep of it. */
#define TEXT_CUT_MARK "...[cut]"

/*
 * Appends `bytes` as valid UTF-8 that a terminal shows and does not obey: control characters,
 * direction overrides and invalid bytes become \xNN. The JVM's surrogate pairs become the
 * character that they stand for. Escaping twice changes nothing.
 */
void text_append_escaped(struct buffer *buffer, const char *bytes, size_t size);
/* Whether text_append_escaped() would copy the bytes as they are. */
bool text_is_plain(const char *bytes, size_t size);

/* strdup() that maps NULL to NULL. Returns 0 or -ENOMEM; frees the old `*slot`. */
int text_replace(char **slot, const char *text);
/* The part of a path after its last slash. */
const char *text_basename(const char *path);
bool text_ends_with(const char *text, const char *suffix);
/* Returns whether it was there. */
bool text_remove_suffix(char *text, const char *suffix);

/* Two NULLs are equal. */
static inline bool text_equals(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t size = strlen(prefix);

	return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}
