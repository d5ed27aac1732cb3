#include "util/log.h"

#include <stdarg.h>

#include "util/cleanup.h"
#include "util/stop.h"
#include "util/text.h"

void log_message(const char *format, ...)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};
	int saved = errno;
	char text[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	buffer_append_string(&line, "jvmsnoop: ");
	text_append_escaped(&line, text, strlen(text));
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
