#include "output/sentence.h"

#include <sys/param.h>

#include "output/wrap.h"
#include "util/text.h"

#define NARROWEST_PART 12
#define FRAME_JOINT ", from "

void sentence_deinit(struct sentence *sentence)
{
	buffer_deinit(&sentence->text);
	sentence->part_count = 0;
}

static void add_part(struct sentence *sentence, const char *text, enum cut cut)
{
	size_t start = sentence->text.size;

	text_append_escaped(&sentence->text, text, strlen(text));
	if (sentence->part_count < SENTENCE_MAX_PARTS)
		sentence->parts[sentence->part_count++] =
			(struct sentence_part){start, sentence->text.size - start, cut};
}

void sentence_add_name(struct sentence *sentence, const char *name)
{
	add_part(sentence, name, CUT_MIDDLE);
}

void sentence_add_text(struct sentence *sentence, const char *text)
{
	add_part(sentence, text, CUT_END);
}

void sentence_add_frames(struct sentence *sentence, const char *frames)
{
	add_part(sentence, frames, CUT_FRAMES);
}

static void append_part(struct buffer *out, const char *text, size_t size, enum cut cut,
			size_t width)
{
	for (size_t at = size; cut == CUT_FRAMES && at-- > 0;)
		if (at + strlen(FRAME_JOINT) <= size &&
		    memcmp(text + at, FRAME_JOINT, strlen(FRAME_JOINT)) == 0 &&
		    wrap_width(text, size) > width)
			size = at;
	wrap_append_cut(out, text, size, width, cut != CUT_END);
}

/* Names say more than options or a message, so those give way first. */
static size_t share_of(const struct sentence_part *part, size_t limit)
{
	return part->cut == CUT_END ? limit / 2 : limit;
}

/* The most that a part may take. Short ones stay whole, and the long ones share the rest. */
static size_t widest_part(const struct sentence *sentence, size_t width)
{
	size_t widths[SENTENCE_MAX_PARTS], limit = 2 * width;
	size_t fixed = wrap_width(sentence->text.data, sentence->text.size);

	for (size_t i = 0; i < sentence->part_count; i++) {
		widths[i] = wrap_width(sentence->text.data + sentence->parts[i].start,
				       sentence->parts[i].size);
		fixed -= widths[i];
	}
	for (; limit > NARROWEST_PART; limit--) {
		size_t total = fixed;

		for (size_t i = 0; i < sentence->part_count; i++)
			total += MIN(widths[i], share_of(&sentence->parts[i], limit));
		if (total <= width)
			break;
	}
	return limit;
}

void sentence_append(struct buffer *out, const struct sentence *sentence, size_t width)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	const char *text = sentence->text.data;

	out->failed |= sentence->text.failed;
	if (out->failed || !text)
		return;

	size_t limit = widest_part(sentence, width - 1), at = 0;

	for (size_t i = 0; i < sentence->part_count; i++) {
		const struct sentence_part *part = &sentence->parts[i];

		buffer_append(&line, text + at, part->start - at);
		append_part(&line, text + part->start, part->size, part->cut,
			    share_of(part, limit));
		at = part->start + part->size;
	}
	buffer_append(&line, text + at, sentence->text.size - at);
	if (!text_ends_with(buffer_string(&line) ?: "", "."))
		buffer_append_char(&line, '.');
	wrap_append_cut(out, line.data, line.size, width, false);
	out->failed |= line.failed;
}
