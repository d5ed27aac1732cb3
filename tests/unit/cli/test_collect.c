#include "cli/collect.h"

#include <fcntl.h>

#include "support/folder.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"

#define CLEAN \
	"[collect]\nmax-size = 2G\nmax-age = 14d\nredact = all\ntransforms = yes\nrepository = /a b\n"

static const struct command command = {"collect", .help = ""};

static int parse(struct collector_settings *options, const char *text, size_t size, char *flag)
{
	_cleanup_close_ int fd = open("conf", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	char *argv[] = {"collect", "--config=conf", flag, NULL};

	assert_ok(file_write_all(fd, text, size));
	return collect_options_parse(options, &command, flag ? 3 : 2, argv);
}

static void assert_means_clean(const char *text, size_t size)
{
	_cleanup_(collector_settings_deinit) struct collector_settings options = {0};

	assert_ok(parse(&options, text, size, NULL));
	assert_int_equal(options.limits.max_size, 2LL << 30);
	assert_int_equal(options.limits.max_age_ns, 14 * 86400 * NS_PER_S);
	assert_int_equal(options.redact, REDACT_ALL);
	assert_true(options.tracing.transforms);
	assert_string_equal(options.repository, "/a b");
}

static void test_a_file_means_the_same_however_it_was_saved(void **state)
{
	static const char *const texts[] = {
		CLEAN,
		"\xef\xbb\xbf[Collect]\r\nMAX-SIZE=2g\r\nMax_Age = 14D\r\nRedact = All\r\n"
		"Transforms = TRUE\r\nrepository = /a b",
		"  max size\t: 2 GiB  ; plenty\r\r\t--max-age = '14 d'\r# redact = none\r"
		"  redact\xc2\xa0= all # of it\r transforms = 1\r repository = \"/a b\"  \r",
		CLEAN "from-a-later-version = 1\n",
	};
	char utf16[2 * sizeof(CLEAN)] = "\xff\xfe";

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_means_clean(texts[i], strlen(texts[i]));
	for (size_t i = 0; i < strlen(CLEAN); i++)
		utf16[2 + 2 * i] = CLEAN[i];
	assert_means_clean(utf16, sizeof(utf16));
}

static void test_a_flag_wins(void **state)
{
	_cleanup_(collector_settings_deinit) struct collector_settings options = {0};

	assert_ok(parse(&options, CLEAN, strlen(CLEAN), "--max-size=3M"));
	assert_int_equal(options.limits.max_size, 3 << 20);
	assert_int_equal(options.redact, REDACT_ALL);
}

static void test_what_could_be_misread_is_refused(void **state)
{
	static const char *const texts[] = {
		"max-size = 1,5G",	"max-size = 1 000M",
		"max-age = 7",		"max-age =",
		"transforms = maybe",	"redact = all\nredact = none",
		"exclude-cgroups = /x", "[other]\nredact = all",
		"redact all",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		_cleanup_(collector_settings_deinit) struct collector_settings options = {0};

		if (parse(&options, texts[i], strlen(texts[i]), NULL) != EXIT_USAGE)
			fail_msg("'%s' was not refused", texts[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(test_a_file_means_the_same_however_it_was_saved),
		folder_test(test_a_flag_wins),
		folder_test(test_what_could_be_misread_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
