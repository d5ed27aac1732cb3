/* How the text of `trace` looks: brief or verbose, and with or without colour. */
#pragma once

#include "util/buffer.h"

#define BRIEF_WIDTH 120

enum text_form {
	TEXT_BY_DEVICE, /* brief on a terminal */
	TEXT_BRIEF,
	TEXT_VERBOSE,
};

/* Zeroed, it is verbose. */
struct text_style {
	bool is_brief, has_colour;
};

enum tone {
	TONE_PLAIN,
	TONE_FAINT,
	TONE_HEADING,
	TONE_NEWS,
	TONE_WARNING,
	TONE_FAILURE,
};

struct text_style text_style_choose(enum text_form form, int fd);
void text_style_append(struct text_style style, enum tone tone, struct buffer *out,
		       const char *text, size_t size);
/* If it is brief, shortens the lines of a summary or table that are too wide, and colours them. */
void text_style_apply(struct text_style style, struct buffer *lines);
