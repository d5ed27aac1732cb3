#include "support/check.h"

#include "collector/listen_address.h"
#include "util/array.h"
#include "util/cleanup.h"

static void only_a_given_address_is_beyond_loopback(void **state)
{
	static const char *const cases[][2] = {
		{"9743", "127.0.0.1:9743"},
		{":9743", "127.0.0.1:9743"},
		{"localhost:80", "127.0.0.1:80"},
		{"0.0.0.0:65535", "0.0.0.0:65535"},
		{"192.0.2.7:1", "192.0.2.7:1"},
		{"[::]:9743", "[::]:9743"},
		{"[2001:db8::1]:0", "[2001:db8::1]:0"},
	};
	union listen_address address;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(listen_address_parse(cases[i][0], &address));
		assert_string_equal(listen_address_format(&address).text, cases[i][1]);
	}
}

static void anything_else_is_refused(void **state)
{
	static const char *const cases[] = {
		"",
		":",
		"65536",
		"-1",
		"127.0.0.1",
		"127.0.0.1:",
		"::1:80",
		"[::1]",
		"[]:80",
		"[:80",
		"[127.0.0.1]:80",
		"host.invalid:80",
		"0:80",
		"http://127.0.0.1:80",
		"[0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000]:80",
	};
	union listen_address address;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (listen_address_parse(cases[i], &address) != -EINVAL)
			fail_msg("'%s' was taken", cases[i]);
}

static void a_chosen_port_is_told_and_cannot_be_taken_twice(void **state)
{
	union listen_address address;

	assert_ok(listen_address_parse("0", &address));

	_cleanup_close_ int fd = listen_address_open(&address);

	assert_true(fd >= 0);
	assert_int_not_equal(address.v4.sin_port, 0);
	assert_int_equal(listen_address_open(&address), -EADDRINUSE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_given_address_is_beyond_loopback),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(a_chosen_port_is_told_and_cannot_be_taken_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
