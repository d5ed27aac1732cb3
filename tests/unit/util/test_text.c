#include "support/check.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

static void assert_escapes_to(const char *bytes, const char *expected)
{
	_cleanup_(buffer_deinit) struct buffer once = {0}, twice = {0};

	text_append_escaped(&once, bytes, strlen(bytes));
	assert_string_equal(buffer_string(&once), expected);
	assert_int_equal(text_is_plain(bytes, strlen(bytes)), strcmp(bytes, expected) == 0);
	text_append_escaped(&twice, once.data, once.size);
	assert_string_equal(buffer_string(&twice), expected);
}

static void valid_text_is_kept(void **state)
{
	assert_escapes_to("", "");
	assert_escapes_to("a=\\b, caf\xc3\xa9 \xf0\x9f\x98\x80",
			  "a=\\b, caf\xc3\xa9 \xf0\x9f\x98\x80");
}

static void what_a_terminal_would_obey_is_escaped(void **state)
{
	assert_escapes_to("\x1b[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f");
	assert_escapes_to("\xc2\x9b", "\\xc2\\x9b");
	assert_escapes_to((char[]){0xe2, 0x80, 0xae, 0}, "\\xe2\\x80\\xae");
}

static void invalid_utf8_is_escaped_byte_by_byte(void **state)
{
	assert_escapes_to("\xff=", "\\xff=");
	assert_escapes_to("\xc0\x80", "\\xc0\\x80");
	assert_escapes_to("\xe2\x82", "\\xe2\\x82");
	assert_escapes_to("\xed\xa0\xbd!", "\\xed\\xa0\\xbd!");
}

static void the_jvms_surrogate_pairs_become_their_character(void **state)
{
	assert_escapes_to("\xed\xa0\xbd\xed\xb8\x80", "\xf0\x9f\x98\x80");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(valid_text_is_kept),
		cmocka_unit_test(what_a_terminal_would_obey_is_escaped),
		cmocka_unit_test(invalid_utf8_is_escaped_byte_by_byte),
		cmocka_unit_test(the_jvms_surrogate_pairs_become_their_character),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
