#include "support/check.h"

#include <stdlib.h>

#include "util/clock.h"
#include "util/format.h"
#include "util/unknown.h"

static void spans_and_sizes_have_three_digits(void **state)
{
	assert_string_equal(format_span(999).text, "999ns");
	assert_string_equal(format_span(999600).text, "1.00ms");
	assert_string_equal(format_span(-12345678).text, "-12.3ms");
	assert_string_equal(format_span(185 * NS_PER_S).text, "3m05s");
	assert_string_equal(format_span(7800 * NS_PER_S).text, "2h10m");
	assert_string_equal(format_span(UNKNOWN).text, "?");
	assert_string_equal(format_bytes(1536).text, "1.50KiB");
	assert_string_equal(format_bytes(INT64_MAX).text, "8.00EiB");
}

static void times_are_local(void **state)
{
	setenv("TZ", "EET-2", 1);
	tzset();
	assert_string_equal(format_time(-1).text, "1970-01-01 01:59:59.999");
	assert_string_equal(format_time_of_day(1500 * NS_PER_MS).text, "02:00:01.500");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_and_sizes_have_three_digits),
		cmocka_unit_test(times_are_local),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
