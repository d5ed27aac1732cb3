/* A sentence for one line. Where it is too long, what a JVM gave is shortened, and not our words.
 */
#pragma once

#include "output/style.h"
#include "util/cleanup.h"
#include "util/log.h"

#define SENTENCE_MAX_PARTS 6

/* Zeroed, it is empty. */
struct sentence {
	enum tone tone;
	struct buffer text;
	struct sentence_part {
		size_t start, size;
		enum cut {
			CUT_END,
			CUT_MIDDLE,
			CUT_FRAMES,
		} cut;
	} parts[SENTENCE_MAX_PARTS];
	size_t part_count;
};

#define _sentence_ _cleanup_(sentence_deinit) struct sentence

void sentence_deinit(struct sentence *sentence);
#define sentence_add(sentence, ...) buffer_printf(&(sentence)->text, __VA_ARGS__)
/* Each escapes the text. A name may lose its middle, and other text its end. */
void sentence_add_name(struct sentence *sentence, const char *name);
void sentence_add_text(struct sentence *sentence, const char *text);
/* Frames as summary/culprit.h joins them. The outer ones are left out whole. */
void sentence_add_frames(struct sentence *sentence, const char *frames);

/* Appends it with a full stop, within `width` columns. */
void sentence_append(struct buffer *out, const struct sentence *sentence, size_t width);
