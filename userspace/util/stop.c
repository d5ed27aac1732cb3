#include "util/stop.h"

#include <poll.h>
#include <stdatomic.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"

#define TICK_SIGNAL SIGRTMIN
#define TICK_NS (100 * NS_PER_MS)

static sigset_t stop_signals;
static _Atomic pid_t watching_pid; /* so that our children are left out */
static atomic_bool was_signal_read;
static _Atomic int64_t waited_ns[2];
static stop_writer *_Atomic writer = stop_write_plainly;

static void on_tick(int number)
{
}

void stop_watch_signals(const sigset_t *signals)
{
	/* Without SA_RESTART, as its one purpose is to interrupt a write. */
	sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick}, NULL);
	stop_signals = *signals;
	watching_pid = getpid();
}

void stop_note_signal(void)
{
	was_signal_read = true;
}

bool stop_is_asked(void)
{
	sigset_t pending;

	sigpending(&pending);
	for (int number = 1; number <= SIGTERM; number++)
		if (sigismember(&stop_signals, number) && sigismember(&pending, number))
			return true;
	return was_signal_read;
}

static int write_between_ticks(int fd, const char *at, size_t size)
{
	_Atomic int64_t *waited = &waited_ns[fd == STDERR_FILENO];
	struct pollfd room = {fd, POLLOUT};

	while (size > 0) {
		bool is_last_try = *waited >= STOP_PATIENCE_S * NS_PER_S;
		int64_t start_ns = clock_monotonic_ns();

		if (is_last_try && poll(&room, 1, 0) == 0)
			return -ETIMEDOUT;

		ssize_t written = write(fd, at, size);

		if (written < 0 && errno == EAGAIN)
			poll(&room, 1, -1);
		else if (written < 0 && errno != EINTR)
			return -errno;
		at += MAX(written, 0);
		size -= MAX(written, 0);
		if (size > 0 && is_last_try)
			return -ETIMEDOUT;
		/* Time in which we were suspended is not the reader's. */
		if (stop_is_asked())
			*waited += MIN(clock_monotonic_ns() - start_ns, TICK_NS);
	}
	return 0;
}

/* O_NONBLOCK would change the descriptor for all who share it, and after poll() a write may wait.
 */
int stop_write_plainly(int fd, const void *bytes, size_t size)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
	const struct itimerspec ticks = {{0, TICK_NS}, {0, TICK_NS}};
	sigset_t tick, before;
	timer_t timer;

	if (size == 0)
		return 0;
	event._sigev_un._tid = gettid();
	if (getpid() != watching_pid || timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
		return file_write_all(fd, bytes, size);
	sigemptyset(&tick);
	sigaddset(&tick, TICK_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &tick, &before);
	timer_settime(timer, 0, &ticks, NULL);

	int error = write_between_ticks(fd, bytes, size);

	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

void stop_divert_writes(stop_writer *write_all)
{
	writer = write_all;
}

int stop_write_all(int fd, const void *bytes, size_t size)
{
	return writer(fd, bytes, size);
}
