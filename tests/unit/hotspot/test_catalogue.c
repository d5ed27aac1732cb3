/* The files here are no HotSpot, which is remembered like any other result. */
#include "support/folder.h"

#include <fcntl.h>

#include "hotspot/catalogue.h"

static struct catalogue_entry *get(struct catalogue *catalogue, const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct catalogue_entry *entry =
		catalogue_get(catalogue, &(struct analysis_request){fd, path}, NULL);

	assert_non_null(entry);
	assert_int_equal(entry->error, -ENOEXEC);
	return entry;
}

static void a_file_has_one_entry_under_any_name_until_it_changes(void **state)
{
	_cleanup_(catalogue_deinit) struct catalogue catalogue = {0};

	folder_write("a", "text");
	folder_write("b", "text");
	assert_int_equal(link("a", "link"), 0);

	struct catalogue_entry *first = get(&catalogue, "a");

	assert_ptr_equal(get(&catalogue, "link"), first);
	assert_ptr_not_equal(get(&catalogue, "b"), first);
	assert_int_equal(truncate("a", 1), 0);
	assert_ptr_not_equal(get(&catalogue, "a"), first);
}

static void an_entry_holds_its_file_open_until_its_last_user_is_done(void **state)
{
	_cleanup_(catalogue_deinit) struct catalogue catalogue = {0};

	folder_write("a", "text");

	struct catalogue_entry *entry = get(&catalogue, "a");
	int fd = entry->fd;

	catalogue_put(&catalogue, get(&catalogue, "a"));
	assert_int_equal(file_identity_of(fd).size, strlen("text"));
	catalogue_put(&catalogue, entry);
	assert_int_equal(fcntl(fd, F_GETFD), -1);
	assert_null(catalogue.entries);
}

static void a_forgotten_entry_is_not_handed_out_again(void **state)
{
	_cleanup_(catalogue_deinit) struct catalogue catalogue = {0};

	folder_write("a", "text");

	struct catalogue_entry *entry = get(&catalogue, "a");

	catalogue_forget(entry);
	assert_ptr_not_equal(get(&catalogue, "a"), entry);
}

static void a_catalogue_that_only_reads_holds_no_file_open(void **state)
{
	_cleanup_(catalogue_deinit) struct catalogue catalogue = {.only_reads = true};

	folder_write("a", "text");
	assert_int_equal(get(&catalogue, "a")->fd, -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_file_has_one_entry_under_any_name_until_it_changes),
		folder_test(an_entry_holds_its_file_open_until_its_last_user_is_done),
		folder_test(a_forgotten_entry_is_not_handed_out_again),
		folder_test(a_catalogue_that_only_reads_holds_no_file_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
