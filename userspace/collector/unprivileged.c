#include "collector/unprivileged.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "util/array.h"
#include "util/channel.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/detach.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

#define NOBODY 65534
#define RESTART_DELAY_NS NS_PER_S
#define STOP_PATIENCE_MS 1000
#define OOM_SCORE "500"

DEFINE_CLEANUP(cap_t, cap_free)

static int become_nobody(void)
{
	uid_t real, effective, saved;

	if (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) == 0)
		return 0;

	int error = -errno;

	/* A collector that is not root may lack the right, and then its own user will do. */
	getresuid(&real, &effective, &saved);
	return real && effective && saved ? 0 : error;
}

static int give_up_privileges(void)
{
	_cleanup_(cap_freep) cap_t none = cap_init();

	/* This takes CAP_SETPCAP. Without it, no_new_privs keeps the bounding set out of reach. */
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		cap_drop_bound(capability);

	int error = none ? become_nobody() : -ENOMEM;

	/* Other processes of that user must not read our memory. */
	if (!error && (cap_set_proc(none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
		       prctl(PR_SET_DUMPABLE, 0) < 0))
		return -errno;
	return error;
}

static void wipe_environment(void)
{
	for (char **entry = environ; entry && *entry; entry++)
		if (!text_after(*entry, "JVMSNOOP_"))
			explicit_bzero(*entry, strlen(*entry));
}

static int isolate(const struct unprivileged *child, int channel)
{
	_cleanup_free_ int *kept = calloc(child->kept_count + 2, sizeof(*kept));
	_cleanup_close_ int log_fd = fcntl(STDERR_FILENO, F_DUPFD, STDERR_FILENO + 1);

	if (!kept)
		return -ENOMEM;
	kept[0] = channel;
	kept[1] = log_fd;
	for (size_t i = 0; i < child->kept_count; i++)
		kept[i + 2] = child->kept_fds[i];
	detach_from_parent(child->name, kept, child->kept_count + 2);
	if (log_fd >= 0)
		dup2(log_fd, STDERR_FILENO);

	/* When memory runs out, this is what the host can best do without. */
	_cleanup_close_ int score_fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (score_fd >= 0)
		file_write_all(score_fd, OOM_SCORE, strlen(OOM_SCORE));
	if (!child->needs_environment)
		wipe_environment();
	return give_up_privileges();
}

static pid_t fork_child(struct unprivileged *child, int keeper_channel, int channel)
{
	pid_t keeper = getpid(), pid = fork();

	if (pid < 0)
		log_message("cannot start %s: %m", child->name);
	if (pid != 0)
		return pid;
	close(keeper_channel);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == keeper)
		child->run(child, channel);
	_exit(0);
}

/* Each message brings the channel of the next child. The collector's end is seen as a hang-up. */
__attribute__((noreturn)) static void keep(struct unprivileged *child, int keeper_channel)
{
	int error = isolate(child, keeper_channel);
	pid_t pid = -1;

	channel_send(keeper_channel, &error, sizeof(error), -1);
	while (!error) {
		_cleanup_close_ int channel = -1;
		char request;

		error = channel_receive(keeper_channel, &request, sizeof(request), &channel);
		if (pid > 0 && kill(pid, SIGKILL) == 0)
			waitpid(pid, NULL, 0);
		if (!error)
			pid = fork_child(child, keeper_channel, channel);
	}
	_exit(0);
}

static void hang_up(struct unprivileged *child)
{
	loop_remove(&child->on_channel);
	closep(&child->channel);
}

static void restart_later(struct unprivileged *child)
{
	hang_up(child);
	loop_set_timer(&child->restart_timer, clock_monotonic_ns() + RESTART_DELAY_NS);
}

static int on_channel(struct loop_source *source)
{
	struct unprivileged *child = container_of(source, struct unprivileged, on_channel);
	int error = child->readable(child);

	if (!error || error == -EAGAIN)
		return 0;
	log_message("%s %s, and is started again", child->name,
		    error == -EPIPE ? "has died" : "has failed");
	restart_later(child);
	return 0;
}

static int request_child(struct unprivileged *child)
{
	_cleanup_close_ int theirs = -1;
	int error = channel_open(&child->channel, &theirs);

	if (!error && fcntl(child->channel, F_SETFL, O_NONBLOCK) < 0)
		error = -errno;
	error = error ?: channel_send(child->keeper_channel, "", 1, theirs);
	if (!error)
		error = loop_add(child->restart_timer.loop, &child->on_channel, child->channel,
				 on_channel);
	if (!error && child->started)
		child->started(child);
	return error;
}

static int on_restart_timer(struct loop_source *source)
{
	struct unprivileged *child = container_of(source, struct unprivileged, restart_timer);
	int error = request_child(child);

	if (error == -EPIPE || error == -ECONNRESET) {
		log_message("the process that restarts %s was killed; restart the collector",
			    child->name);
		hang_up(child);
	} else if (error) {
		restart_later(child);
	}
	return 0;
}

static int start_keeper(struct unprivileged *child)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	int verdict = 0, error = channel_open(&ours, &theirs);

	if (error)
		return error;

	pid_t pid = fork();

	if (pid < 0)
		return -errno;
	if (pid == 0)
		keep(child, theirs);
	closep(&theirs);
	child->keeper = pid;
	child->keeper_channel = take_fd(ours);
	return channel_receive(child->keeper_channel, &verdict, sizeof(verdict), NULL) ?: verdict;
}

int unprivileged_start(struct unprivileged *child, struct loop *loop)
{
	child->channel = -1;

	int error = start_keeper(child);

	error = error ?: loop_add_timer(loop, &child->restart_timer, on_restart_timer);
	error = error ?: request_child(child);
	if (!error)
		return 0;
	unprivileged_stop(child);
	return log_error(error, "cannot start %s as user %d: %s%s", child->name, NOBODY,
			 strerror(-error),
			 error == -EPERM ? "; that takes CAP_SETUID and CAP_SETGID" : "");
}

void unprivileged_stop(struct unprivileged *child)
{
	if (!child->keeper)
		return;

	_cleanup_close_ int pid_fd = syscall(SYS_pidfd_open, child->keeper, 0);

	hang_up(child);
	loop_remove(&child->restart_timer);
	closep(&child->keeper_channel);
	/* We may not signal it, so one that has been stopped is not waited for. */
	if (pid_fd >= 0)
		poll(&(struct pollfd){pid_fd, POLLIN}, 1, STOP_PATIENCE_MS);
	waitpid(take_value(child->keeper, 0), NULL, WNOHANG);
}
