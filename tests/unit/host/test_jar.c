#include "support/folder.h"

#include <fcntl.h>
#include <zip.h>

#include "host/jar.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#define NAME "META-INF/MANIFEST.MF"
#define _cleanup_manifest_ _cleanup_(manifest_deinit)

/* After `others` entries comes `name`, with `text` and then so many MiB of one letter. */
static int build_jar(int others, const char *name, const char *text, int padding)
{
	static char letters[1 << 20];
	zipFile zip = zipOpen64("test.jar", APPEND_STATUS_CREATE);

	memset(letters, 'x', sizeof(letters));
	for (int i = 0; i < others; i++)
		zipOpenNewFileInZip(zip, NAME ".not", NULL, NULL, 0, NULL, 0, NULL, 0, 0);
	zipOpenNewFileInZip(zip, name, NULL, NULL, 0, NULL, 0, NULL, Z_DEFLATED, 1);
	zipWriteInFileInZip(zip, text, strlen(text));
	while (padding-- > 0)
		zipWriteInFileInZip(zip, letters, sizeof(letters));
	assert_int_equal(zipClose(zip, NULL), ZIP_OK);
	return open("test.jar", O_RDWR | O_CLOEXEC);
}

static void assert_read(int descriptor, int error, const char *agent_class)
{
	_cleanup_manifest_ struct manifest manifest = {0};
	_cleanup_close_ int fd = descriptor;

	assert_int_equal(jar_read_manifest(fd, &manifest), error);
	assert_true(text_equals(manifest.agent_class, agent_class));
}

static void the_main_section_is_read_as_the_jvm_reads_it(void **state)
{
	static const struct {
		const char *text, *premain_class;
	} cases[] = {
		{"Premain-Class: a.B\n", "a.B"},
		{"Premain-Class: a.B", "a.B"},
		{"X: y\r\npremain-class:  a.B \r\n", "a.B"},
		{"Premain-\r Class: a\r\n .\n B\nX: y\n", "a.B"},
		{"Premain-Class: first\nPremain-Class: second\n", "first"},
		{"X: y\r\n\r\nName: z\r\nPremain-Class: a.B\r\n", NULL},
		{"X: y\n Premain-Class: a.B\n", NULL},
		{"Not-Premain-Class: a.B\n", NULL},
		{"", NULL},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_manifest_ struct manifest manifest = {0};

		assert_int_equal(manifest_parse(cases[i].text, strlen(cases[i].text), &manifest),
				 0);
		if (!text_equals(manifest.premain_class, cases[i].premain_class))
			fail_msg("case %zu gave %s", i, manifest.premain_class ?: "nothing");
	}
}

static void a_long_value_is_cut(void **state)
{
	_cleanup_manifest_ struct manifest manifest = {0};
	char text[4096];
	int size = snprintf(text, sizeof(text), "Implementation-Title: %03000d\n", 1);

	assert_int_equal(manifest_parse(text, size, &manifest), 0);
	assert_string_equal(manifest.title + MANIFEST_VALUE_LIMIT, TEXT_CUT_MARK);
}

static void the_manifest_is_found_anywhere_and_in_any_case(void **state)
{
	assert_read(build_jar(1000, "meta-inf/manifest.mf", "Agent-Class: A\n", 0), 0, "A");
	assert_read(build_jar(1, "other", "Agent-Class: A\n", 0), -ENOENT, NULL);
}

static void only_the_main_section_must_fit_the_limit(void **state)
{
	assert_read(build_jar(0, NAME, "Agent-Class: A\n\nName: ", 8), 0, "A");
	assert_read(build_jar(0, NAME, "Agent-Class: A\nX: ", 8), -EFBIG, NULL);
	assert_read(build_jar(JAR_ENTRY_LIMIT, NAME, "Agent-Class: A\n", 0), -EFBIG, NULL);
}

static void a_damaged_jar_is_refused(void **state)
{
	int fd = build_jar(0, NAME, "Agent-Class: A\n", 0);

	/* The data follows a header of 30 bytes and the name. */
	assert_int_equal(pwrite(fd, "?", 1, 30 + strlen(NAME) + 4), 1);
	assert_read(dup(fd), -EBADMSG, NULL);
	assert_int_equal(ftruncate(fd, 40), 0);
	assert_read(dup(fd), -EBADMSG, NULL);
	assert_int_equal(ftruncate(fd, 1LL << 36), 0);
	assert_read(fd, -EBADMSG, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_main_section_is_read_as_the_jvm_reads_it),
		cmocka_unit_test(a_long_value_is_cut),
		folder_test(the_manifest_is_found_anywhere_and_in_any_case),
		folder_test(only_the_main_section_must_fit_the_limit),
		folder_test(a_damaged_jar_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
