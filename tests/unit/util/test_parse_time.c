#include "util/parse_time.h"

#include <errno.h>

#include "support/check.h"
#include "util/array.h"
#include "util/clock.h"

/* 2026-12-25T04:00:00Z */
#define FOUR_NS (1798171200 * NS_PER_S)

static void test_spellings_of_a_time(void **state)
{
	static const struct {
		const char *text;
		int64_t after_four_ns;
	} cases[] = {
		{"2026-12-25T04:00:00Z", 0},
		{"2026-12-25t04:00:00.25z", NS_PER_S / 4},
		{"2026-12-25T09:30:00+05:30", 0},
		{"2026-12-24 23:00-0500", 0},
		{"2026-12-25 05:00", 0},
		{"2026-12-25", -5 * 3600 * NS_PER_S},
		{"now", 0},
		{"-2h", -7200 * NS_PER_S},
	};
	int64_t time_ns;

	assert_ok(setenv("TZ", "CET-1", 1));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(parse_time(cases[i].text, FOUR_NS, &time_ns));
		assert_int_equal(time_ns - FOUR_NS, cases[i].after_four_ns);
	}
}

static void test_what_is_no_time_is_refused(void **state)
{
	static const char *const texts[] = {
		"",
		"2h",
		"04:00",
		"2026-02-30",
		"2026-00-10",
		"12/25/2026",
		"9999-01-01",
		"2026-12-25T25:00",
		"2026-12-25 04:00 PM",
	};
	int64_t time_ns;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_int_equal(parse_time(texts[i], FOUR_NS, &time_ns), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_spellings_of_a_time),
		cmocka_unit_test(test_what_is_no_time_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
