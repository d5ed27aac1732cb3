#include "support/check.h"
#include "tracer/records/text.h"
#include "util/cleanup.h"

/* The tags, as BPF writes them before each text. */
#define WHOLE "\001"
#define CUT "\002"
#define NONE "\003"
#define UNREADABLE "\004"
#define END "\005"
#define BROKEN_OFF "\006"
#define NUL "\000"
#define TEXTS(literal) cursor_over(literal, sizeof(literal) - 1)

static void no_text_and_an_unreadable_one_look_different(void **state)
{
	struct cursor texts = TEXTS(WHOLE "a" NUL CUT "b" NUL NONE NUL UNREADABLE NUL);
	struct record_text storage;

	assert_string_equal(record_text_string(&texts, &storage), "a");
	assert_string_equal(record_text_string(&texts, &storage), "b...[cut]");
	assert_null(record_text_string(&texts, &storage));
	assert_string_equal(record_text_string(&texts, &storage), "[unreadable]");
	assert_null(record_text_string(&texts, &storage));
}

static void a_list_that_was_broken_off_says_so(void **state)
{
	struct cursor texts =
		TEXTS(WHOLE "-a" NUL WHOLE "-b" NUL END NUL END NUL WHOLE "-c" NUL BROKEN_OFF NUL);
	_cleanup_(buffer_deinit) struct buffer whole = {0}, empty = {0}, broken = {0};

	assert_string_equal(record_text_list(&texts, &whole), "-a -b");
	assert_null(record_text_list(&texts, &empty));
	assert_string_equal(record_text_list(&texts, &broken), "-c ...[cut]");
}

static void a_path_is_whole_only_if_the_walk_reached_the_root(void **state)
{
	struct cursor texts = TEXTS(WHOLE "x.so" NUL WHOLE "lib" NUL END NUL WHOLE
					  "y.so" NUL BROKEN_OFF NUL WHOLE "unterminated");
	struct walked_path walked;

	record_text_path(&texts, &walked);
	assert_string_equal(walked.path, "/lib/x.so");
	assert_true(walked.is_whole);
	record_text_path(&texts, &walked);
	assert_string_equal(walked.path, "/y.so");
	assert_false(walked.is_whole);
	record_text_path(&texts, &walked);
	assert_string_equal(walked.path, "");
	assert_false(walked.is_whole);
}

static void a_path_that_is_too_long_keeps_its_end(void **state)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	struct walked_path walked;

	for (int i = 0; i < 40; i++)
		buffer_printf(&bytes, WHOLE "%0200d%c", i, '\0');
	buffer_append(&bytes, END, 2);

	struct cursor texts = cursor_over(bytes.data, bytes.size);

	record_text_path(&texts, &walked);
	assert_false(walked.is_whole);
	assert_int_equal(strlen(walked.path), 20 * 201);
	assert_true(text_ends_with(walked.path, "000"));
	assert_int_equal(cursor_left(&texts), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_text_and_an_unreadable_one_look_different),
		cmocka_unit_test(a_list_that_was_broken_off_says_so),
		cmocka_unit_test(a_path_is_whole_only_if_the_walk_reached_the_root),
		cmocka_unit_test(a_path_that_is_too_long_keeps_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
