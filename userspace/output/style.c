#include "output/style.h"

#include <stdlib.h>
#include <unistd.h>

#include "output/wrap.h"
#include "util/array.h"
#include "util/text.h"

struct text_style text_style_choose(enum text_form form, int fd)
{
	bool is_terminal = isatty(fd);
	bool is_brief = form == TEXT_BY_DEVICE ? is_terminal : form == TEXT_BRIEF;
	/* An empty NO_COLOR counts as none (no-color.org). */
	bool is_refused =
		*(getenv("NO_COLOR") ?: "") || text_equals(getenv("TERM") ?: "dumb", "dumb");

	return (struct text_style){is_brief, is_brief && is_terminal && !is_refused};
}

void text_style_append(struct text_style style, enum tone tone, struct buffer *out,
		       const char *text, size_t size)
{
	static const char *const codes[] = {
		[TONE_FAINT] = "2",    [TONE_HEADING] = "1",  [TONE_NEWS] = "36",
		[TONE_WARNING] = "33", [TONE_FAILURE] = "31",
	};
	bool is_coloured = style.has_colour && tone != TONE_PLAIN;

	if (is_coloured)
		buffer_printf(out, "\033[%sm", codes[tone]);
	buffer_append(out, text, size);
	if (is_coloured)
		buffer_append_string(out, "\033[0m");
}

static void append_line(struct text_style style, struct buffer *out, const char *line)
{
	static const struct {
		const char *start;
		enum tone tone;
		bool is_whole;
	} marks[] = {
		{"JVM ", TONE_HEADING, true},
		{"  AGENT  ", TONE_FAINT, true},
		{"  warning  ", TONE_WARNING},
		{"  info  ", TONE_NEWS},
	};

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		if (!text_after(line, marks[i].start))
			continue;

		size_t size = strlen(marks[i].is_whole ? line : marks[i].start);

		text_style_append(style, marks[i].tone, out, line, size);
		line += size;
		break;
	}
	buffer_printf(out, "%s\n", line);
}

void text_style_apply(struct text_style style, struct buffer *lines)
{
	if (!style.is_brief)
		return;

	_cleanup_(buffer_deinit) struct buffer plain = take_value(*lines, (struct buffer){0});
	_cleanup_(buffer_deinit) struct buffer line = {0};

	for (const char *at = buffer_string(&plain) ?: "", *end; *at; at = end + (*end != '\0')) {
		end = strchrnul(at, '\n');
		line.size = 0;
		wrap_append_cut(&line, at, end - at, BRIEF_WIDTH, true);
		append_line(style, lines, buffer_string(&line) ?: "");
	}
	lines->failed |= plain.failed || line.failed;
}
