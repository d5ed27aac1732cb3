#include "util/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/array.h"
#include "util/clock.h"
#include "util/format.h"
#include "util/stop.h"
#include "util/thread.h"

/* The terminal must have been silent for this long. */
#define DELAY_NS (500 * NS_PER_MS)
#define PERIOD_NS (100 * NS_PER_MS)
#define STACK_SIZE (256 << 10)
#define LINE_SIZE 80

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_step = PTHREAD_COND_INITIALIZER;
/* A child of ours has no such thread, and may have been forked with the lock held. */
static _Atomic pid_t enabled_pid;
static struct progress *_Atomic step;

/* Under the lock. */
static bool has_thread;
static int64_t start_ns, due_ns, end_ns;
static char shown[LINE_SIZE];

static bool is_enabled(void)
{
	return enabled_pid && enabled_pid == getpid();
}

static void draw(const char *text)
{
	char bytes[2 * LINE_SIZE + 2];

	if (strcmp(text, shown) == 0)
		return;

	int size = snprintf(bytes, sizeof(bytes), "\r%*s\r%s", (int)strlen(shown), "", text);

	stop_write_plainly(STDERR_FILENO, bytes, size);
	snprintf(shown, sizeof(shown), "%s", text);
}

static int write_in_place_of_line(int fd, const void *bytes, size_t size)
{
	if (size == 0 || !step || !is_enabled() || !isatty(fd))
		return stop_write_plainly(fd, bytes, size);
	pthread_mutex_lock(&lock);
	draw("");

	int error = stop_write_plainly(fd, bytes, size);

	due_ns = clock_monotonic_ns() + DELAY_NS;
	pthread_mutex_unlock(&lock);
	return error;
}

void progress_enable(void)
{
	if (!isatty(STDERR_FILENO))
		return;
	enabled_pid = getpid();
	stop_divert_writes(write_in_place_of_line);
}

void progress_enable_unless_piped(void)
{
	struct stat status;

	if (fstat(STDOUT_FILENO, &status) == 0 && !S_ISFIFO(status.st_mode) &&
	    !S_ISSOCK(status.st_mode))
		progress_enable();
}

static void format_count(const struct progress *progress, char *text, size_t size)
{
	uint64_t done = progress->done, total = progress->total;

	if (progress->counts_bytes && total > 0)
		snprintf(text, size, ": %s of %s", format_bytes(MIN(done, total)).text,
			 format_bytes(total).text);
	else if (progress->counts_bytes && done > 0)
		snprintf(text, size, ": %s", format_bytes(done).text);
	else if (total > 1)
		snprintf(text, size, ": %" PRIu64 " of %" PRIu64, done, total);
}

static void show(const struct progress *progress, int64_t now_ns)
{
	char text[LINE_SIZE], count[2 * LINE_SIZE] = "";
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	struct winsize window = {0};

	/* A job in the background would write over the prompt. */
	if (foreground >= 0 && foreground != getpgrp())
		return;
	format_count(progress, count, sizeof(count));
	/* A line that wraps cannot be erased. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	if (snprintf(text, MIN(window.ws_col ?: LINE_SIZE, LINE_SIZE),
		     "jvmsnoop: %s%s (%" PRId64 "s)", progress->what, count,
		     (int64_t)((now_ns - start_ns + NS_PER_S / 2) / NS_PER_S)) > 0)
		draw(text);
}

static void *keep_showing(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&lock);
		while (!step)
			pthread_cond_wait(&has_step, &lock);

		int64_t now_ns = clock_monotonic_ns();

		if (now_ns >= due_ns)
			show(step, now_ns);
		pthread_mutex_unlock(&lock);
		nanosleep(&(struct timespec){.tv_nsec = PERIOD_NS}, NULL);
	}
	return NULL;
}

static void begin(struct progress *progress, const char *what, uint64_t total, bool counts_bytes)
{
	progress_end(progress);
	*progress = (struct progress){what, counts_bytes, total};
	if (!is_enabled())
		return;
	pthread_mutex_lock(&lock);

	int64_t now_ns = clock_monotonic_ns();

	/* Short steps that follow each other are one long job. */
	if (!step && (!end_ns || now_ns - end_ns > DELAY_NS)) {
		start_ns = now_ns;
		due_ns = now_ns + DELAY_NS;
	}
	if (!step)
		step = progress;
	has_thread = has_thread || thread_start_detached(keep_showing, NULL, STACK_SIZE) == 0;
	pthread_cond_signal(&has_step);
	pthread_mutex_unlock(&lock);
}

void progress_begin(struct progress *progress, const char *what, uint64_t total)
{
	begin(progress, what, total, false);
}

void progress_begin_bytes(struct progress *progress, const char *what, uint64_t total)
{
	begin(progress, what, total, true);
}

void progress_end(struct progress *progress)
{
	if (step != progress || !is_enabled())
		return;
	pthread_mutex_lock(&lock);
	draw("");
	step = NULL;
	end_ns = clock_monotonic_ns();
	pthread_mutex_unlock(&lock);
}
