/* Pages that are not resident are read without becoming so. */
#include "support/folder.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "host/memory.h"
#include "util/cleanup.h"

#define PAGE 4096L
#define ADVICE_GUARD_INSTALL 102

static struct memory own_memory(int (*opener)(const struct process *, struct memory *))
{
	_cleanup_(process_deinit) struct process self = PROCESS_NONE;
	struct memory memory = MEMORY_NONE;

	assert_int_equal(process_open(getpid(), &self) ?: opener(&self, &memory), 0);
	return memory;
}

static char *map_anonymous(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void an_untouched_page_is_zeros_and_stays_absent(void **state)
{
	_cleanup_(memory_deinit) struct memory memory = own_memory(memory_open_without_files);
	char *pages = map_anonymous(3 * PAGE), copy[3 * PAGE];
	unsigned char resident = 1;

	madvise(pages, 3 * PAGE, MADV_NOHUGEPAGE);
	pages[PAGE - 1] = pages[2 * PAGE] = 'x';
	memset(copy, '?', sizeof(copy));
	assert_int_equal(memory_read(&memory, (uintptr_t)pages, copy, sizeof(copy)), 0);
	assert_int_equal(mincore(pages + PAGE, PAGE, &resident), 0);
	assert_int_equal(resident, 0);
	assert_memory_equal(copy, pages, sizeof(copy));
	munmap(pages, 3 * PAGE);
}

static void an_absent_page_of_a_file_is_read_from_it_if_allowed(void **state)
{
	_cleanup_(memory_deinit) struct memory memory = own_memory(memory_open);
	_cleanup_(memory_deinit) struct memory limited = own_memory(memory_open_without_files);
	_cleanup_close_ int fd = open("file", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	char copy[8];

	assert_int_equal(pwrite(fd, "abcdef", 6, 2 * PAGE - 3), 6);

	char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, PAGE);
	uintptr_t text = (uintptr_t)pages + PAGE - 3;

	pages[PAGE - 3] = 'A';
	assert_int_equal(memory_read(&memory, text, copy, sizeof(copy)), 0);
	assert_memory_equal(copy, "Abcdef\0", sizeof(copy));
	assert_int_equal(memory_read(&memory, (uintptr_t)pages + 2 * PAGE, copy, 1), -EFAULT);
	assert_int_equal(memory_read(&limited, text, copy, 3), 0);
	assert_int_equal(memory_read(&limited, text, copy, 4), -ENODATA);
	munmap(pages, 3 * PAGE);
}

/* Without swap space, a guard page is the one other thing that pagemap shows as swapped. */
static void a_swapped_page_is_an_error_and_is_counted(void **state)
{
	char *pages = map_anonymous(2 * PAGE), copy[2];
	uintptr_t last = (uintptr_t)pages + PAGE - 1;

	pages[0] = 'x';
	if (madvise(pages + PAGE, PAGE, ADVICE_GUARD_INSTALL) < 0)
		skip();

	_cleanup_(memory_deinit) struct memory memory = own_memory(memory_open);
	_cleanup_(buffer_deinit) struct buffer text = {0};

	assert_int_equal(memory_read_string(&memory, last, 100, &text), 0);
	assert_int_equal(memory_swapped_reads(&memory), 0);
	assert_int_equal(memory_read(&memory, last, copy, sizeof(copy)), -ENODATA);
	assert_int_equal(memory_swapped_reads(&memory), 1);
	munmap(pages, 2 * PAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_untouched_page_is_zeros_and_stays_absent),
		folder_test(an_absent_page_of_a_file_is_read_from_it_if_allowed),
		cmocka_unit_test(a_swapped_page_is_an_error_and_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
