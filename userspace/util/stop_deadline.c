#include "util/stop_deadline.h"

#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/log.h"
#include "util/workers.h"

/* The rest is for the last message, and for the kernel to close what we hold. */
#define GIVE_UP_S (STOP_DEADLINE_S - 3)
#define LAST_MESSAGE_S 1

/* They last as long as the process. */
static struct workers thread;
static int signal_fd = -1, started_fd = -1;
static atomic_int exit_status;
static atomic_bool is_settled;

/* Capabilities belong to a thread, so this one would keep those that the collector gives up. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	syscall(SYS_capset, &header, none);
}

static void enforce(struct job *job)
{
	struct pollfd causes[] = {{signal_fd, POLLIN}, {started_fd, POLLIN}};
	struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	timer_t timer;

	/* workers_submit() could start no thread. */
	if (gettid() == getpid()) {
		log_message("cannot start a thread, so a stalled disk may delay the exit");
		return;
	}
	drop_capabilities();
	while (poll(causes, ARRAY_SIZE(causes), -1) <= 0)
		continue;
	for (struct timespec left = {GIVE_UP_S}; nanosleep(&left, &left) < 0;)
		continue;
	/* Standard error may be what hangs. */
	if (!is_settled && timer_create(CLOCK_MONOTONIC, &kill, &timer) == 0 &&
	    timer_settime(timer, 0, &(struct itimerspec){.it_value = {LAST_MESSAGE_S}}, NULL) == 0)
		log_message(
			"giving up %d s after SIGTERM; what is not written yet is lost. Check whether the disk answers",
			GIVE_UP_S);
	_exit(exit_status);
}

int stop_deadline_watch(int status)
{
	static struct job job = {enforce};
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (signal_fd < 0 || (started_fd = eventfd(0, EFD_CLOEXEC)) < 0)
		return -errno;
	exit_status = status;
	thread = WORKERS(1);
	workers_submit(&thread, &job);
	return 0;
}

void stop_deadline_settle(int status)
{
	exit_status = status;
	is_settled = true;
}

void stop_deadline_start(void)
{
	eventfd_write(started_fd, 1);
}
