#include "store/retention.h"

#include <stdio.h>

#include "support/check.h"
#include "util/cleanup.h"
#include "util/text.h"

#define CHUNK_SIZE (1 << 20)
#define NOW_NS 1000

/*
 * A letter is a chunk of that JVM, oldest first; a capital is a growing one. The result has a dash
 * for each that goes.
 */
static const char *survivors(const char *chunks, int64_t max_chunks, int64_t max_age_ns)
{
	_cleanup_array_ struct chunk_list list = {0};
	const struct store_limits limits = {max_chunks * CHUNK_SIZE, max_age_ns};
	struct retention_result result;
	static char text[64];
	bool expired[64] = {0};

	snprintf(text, sizeof(text), "%s", chunks);
	for (int i = 0; chunks[i]; i++)
		assert_ok(array_push(&list, ((struct chunk_ref){{chunks[i] | 0x20},
								.number = i,
								.is_growing = chunks[i] < 'a',
								.disk_size = CHUNK_SIZE,
								.modified_ns = i})));
	chunk_list_sort(&list);
	assert_ok(retention_choose(&list, &limits, NOW_NS, expired, &result));
	for (size_t i = 0; i < list.count; i++)
		if (expired[i])
			text[list.items[i].number] = '-';
	return text;
}

static void test_nothing_goes_within_the_limits(void **state)
{
	assert_string_equal(survivors("aabbB", 6, 2 * NOW_NS), "aabbB");
}

static void test_a_noisy_jvm_loses_its_own_chunks(void **state)
{
	assert_string_equal(survivors("abcnnnnnnnnnnN", 12, 2 * NOW_NS), "abc----nnnnnnN");
}

static void test_among_small_jvms_the_oldest_chunks_go(void **state)
{
	assert_string_equal(survivors("abcdefghijklmnopqrstz", 20, 2 * NOW_NS),
			    "----efghijklmnopqrstz");
}

static void test_growing_chunks_stay_whatever_their_age_and_size(void **state)
{
	assert_string_equal(survivors("AbbBc", 100, NOW_NS - 1), "A-bBc");
	assert_string_equal(survivors("AbBC", 1, 2 * NOW_NS), "A-BC");
}

static void test_only_our_own_names_are_chunks(void **state)
{
	const struct chunk_ref ref = {"0123456789abcdef", 3, 1798181443877086183, .is_last = true};
	const char *path =
		"0123456789abcdef/0123456789abcdef-00000003-20261225T065043.877086183Z-last.jfr";
	struct chunk_ref parsed;

	assert_string_equal(chunk_ref_path(&ref).text, path);
	assert_ok(chunk_ref_parse(path, &parsed));
	assert_true(parsed.is_last && parsed.number == 3 && parsed.start_ns == ref.start_ns);
	for (size_t size = 0; size < strlen(path); size++) {
		_cleanup_free_ char *cut = strndup(path, size);

		assert_int_equal(chunk_ref_parse(cut, &parsed), -EINVAL);
	}
	assert_int_equal(chunk_ref_parse("0123456789abcdef/my-own-export-of-this-jvm.jfr", &parsed),
			 -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_nothing_goes_within_the_limits),
		cmocka_unit_test(test_a_noisy_jvm_loses_its_own_chunks),
		cmocka_unit_test(test_among_small_jvms_the_oldest_chunks_go),
		cmocka_unit_test(test_growing_chunks_stay_whatever_their_age_and_size),
		cmocka_unit_test(test_only_our_own_names_are_chunks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
