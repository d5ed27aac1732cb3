/* One-line messages on standard error. Control bytes in them are escaped. */
#pragma once

#include <stdlib.h>

#define _printf_(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void log_message(const char *format, ...) _printf_(1);
/* From now on, longer messages take several lines. Call it before any thread is started. */
void log_wrap_at(size_t width);

#define log_is_debugging() (getenv("JVMSNOOP_DEBUG") != NULL)
#define log_debug(...) (log_is_debugging() ? log_message(__VA_ARGS__) : (void)0)

/* Logs and yields `error`, for `return log_error(-errno, ...)`. The format may use %m. */
#define log_error(error, ...)             \
	({                                \
		int error_ = (error);     \
		log_message(__VA_ARGS__); \
		error_;                   \
	})

/* Why something could not be done, for a caller that decides where that is shown. */
struct reason {
	char text[256];
};

void reason_format(struct reason *reason, const char *format, ...) _printf_(2);

#define reason_set(reason, error, ...)              \
	({                                          \
		int error_ = (error);               \
		reason_format(reason, __VA_ARGS__); \
		error_;                             \
	})
