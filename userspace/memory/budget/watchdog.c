/* The tracer's side of the watchdog. */
#include "memory/budget/watchdog.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "util/channel.h"
#include "util/file.h"

#define PATIENCE_MS 10000

int malloc_watchdog_start(struct malloc_watchdog *watchdog, const struct malloc_program *program,
			  const struct malloc_options *options)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	int error = channel_open(&ours, &theirs);

	if (error)
		return error;

	struct watchdog_pulse *pulse = mmap(NULL, sizeof(*pulse), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (pulse == MAP_FAILED)
		return -errno;
	pulse->tracer_ns = pulse->watchdog_ns = clock_monotonic_ns();

	pid_t pid = fork();

	if (pid == 0)
		malloc_watchdog_serve(program, options, pulse, theirs);
	if (pid < 0) {
		error = -errno;
		munmap(pulse, sizeof(*pulse));
		return error;
	}
	*watchdog = (struct malloc_watchdog){pulse, pid, take_fd(ours)};
	return 0;
}

static bool wait_for(const struct malloc_watchdog *watchdog, short events)
{
	return TEMP_FAILURE_RETRY(
		       poll(&(struct pollfd){watchdog->channel, events}, 1, PATIENCE_MS)) > 0;
}

void malloc_watchdog_dismiss(struct malloc_watchdog *watchdog)
{
	if (watchdog->pulse)
		shutdown(watchdog->channel, SHUT_WR);
}

void malloc_watchdog_deinit(struct malloc_watchdog *watchdog)
{
	if (!watchdog->pulse)
		return;
	malloc_watchdog_dismiss(watchdog);
	/* The command's own reaping may have taken it already. */
	if (wait_for(watchdog, POLLRDHUP))
		waitpid(watchdog->pid, NULL, 0);
	closep(&watchdog->channel);
	munmap(take_ptr(watchdog->pulse), sizeof(*watchdog->pulse));
}

static int send_order(struct malloc_watchdog *watchdog, const struct watchdog_order *order, int fd)
{
	int error = watchdog->pulse ? channel_send(watchdog->channel, order, sizeof(*order), fd)
				    : -EPIPE;

	if (error == -EAGAIN && wait_for(watchdog, POLLOUT))
		error = channel_send(watchdog->channel, order, sizeof(*order), fd);
	return error;
}

int malloc_watchdog_add(struct malloc_watchdog *watchdog, struct watchdog_order order,
			const struct malloc_sites *sites)
{
	_cleanup_close_ int fd = memfd_create("sites", MFD_CLOEXEC);
	int error = fd < 0 ? -errno
			   : file_write_all(fd, sites->items, sites->count * sizeof(*sites->items));

	order.verb = WATCHDOG_ADD;
	error = error ?: send_order(watchdog, &(struct watchdog_order){WATCHDOG_SITES}, fd);
	return error ?: send_order(watchdog, &order, order.target.fd);
}

void malloc_watchdog_remove(struct malloc_watchdog *watchdog, uint32_t ledger)
{
	send_order(watchdog, &(struct watchdog_order){WATCHDOG_REMOVE, .target.ledger = ledger},
		   -1);
}

void malloc_watchdog_beat(struct malloc_watchdog *watchdog)
{
	if (!watchdog->pulse)
		return;
	__atomic_store_n(&watchdog->pulse->tracer_ns, clock_monotonic_ns(), __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&watchdog->pulse->is_suspended, __ATOMIC_SEQ_CST))
		send_order(watchdog, &(struct watchdog_order){WATCHDOG_RESUME}, -1);
}

void malloc_watchdog_sync(struct malloc_watchdog *watchdog)
{
	struct watchdog_order order = {WATCHDOG_ECHO};

	malloc_watchdog_beat(watchdog);
	if (send_order(watchdog, &order, -1) == 0 && wait_for(watchdog, POLLIN))
		channel_receive(watchdog->channel, &order, sizeof(order), NULL);
}
