/* Paragraphs for a terminal. */
#pragma once

#include "util/buffer.h"

#define LINE_WIDTH 100

/* In columns, of which a Chinese character or an emoji takes two. */
size_t wrap_width(const char *text, size_t size);
/* Appends the text within `width` columns. "..." replaces its end, or else its middle. */
void wrap_append_cut(struct buffer *out, const char *text, size_t size, size_t width,
		     bool keeps_end);
/* Breaks lines between words; the first is taken to start at `indent` already. */
void wrap_append(struct buffer *out, const char *text, int indent);
