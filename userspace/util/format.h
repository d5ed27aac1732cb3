/* Numbers for people to read. The text is returned by value, so it fits in a printf call. */
#pragma once

#include <stdint.h>

struct formatted {
	char text[40];
};

/* Three digits and a unit: 870ns, 1.25ms, 12.0s, 3m05s, 2h10m. UNKNOWN gives "?". */
struct formatted format_span(int64_t span_ns);
/* 512B, 1.50KiB, 320MiB. UNKNOWN gives "?". */
struct formatted format_bytes(int64_t bytes);
/* Local time, as 2026-12-25 04:00:00.123. UNKNOWN gives "?". */
struct formatted format_time(int64_t wall_ns);
/* Local time, as 04:00:00.123. */
struct formatted format_time_of_day(int64_t wall_ns);

/* The ending of a regular noun after `count`. */
static inline const char *format_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}
