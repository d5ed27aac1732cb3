#include "collector/line_queue.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "support/folder.h"
#include "util/cleanup.h"

static struct rlimit usual_limit;

/* Only once a write has failed does this disk get room again. */
static void describe_loss(struct buffer *out, int64_t count, int64_t since_ns)
{
	setrlimit(RLIMIT_FSIZE, &usual_limit);
	buffer_printf(out, "%" PRId64 " lost\n", count);
}

static void put(struct line_queue *line_queue, const char *text)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};

	buffer_append_string(&line, text);
	line_queue_put(line_queue, &line);
	line_queue_push(line_queue);
}

static void a_line_that_was_cut_does_not_spoil_the_next(void **state)
{
	const struct line_queue_options options = {"the file", 4096, describe_loss};
	_cleanup_close_ int fd = open("lines", O_WRONLY | O_CREAT | O_APPEND, 0600);
	struct line_queue *line_queue;

	assert_ok(line_queue_new(&options, fd, &line_queue));
	assert_ok(getrlimit(RLIMIT_FSIZE, &usual_limit));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){3, usual_limit.rlim_max}));
	put(line_queue, "first\n");
	while (lseek(fd, 0, SEEK_END) < 3)
		usleep(1000);
	put(line_queue, "second\n");
	line_queue_free(line_queue);
	assert_string_equal(folder_read("lines"), "fir\n1 lost\nsecond\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_line_that_was_cut_does_not_spoil_the_next),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
