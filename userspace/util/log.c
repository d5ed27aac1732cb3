#include "util/log.h"

#include <stdarg.h>
#include <stdint.h>

#include "util/cleanup.h"
#include "util/stop.h"
#include "util/text.h"

#define PREFIX "jvmsnoop: "

static size_t line_width = SIZE_MAX;

void log_wrap_at(size_t width)
{
	line_width = width;
}

/* Counts bytes, as no character has more columns than bytes. A long word, as a path, stays whole.
 */
static void append_wrapped(struct buffer *out, const char *text)
{
	const size_t room = line_width - strlen(PREFIX);

	while (strlen(text) > room) {
		const char *end = memrchr(text, ' ', room + 1) ?: strchr(text, ' ');

		if (!end)
			break;
		buffer_printf(out, "%.*s\n%*s", (int)(end - text), text, (int)strlen(PREFIX), "");
		text = end + 1;
	}
	buffer_append_string(out, text);
}

void log_message(const char *format, ...)
{
	_cleanup_(buffer_deinit) struct buffer line = {0}, escaped = {0};
	int saved = errno;
	char text[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_append_escaped(&escaped, text, strlen(text));
	buffer_append_string(&line, PREFIX);
	append_wrapped(&line, buffer_string(&escaped) ?: "");
	buffer_append_char(&line, '\n');
	stop_write_all(STDERR_FILENO, line.data, line.size);
	errno = saved;
}

void reason_format(struct reason *reason, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason->text, sizeof(reason->text), format, arguments);
	va_end(arguments);
}
