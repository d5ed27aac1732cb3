#include "host/helper.h"

#include <assert.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "util/channel.h"
#include "util/cleanup.h"
#include "util/detach.h"
#include "util/log.h"
#include "util/table.h"
#include "util/thread.h"

#define CHECK_PERIOD_NS (50 * NS_PER_MS)
/* So many helpers may be younger than one check. Older ones hold up no other queue. */
#define YOUNG_HELPER_LIMIT 8
/* A user with so many abandoned helpers gets no more, however many processes are started. */
#define ABANDONED_LIMIT 256
#define HELPER_STACK_SIZE (1 << 20)
#define THREAD_STACK_SIZE (HELPER_STACK_SIZE + (256 << 10))

/* Over each job's `helpers` and `has_ended`, as an abandoned one may outlast its owner. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int helper_main(void *argument)
{
	struct helper_job *job = argument;
	int kept[HELPER_FDS + 3] = {job->channel, job->process.dir_fd,
				    log_is_debugging() ? STDERR_FILENO : -1};

	job->pid = getpid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "file-helper");
	memcpy(kept + 3, job->fds, job->fd_count * sizeof(int));
	close_all_but(kept, 3 + job->fd_count);
	job->run(job);
	return channel_send(job->channel, "", 1, take_fd(job->path_fd)) != 0;
}

/* The helper borrows this thread's stack and thread-local storage, while the thread sleeps. */
static int run_helper(struct helper_job *job)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	_Alignas(16) char stack[HELPER_STACK_SIZE];
	int status, error = channel_open(&ours, &theirs);

	job->channel = theirs;

	pid_t pid =
		error ? -1 : clone(helper_main, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, job);

	if (pid < 0 || waitpid(pid, &status, __WCLONE) < 0)
		return error ?: -errno;
	/* It may have held a lock in our memory, such as malloc's. */
	if (WIFSIGNALED(status)) {
		log_message("a helper process was killed by signal %d", WTERMSIG(status));
		abort();
	}
	return status ? -EIO : channel_receive(ours, &(char){0}, 1, &job->path_fd);
}

static void close_fds(struct helper_job *job)
{
	for (size_t i = 0; !job->borrows_fds && i < job->fd_count; i++)
		closep(&job->fds[i]);
	closep(&job->path_fd);
	process_deinit(&job->process);
}

static void end(struct helper_job *job, int error)
{
	pthread_mutex_lock(&lock);
	job->error = error;
	job->has_ended = true;
	if (job->helpers)
		eventfd_write(job->helpers->ended_fd, 1);
	else
		close_fds(job);
	pthread_mutex_unlock(&lock);
}

static void *thread_main(void *job)
{
	end(job, run_helper(job));
	return NULL;
}

static int check_user(const struct helpers *helpers, const struct process *target)
{
	const struct helper_job *job;
	int abandoned = 0;

	DL_FOREACH(helpers->jobs, job)
		abandoned += job->state == JOB_ABANDONED && job->process.uid == target->uid;
	return abandoned < ABANDONED_LIMIT ? 0 : -EAGAIN;
}

static void start_waiting_jobs(struct helpers *helpers)
{
	struct helper_job *job;
	int young = 0;

	DL_FOREACH(helpers->jobs, job)
		young += job->state == JOB_RUNNING && job->age_ns == 0;
	DL_FOREACH(helpers->jobs, job) {
		if (job->state != JOB_WAITING || job->queue->current || young >= YOUNG_HELPER_LIMIT)
			continue;
		job->state = JOB_RUNNING;
		job->queue->current = job;
		young++;

		int error = job->error ?: check_user(helpers, &job->process) ?: thread_start_detached(thread_main, job, THREAD_STACK_SIZE);

		if (error)
			end(job, error);
	}
}

static void destroy(struct helper_job *job)
{
	close_fds(job);
	job->free(job);
}

