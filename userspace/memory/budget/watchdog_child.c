/* The watchdog's process: orders from the tracer, wake-ups from BPF, and both deadlines. */
#include <bpf/libbpf.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "memory/budget/guard.h"
#include "util/channel.h"
#include "util/detach.h"

/* The kernel then ends us, and so the probes, even if we are stopped or frozen. */
#define OWN_DEADLINE_S 5

struct child {
	struct guard guard;
	struct watchdog_pulse *pulse;
	struct malloc_sites sites;
	struct ring_buffer *wakeups;
	timer_t killer;
	int channel;
};

static int on_wakeup(void *guard, void *ledger, size_t size)
{
	guard_wake(guard, *(const uint32_t *)ledger);
	return 0;
}

static void read_sites(struct malloc_sites *sites, int fd)
{
	struct stat status;

	array_deinit(sites);
	sites->items = fstat(fd, &status) == 0 ? malloc(status.st_size) : NULL;
	if (sites->items && pread(fd, sites->items, status.st_size, 0) == status.st_size)
		sites->count = sites->capacity = status.st_size / sizeof(*sites->items);
}

/* False once the tracer is done or gone. */
static bool obey(struct child *child)
{
	struct watchdog_order order;

	if (channel_receive(child->channel, &order, sizeof(order), &order.target.fd) != 0)
		return false;
	if (order.verb == WATCHDOG_SITES)
		read_sites(&child->sites, order.target.fd);
	else if (order.verb == WATCHDOG_ADD && child->sites.count)
		guard_add(&child->guard, &order, &child->sites);
	else if (order.verb == WATCHDOG_REMOVE)
		guard_remove(&child->guard, order.target.ledger);
	else if (order.verb == WATCHDOG_ECHO)
		channel_send(child->channel, &order, sizeof(order), -1);
	closep(&order.target.fd);
	return true;
}

/* Returns when the tracer's next beat is overdue; 0 if nothing depends on that. */
static int64_t check_pulse(struct child *child)
{
	struct watchdog_pulse *pulse = child->pulse;
	int64_t now_ns = clock_monotonic_ns();
	int64_t deadline_ns =
		__atomic_load_n(&pulse->tracer_ns, __ATOMIC_SEQ_CST) + WATCHDOG_DEADLINE_NS;
	bool is_late = now_ns >= deadline_ns;

	__atomic_store_n(&pulse->watchdog_ns, now_ns, __ATOMIC_SEQ_CST);
	__atomic_store_n(&pulse->is_suspended, is_late, __ATOMIC_SEQ_CST);
	if (is_late != child->guard.is_suspended)
		guard_suspend(&child->guard, is_late);
	return is_late || !child->guard.jvms ? 0 : deadline_ns;
}

static void set_killer(const struct child *child, bool is_running)
{
	struct itimerspec when = {.it_value.tv_sec = is_running ? OWN_DEADLINE_S : 0};

	timer_settime(child->killer, 0, &when, NULL);
}

static bool serve_once(struct child *child)
{
	struct pollfd sources[] = {{child->channel, POLLIN},
				   {child->guard.changes_fd, POLLIN},
				   {child->guard.prober.program->wakeups_fd, POLLIN}};
	int64_t deadline_ns = check_pulse(child), due_ns = guard_tend(&child->guard);
	int64_t wait_ns = MIN(deadline_ns, due_ns ?: deadline_ns) - clock_monotonic_ns();

	set_killer(child, deadline_ns);
	if (poll(sources, ARRAY_SIZE(sources), deadline_ns ? MAX(wait_ns, 0) / NS_PER_MS + 1 : -1) <
	    0)
		return errno == EINTR;
	ring_buffer__consume(child->wakeups);
	if (sources[1].revents)
		guard_read_changes(&child->guard);
	if (!sources[0].revents)
		return true;
	check_pulse(child);
	set_killer(child, true);
	return obey(child);
}

static int prepare(struct child *child)
{
	struct sigevent kill_us = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	struct guard *guard = &child->guard;

	guard->changes_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (guard->changes_fd < 0 || timer_create(CLOCK_MONOTONIC, &kill_us, &child->killer) < 0)
		return -errno;
	child->wakeups =
		ring_buffer__new(guard->prober.program->wakeups_fd, on_wakeup, guard, NULL);
	if (!child->wakeups)
		return -errno;
	if (guard->options->mode != MALLOC_GOVERNED)
		return 0;
	guard->prober.error = malloc_program_calibrate(guard->prober.program,
						       &guard->prober.closers, &guard->prices);
	/* Where this is refused, a late wake-up only leaves a larger debt. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
	return 0;
}

void malloc_watchdog_serve(const struct malloc_program *program,
			   const struct malloc_options *options, struct watchdog_pulse *pulse,
			   int channel)
{
	const int kept[] = {channel, program->fd, program->wakeups_fd};
	struct child child = {
		.guard = {prober_start(program, options->mode == MALLOC_GOVERNED), options},
		.pulse = pulse,
		.channel = channel,
	};

	detach_from_parent("malloc-watchdog", kept, ARRAY_SIZE(kept));

	int error = prepare(&child);

	/* Or we would keep alive what the tracer had freed. */
	malloc_trim(0);

	while (!error && serve_once(&child))
		;
	/* Side by side: at our exit the kernel would close them one by one. */
	guard_suspend(&child.guard, true);
	prober_wait(&child.guard.prober);
	_exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}
