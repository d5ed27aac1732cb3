#include "util/parse_time.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "util/clock.h"
#include "util/parse.h"

/* Nanoseconds since 1970 end in 2262. */
#define FIRST_YEAR 1970
#define LAST_YEAR 2261

static bool take_char(const char **text, const char *choices)
{
	bool is_there = **text && strchr(choices, **text);

	*text += is_there;
	return is_there;
}

static bool take_number(const char **text, int digits, int most, int *ret)
{
	for (*ret = 0; digits-- > 0; (*text)++) {
		if (!isdigit((unsigned char)**text))
			return false;
		*ret = *ret * 10 + (**text - '0');
	}
	return *ret <= most;
}

static bool take_date(const char **text, struct tm *parts)
{
	if (!take_number(text, 4, LAST_YEAR, &parts->tm_year) || parts->tm_year < FIRST_YEAR ||
	    !take_char(text, "-") || !take_number(text, 2, 12, &parts->tm_mon) ||
	    !take_char(text, "-") || !take_number(text, 2, 31, &parts->tm_mday))
		return false;
	parts->tm_year -= 1900;
	parts->tm_mon--;

	struct tm normalized = *parts;

	timegm(&normalized);
	return normalized.tm_mon == parts->tm_mon && normalized.tm_mday == parts->tm_mday;
}

static bool take_time_of_day(const char **text, struct tm *parts, int64_t *ret_fraction_ns)
{
	if (!take_number(text, 2, 23, &parts->tm_hour) || !take_char(text, ":") ||
	    !take_number(text, 2, 59, &parts->tm_min))
		return false;
	if (!take_char(text, ":"))
		return true;
	if (!take_number(text, 2, 60, &parts->tm_sec))
		return false;
	if (!take_char(text, ".,"))
		return true;

	const char *digits = *text;

	for (int64_t unit = NS_PER_S / 10; isdigit((unsigned char)**text); (*text)++, unit /= 10)
		*ret_fraction_ns += (**text - '0') * unit;
	return *text > digits;
}

static bool take_zone(const char **text, int *ret_offset_s)
{
	int sign = **text == '-' ? -1 : 1, hours, minutes = 0;

	if (take_char(text, "Zz"))
		return true;
	if (!take_char(text, "+-") || !take_number(text, 2, 23, &hours))
		return false;
	if ((take_char(text, ":") || **text) && !take_number(text, 2, 59, &minutes))
		return false;
	*ret_offset_s = sign * (hours * 3600 + minutes * 60);
	return true;
}

int parse_time(const char *text, int64_t now_ns, int64_t *ret_ns)
{
	struct tm parts = {.tm_isdst = -1};
	int64_t fraction_ns = 0, ago_ns = 0;
	int offset_s = 0;

	if (strcasecmp(text, "now") == 0 || (*text == '-' && !parse_duration(text + 1, &ago_ns))) {
		*ret_ns = now_ns - ago_ns;
		return 0;
	}
	if (!take_date(&text, &parts) ||
	    (*text && !(take_char(&text, "Tt ") && take_time_of_day(&text, &parts, &fraction_ns))))
		return -EINVAL;

	bool has_zone = *text;

	if (has_zone && (!take_zone(&text, &offset_s) || *text))
		return -EINVAL;
	*ret_ns = (has_zone ? timegm(&parts) - offset_s : mktime(&parts)) * NS_PER_S + fraction_ns;
	return 0;
}