/* Starved of CPU time, a helper is still ready to run. */
static bool is_stalled(struct helper_job *job)
{
	_cleanup_(process_deinit) struct process helper = PROCESS_NONE;
	clockid_t clock;

	if (!job->pid || clock_getcpuclockid(job->pid, &clock) != 0)
		return false;

	int64_t cpu_ns = clock_read_ns(clock);

	return take_value(job->cpu_ns, cpu_ns) == cpu_ns && process_open(job->pid, &helper) == 0 &&
	       !process_is_runnable(&helper);
}

/* Time counts by checks, so that a pause of our own is not held against a helper. */
static void check_progress(struct helpers *helpers)
{
	struct helper_job *job;

	if (clock_monotonic_ns() < helpers->checked_ns + CHECK_PERIOD_NS)
		return;
	helpers->checked_ns = clock_monotonic_ns();
	DL_FOREACH(helpers->jobs, job) {
		if (job->state != JOB_RUNNING)
			continue;
		job->age_ns += CHECK_PERIOD_NS;
		job->stalled_ns = is_stalled(job) ? job->stalled_ns + CHECK_PERIOD_NS : 0;
	}
}

static bool has_ended(struct helper_job *job)
{
	pthread_mutex_lock(&lock);

	bool ended = job->has_ended;

	pthread_mutex_unlock(&lock);
	return ended;
}

static bool is_overdue(const struct helpers *helpers, const struct helper_job *job)
{
	const struct helper_job *current = job->queue ? job->queue->current : NULL;

	if (job->state == JOB_WAITING)
		return current && current->state == JOB_ABANDONED;
	return job->stalled_ns >= helpers->stall_ns || job->age_ns >= HELPER_TIME_LIMIT_NS;
}

/* Only one, as its `done` may submit or cancel any other. Returns whether there was one. */
static bool conclude_one(struct helpers *helpers, bool is_time_up)
{
	struct helper_job *job;
	bool ended = false;

	DL_FOREACH(helpers->jobs, job)
		if ((ended = has_ended(job)) ||
		    (job->state != JOB_ABANDONED && (is_time_up || is_overdue(helpers, job))))
			break;
	if (!job)
		return false;

	bool is_over = ended || job->state == JOB_WAITING;

	if (is_over)
		DL_DELETE(helpers->jobs, job);
	if (ended && job->queue)
		job->queue->current = NULL;
	if (take_value(job->state, JOB_ABANDONED) != JOB_ABANDONED && job->queue) {
		job->queue->jobs--;
		job->done(job, ended ? job->error : -ETIMEDOUT);
	}
	if (is_over)
		destroy(job);
	return true;
}

static void schedule(struct helpers *helpers)
{
	start_waiting_jobs(helpers);
	if (helpers->on_check.loop)
		loop_set_timer(&helpers->on_check, helpers_are_busy(helpers)
							   ? helpers->checked_ns + CHECK_PERIOD_NS
							   : 0);
}

static void advance(struct helpers *helpers, bool is_time_up)
{
	eventfd_read(helpers->ended_fd, &(eventfd_t){0});
	check_progress(helpers);
	while (conclude_one(helpers, is_time_up))
		;
	schedule(helpers);
}

static int advance_in_loop(struct helpers *helpers)
{
	advance(helpers, false);
	return helpers->idle ? helpers->idle(helpers) : 0;
}

static int on_ended(struct loop_source *source)
{
	return advance_in_loop(container_of(source, struct helpers, on_ended));
}

static int on_check(struct loop_source *source)
{
	return advance_in_loop(container_of(source, struct helpers, on_check));
}

