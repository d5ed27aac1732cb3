#include "util/format.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/unknown.h"

static const struct formatted unknown = {"?"};

static struct formatted scaled(double number, double step, const char *const *units)
{
	struct formatted result;
	int unit = 0;

	for (; fabs(number) >= 999.5 && units[unit + 1]; unit++)
		number /= step;

	int decimals = unit == 0 || fabs(number) >= 99.95 ? 0 : fabs(number) >= 9.995 ? 1 : 2;

	snprintf(result.text, sizeof(result.text), "%.*f%s", decimals, number, units[unit]);
	return result;
}

struct formatted format_span(int64_t span_ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s", NULL};
	int64_t seconds = span_ns / NS_PER_S;
	struct formatted result;

	if (span_ns == UNKNOWN)
		return unknown;
	if (seconds < 100)
		return scaled(span_ns, 1000, units);
	if (seconds < 3600)
		snprintf(result.text, sizeof(result.text), "%dm%02ds", (int)(seconds / 60),
			 (int)(seconds % 60));
	else
		snprintf(result.text, sizeof(result.text), "%dh%02dm", (int)(seconds / 3600),
			 (int)(seconds / 60 % 60));
	return result;
}

struct formatted format_bytes(int64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};

	return bytes == UNKNOWN ? unknown : scaled(bytes, 1024, units);
}

static struct formatted local_time(int64_t wall_ns, bool with_date)
{
	int64_t fraction = wall_ns % NS_PER_S;
	time_t seconds = wall_ns / NS_PER_S - (fraction < 0);
	struct formatted result;
	struct tm parts;

	if (wall_ns == UNKNOWN || !localtime_r(&seconds, &parts))
		return unknown;

	size_t size =
		strftime(result.text, sizeof(result.text), with_date ? "%F %T" : "%T", &parts);

	snprintf(result.text + size, sizeof(result.text) - size, ".%03d",
		 (int)((fraction + NS_PER_S) % NS_PER_S / NS_PER_MS));
	return result;
}

struct formatted format_time(int64_t wall_ns)
{
	return local_time(wall_ns, true);
}

struct formatted format_time_of_day(int64_t wall_ns)
{
	return local_time(wall_ns, false);
}
