#include "support/folder.h"

#include <fcntl.h>
#include <lzma.h>
#include <sys/stat.h>
#include <zlib.h>

#include "binary/debug_file.h"
#include "support/elf_builder.h"
#include "util/file.h"

struct link {
	char name[12];
	uint32_t crc;
};

/* Whether a library with this one section, at /jdk/libjvm.so in the test's folder, gets symbols. */
static bool adopts(struct built_section section)
{
	_cleanup_close_ int fd = elf_build((struct built_section[]){section, {0}});
	_cleanup_close_ int root_fd = open(".", O_PATH | O_CLOEXEC);
	_cleanup_(elf_file_freep) struct elf_file *file = NULL;

	assert_int_equal(elf_file_open(fd, &(struct reason){0}, &file), 0);

	bool adopted = debug_file_adopt(file, "/jdk/libjvm.so", root_fd);

	assert_int_equal(elf_file_symbol(file, "local", &(struct elf_symbol){0}) == 0, adopted);
	return adopted;
}

static bool adopts_by_link(struct link link)
{
	return adopts((struct built_section){".gnu_debuglink", SHT_PROGBITS, &link, sizeof(link)});
}

static struct buffer write_debug_file(const char *path)
{
	struct buffer content = {0};

	elf_build_with_symbol(path, SHT_SYMTAB, "local");
	assert_int_equal(file_read_at(AT_FDCWD, path, 1 << 20, &content), 0);
	return content;
}

static void a_debuglink_is_a_plain_name_inside_the_root(void **state)
{
	_cleanup_(buffer_deinit) struct buffer content = write_debug_file("symbols");
	_cleanup_free_ char *outside = realpath("symbols", NULL);
	uint32_t crc = crc32(0, (uint8_t *)content.data, content.size);

	assert_int_equal(mkdir("jdk", 0700) ?: symlink("/symbols", "jdk/in.debug"), 0);
	assert_int_equal(symlink(outside, "jdk/out.debug"), 0);
	assert_true(adopts_by_link((struct link){"in.debug", crc}));
	assert_false(adopts_by_link((struct link){"in.debug", crc + 1}));
	assert_false(adopts_by_link((struct link){"out.debug", crc}));
	assert_false(adopts_by_link((struct link){"../symbols", crc}));
	assert_false(adopts_by_link((struct link){"without..end", UINT32_MAX}));
	assert_int_equal(unlink("jdk/in.debug") ?: unlink("jdk/out.debug") ?: rmdir("jdk"), 0);
}

static bool adopts_packed(size_t padded_size, size_t bytes_lost)
{
	_cleanup_(buffer_deinit) struct buffer content = write_debug_file("symbols");
	size_t plain_size = MAX(content.size, padded_size), size = 0;
	_cleanup_free_ uint8_t *plain = calloc(1, plain_size + 1);
	static uint8_t packed[ELF_SLOT_SIZE];

	memcpy(plain, content.data, content.size);
	assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, plain, plain_size,
						 packed, &size, sizeof(packed)),
			 LZMA_OK);
	return adopts(
		(struct built_section){".gnu_debugdata", SHT_PROGBITS, packed, size - bytes_lost});
}

static void mini_debug_info_must_be_whole_and_within_the_limit(void **state)
{
	assert_true(adopts_packed(0, 0));
	assert_false(adopts_packed(0, 20));
	assert_false(adopts_packed(MINI_DEBUG_INFO_LIMIT + 1, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_debuglink_is_a_plain_name_inside_the_root),
		folder_test(mini_debug_info_must_be_whole_and_within_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