int helpers_init(struct helpers *helpers, struct loop *loop)
{
	*helpers = (struct helpers){.stall_ns = HELPER_STALL_NS,
				    .ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	if (helpers->ended_fd < 0 || !loop)
		return helpers->ended_fd < 0 ? -errno : 0;
	return loop_add(loop, &helpers->on_ended, helpers->ended_fd, on_ended)
		       ?: loop_add_timer(loop, &helpers->on_check, on_check);
}

void helpers_deinit(struct helpers *helpers)
{
	struct helper_job *job, *next;

	if (!helpers->stall_ns)
		return;
	DL_FOREACH_SAFE(helpers->jobs, job, next) {
		pthread_mutex_lock(&lock);
		job->helpers = NULL;

		bool is_over = job->has_ended || job->state == JOB_WAITING;

		pthread_mutex_unlock(&lock);
		if (is_over)
			destroy(job);
	}
	loop_remove(&helpers->on_ended);
	loop_remove(&helpers->on_check);
	closep(&helpers->ended_fd);
	*helpers = (struct helpers){0};
}

bool helpers_are_busy(const struct helpers *helpers)
{
	const struct helper_job *job = helpers->jobs;

	while (job && job->state == JOB_ABANDONED)
		job = job->next;
	return job;
}

void helpers_wait(struct helpers *helpers, int64_t deadline_ns)
{
	while (helpers_are_busy(helpers)) {
		poll(&(struct pollfd){helpers->ended_fd, POLLIN}, 1, CHECK_PERIOD_NS / NS_PER_MS);
		advance(helpers, clock_monotonic_ns() > deadline_ns);
		if (helpers->idle)
			helpers->idle(helpers);
	}
}

static int copy_fd(struct helper_job *job, int fd)
{
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (fd >= 0 && copy < 0)
		job->error = -errno;
	return copy;
}

void helper_job_init(struct helper_job *job, const struct process *process,
		     void (*run)(struct helper_job *), void (*done)(struct helper_job *, int),
		     void (*free)(struct helper_job *))
{
	*job = (struct helper_job){run, done, free, process ? *process : PROCESS_NONE,
				   .path_fd = -1};
	job->process.dir_fd = copy_fd(job, job->process.dir_fd);
}

int helper_job_keep_fd(struct helper_job *job, int fd)
{
	assert(job->fd_count < HELPER_FDS);
	return job->fds[job->fd_count++] = copy_fd(job, fd);
}

void helper_submit(struct helpers *helpers, struct helper_queue *queue, struct helper_job *job)
{
	if (!helpers_are_busy(helpers))
		helpers->checked_ns = clock_monotonic_ns();
	job->helpers = helpers;
	job->queue = queue;
	queue->jobs++;
	DL_APPEND(helpers->jobs, job);
	schedule(helpers);
}

void helper_queue_cancel(struct helpers *helpers, struct helper_queue *queue)
{
	struct helper_job *job, *next;

	DL_FOREACH_SAFE(helpers->jobs, job, next) {
		if (job->queue != queue)
			continue;
		job->queue = NULL;
		if (take_value(job->state, JOB_ABANDONED) == JOB_WAITING) {
			DL_DELETE(helpers->jobs, job);
			destroy(job);
		}
	}
	*queue = (struct helper_queue){0};
}

struct call {
	struct helper_job job;
	void (*function)(void *), *argument;
	int *error;
};

static void call_run(struct helper_job *job)
{
	struct call *call = container_of(job, struct call, job);

	call->function(call->argument);
}

static void call_done(struct helper_job *job, int error)
{
	*container_of(job, struct call, job)->error = error;
}

static void call_free(struct helper_job *job)
{
	free(container_of(job, struct call, job));
}

int helper_call(void (*function)(void *), void *argument, const int *fds, size_t fd_count)
{
	_cleanup_(helpers_deinit) struct helpers helpers;
	struct helper_queue queue = {0};
	int error = helpers_init(&helpers, NULL);
	struct call *call = error ? NULL : malloc(sizeof(*call));

	if (!call)
		return error ?: -ENOMEM;
	*call = (struct call){.function = function, .argument = argument, .error = &error};
	helper_job_init(&call->job, NULL, call_run, call_done, call_free);
	assert(fd_count <= HELPER_FDS);
	call->job.borrows_fds = true;
	for (size_t i = 0; i < fd_count; i++)
		call->job.fds[call->job.fd_count++] = fds[i];
	helpers.stall_ns = HELPER_CALL_STALL_NS;
	helper_submit(&helpers, &queue, &call->job);
	helpers_wait(&helpers, INT64_MAX);
	return error;
}

const char *helper_describe_error(int error)
{
	return error == -ETIMEDOUT ? "its file system does not answer in time" : strerror(-error);
}
