#include "host/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "support/check.h"
#include "util/cleanup.h"

#define NOT_DONE 1

struct test_job {
	struct helper_job job;
	int wait_fd, other_fd; /* `run` reads a byte from the first, and looks for the second */
	pid_t pid;
	bool has_other_fd, is_freed;
	int error;
};

static struct test_job *test_of(struct helper_job *job)
{
	return container_of(job, struct test_job, job);
}

static void run(struct helper_job *job)
{
	struct test_job *test = test_of(job);

	test->has_other_fd = fcntl(test->other_fd, F_GETFD) >= 0;
	if (test->wait_fd < 0 || read(test->wait_fd, &(char){0}, 1) == 1)
		test->pid = getpid();
	job->path_fd = open("/dev/null", O_PATH);
}

static void done(struct helper_job *job, int error)
{
	struct stat status;

	test_of(job)->error = error;
	if (error)
		return;
	assert_ok(fstat(job->path_fd, &status));
	assert_true(S_ISCHR(status.st_mode));
}

static void release(struct helper_job *job)
{
	test_of(job)->is_freed = true;
}

static void submit(struct helpers *helpers, struct helper_queue *queue, struct test_job *test,
		   int wait_fd)
{
	*test = (struct test_job){.other_fd = helpers->ended_fd, .error = NOT_DONE};
	helper_job_init(&test->job, NULL, run, done, release);
	test->wait_fd = helper_job_keep_fd(&test->job, wait_fd);
	helper_submit(helpers, queue, &test->job);
}

static void a_job_runs_in_another_process_without_our_descriptors(void **state)
{
	_cleanup_(helpers_deinit) struct helpers helpers;
	struct helper_queue queue = {0};
	struct test_job test;

	assert_ok(helpers_init(&helpers, NULL));
	submit(&helpers, &queue, &test, -1);
	helpers_wait(&helpers, INT64_MAX);
	assert_ok(test.error);
	assert_true(test.pid > 0 && test.pid != getpid());
	assert_false(test.has_other_fd);
	assert_true(test.is_freed);
}

static void a_stalled_job_costs_only_its_queue_until_it_ends(void **state)
{
	struct helper_queue stalled[20] = {0}, healthy = {0};
	struct test_job hung[ARRAY_SIZE(stalled)], behind, other;
	struct helpers helpers;
	struct loop loop;
	int pipe_fds[2];

	assert_ok(pipe(pipe_fds) ?: loop_init(&loop) ?: helpers_init(&helpers, &loop));
	helpers.stall_ns = INT64_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(hung); i++)
		submit(&helpers, &stalled[i], &hung[i], pipe_fds[0]);
	submit(&helpers, &stalled[0], &behind, -1);
	submit(&helpers, &healthy, &other, -1);
	while (other.error == NOT_DONE)
		assert_ok(loop_run_once(&loop));
	assert_ok(other.error);
	assert_int_equal(hung[0].error, NOT_DONE);

	helpers.stall_ns = NS_PER_S / 10;
	helpers_wait(&helpers, INT64_MAX);
	assert_int_equal(hung[0].error, -ETIMEDOUT);
	assert_int_equal(behind.error, -ETIMEDOUT);
	assert_true(behind.is_freed && !behind.pid && !hung[0].is_freed);

	helpers.stall_ns = INT64_MAX;
	close(pipe_fds[1]);
	while (helpers.jobs)
		assert_ok(loop_run_once(&loop));
	assert_true(hung[0].is_freed);
	submit(&helpers, &stalled[0], &behind, -1);
	helpers_wait(&helpers, INT64_MAX);
	assert_ok(behind.error);
	helpers_deinit(&helpers);
	loop_deinit(&loop);
	close(pipe_fds[0]);
}

static void a_cancelled_queue_hears_nothing(void **state)
{
	struct helper_queue queue = {0};
	struct test_job running, waiting;
	struct helpers helpers;
	struct loop loop;

	assert_ok(loop_init(&loop) ?: helpers_init(&helpers, &loop));
	submit(&helpers, &queue, &running, -1);
	submit(&helpers, &queue, &waiting, -1);
	helper_queue_cancel(&helpers, &queue);
	assert_true(waiting.is_freed);
	while (!running.is_freed)
		assert_ok(loop_run_once(&loop));
	assert_int_equal(running.error, NOT_DONE);
	assert_int_equal(waiting.error, NOT_DONE);
	helpers_deinit(&helpers);
	loop_deinit(&loop);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_job_runs_in_another_process_without_our_descriptors),
		cmocka_unit_test(a_stalled_job_costs_only_its_queue_until_it_ends),
		cmocka_unit_test(a_cancelled_queue_hears_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
