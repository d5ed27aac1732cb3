#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "output/json.h"
#include "util/cleanup.h"

static void append_expected(struct buffer *expected, unsigned char byte)
{
	if (byte == '"' || byte == '\\')
		buffer_printf(expected, "\\%c", byte);
	else if (byte < ' ' || byte >= 0x7f)
		buffer_printf(expected, "\\u%04x", byte > 0x7f ? 0xfffd : byte);
	else
		buffer_append_char(expected, (char)byte);
}

static void check(size_t size, size_t place, unsigned char byte)
{
	_cleanup_(buffer_deinit) struct buffer expected = {0}, actual = {0};
	/* Of the exact size, so that the sanitizer sees a read past the end. */
	_cleanup_free_ char *text = malloc(size);

	buffer_append_char(&expected, '"');
	for (size_t i = 0; i < size; i++) {
		text[i] = (char)(i == place ? byte : 'A' + i);
		append_expected(&expected, text[i]);
	}
	buffer_append_char(&expected, '"');
	json_append_string(&actual, text, size);
	assert_string_equal(buffer_string(&actual), buffer_string(&expected));
}

/* Strings are copied in words, in a different way for each range of sizes. */
static void each_byte_is_found_at_each_place(void **state)
{
	for (size_t size = 1; size <= 25; size++)
		for (size_t place = 0; place < size; place++)
			for (int byte = 0; byte <= UINT8_MAX; byte++)
				check(size, place, byte);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_byte_is_found_at_each_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
