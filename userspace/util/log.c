#include "util/log.h"

#include <stdarg.h>

#include "util/cleanup.h"
#include "util/file.h"
#include "util/text.h"

__attribute__((format(printf, 1, 0))) static void log_line(const char *format, va_list arguments)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	int saved = errno;
	char text[8192];

	vsnprintf(text, sizeof(text), format, arguments);
	buffer_append_string(&line, "jvmsnoop: ");
	text_append_escaped(&line, text, strlen(text));
	buffer_append_char(&line, '\n');
	file_write_all(STDERR_FILENO, line.data, line.size);
	errno = saved;
}

void log_message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_line(format, arguments);
	va_end(arguments);
}

void log_debug(const char *format, ...)
{
	va_list arguments;

	if (!getenv("JVMSNOOP_DEBUG"))
		return;
	va_start(arguments, format);
	log_line(format, arguments);
	va_end(arguments);
}

void reason_format(struct reason *reason, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason->text, sizeof(reason->text), format, arguments);
	va_end(arguments);
}
