#include "support/folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/mman.h>

#include "jfr/read/reader.h"
#include "output/json.h"
#include "output/stream.h"
#include "util/cleanup.h"
#include "util/file.h"

static struct buffer result;

int folder_setup(void **state)
{
	char *path;

	if (asprintf(&path, "%s/jvmsnoop-test-XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0)
		return -1;
	*state = path;
	return mkdtemp(path) ? chdir(path) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

int folder_teardown(void **state)
{
	_cleanup_free_ char *path = *state;

	buffer_deinit(&result);
	return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *folder_list(void)
{
	_cleanup_free_ struct dirent **entries = NULL;
	int count = scandir(".", &entries, NULL, alphasort);

	result.size = 0;
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
			buffer_printf(&result, "%s%s", result.size ? " " : "", name);
		free(entries[i]);
	}
	return buffer_string(&result);
}

const char *folder_read(const char *path)
{
	result.size = 0;
	assert_ok(file_read_at(AT_FDCWD, path, SIZE_MAX / 2, &result));
	return result.data;
}

const char *folder_read_jfr(const char *path, uint64_t *ret_chunks)
{
	_cleanup_close_ int fd = open(path, O_RDONLY), lines_fd = memfd_create("lines", 0);
	struct stream_options options = {lines_fd, "memory", json_append_event, true};
	_cleanup_(chain_deinit) struct chain chain = {0};
	struct jfr_tally tally = {0};
	char link[32];

	assert_true(fd >= 0);
	assert_ok(stream_stage_add(&chain, &options));
	assert_ok(jfr_read(fd, path, 1, &chain, &tally));
	assert_ok(chain_flush(&chain));
	assert_int_equal(tally.faults, 0);
	if (ret_chunks)
		*ret_chunks = tally.chunks;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", lines_fd);
	return folder_read(link);
}

void folder_write(const char *path, const char *text)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	assert_ok(file_write_all(fd, text, strlen(text)));
}
