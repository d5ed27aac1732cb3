#include <errno.h>

#include "support/check.h"
#include "util/clock.h"
#include "util/parse.h"

static int64_t parsed(int (*parse)(const char *, int64_t *), const char *text)
{
	int64_t number = 0;

	return parse(text, &number) ?: number;
}

static void a_duration_needs_its_unit(void **state)
{
	assert_int_equal(parsed(parse_duration, "500ms"), 500 * NS_PER_MS);
	assert_int_equal(parsed(parse_duration, "1.5m"), 90 * NS_PER_S);
	assert_int_equal(parsed(parse_duration, "7d"), 7 * 86400 * NS_PER_S);
	assert_int_equal(parsed(parse_duration, "90"), -EINVAL);
	assert_int_equal(parsed(parse_duration, "-1s"), -EINVAL);
	assert_int_equal(parsed(parse_duration, "1e3s"), -EINVAL);
	assert_int_equal(parsed(parse_duration, "999999999d"), -ERANGE);
}

static void sizes_are_powers_of_1024(void **state)
{
	assert_int_equal(parsed(parse_size, "4096"), 4096);
	assert_int_equal(parsed(parse_size, "64m"), 64 << 20);
	assert_int_equal(parsed(parse_size, "0.5G"), 512 << 20);
	assert_int_equal(parsed(parse_size, "M"), -EINVAL);
	assert_int_equal(parsed(parse_size, "1X"), -EINVAL);
}

static void a_plain_number_is_only_digits_and_within_its_limit(void **state)
{
	uint64_t number = 0;

	assert_ok(parse_unsigned("010", 10, &number));
	assert_int_equal(number, 10);
	assert_int_equal(parse_unsigned("11", 10, &number), -ERANGE);
	assert_int_equal(parse_unsigned("99999999999999999999", UINT64_MAX, &number), -ERANGE);
	assert_int_equal(parse_unsigned("+1", 10, &number), -EINVAL);
	assert_int_equal(parse_unsigned("", 10, &number), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_duration_needs_its_unit),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(a_plain_number_is_only_digits_and_within_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
