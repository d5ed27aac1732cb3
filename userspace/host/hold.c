#include "host/hold.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "binary/architecture.h"
#include "util/array.h"
#include "util/channel.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/detach.h"
#include "util/log.h"
#include "util/parse.h"

#define HOLD_TIMEOUT_S 2
#define LONGEST_HOLD_S 3600

enum mmap_argument {
	MMAP_LENGTH = 1,
	MMAP_PROTECTION,
	MMAP_FLAGS,
	MMAP_FD,
};

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define ALLOW_UNLESS(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 1, 0), ALLOW
#define ALLOW_IF(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), ALLOW

/* A signal can fail a held call, so the size test keeps all ordinary libraries out of it. */
int hold_install_filter(uint32_t minimum_size)
{
	struct sock_filter code[] = {
		LOAD(arch),
		ALLOW_UNLESS(BPF_JEQ, NATIVE_ARCHITECTURE->audit_arch),
		LOAD(nr),
		ALLOW_UNLESS(BPF_JEQ, SYS_mmap),
		LOAD(args[MMAP_PROTECTION]),
		ALLOW_UNLESS(BPF_JSET, PROT_EXEC),
		LOAD(args[MMAP_FLAGS]),
		ALLOW_IF(BPF_JSET, MAP_ANONYMOUS),
		LOAD(args[MMAP_LENGTH]),
		ALLOW_UNLESS(BPF_JGE, minimum_size),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	const struct sock_fprog program = {ARRAY_SIZE(code), code};
	/* SPEC_ALLOW: some kernels would otherwise slow the process with mitigations. */
	unsigned int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
	int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			       flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);

	if (listener < 0 && errno == EINVAL)
		listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	return listener < 0 ? -errno : listener;
}

/* An emulated machine needs longer to analyse a libjvm. */
int hold_timeout_ms(void)
{
	uint64_t seconds = HOLD_TIMEOUT_S;

	parse_unsigned(getenv("JVMSNOOP_DEBUG_HOLD_S") ?: "", LONGEST_HOLD_S, &seconds);
	return (int)seconds * 1000;
}

struct keeper {
	int listener, channel;
	uint64_t awaited; /* the last request sent to the tracer */
	bool is_awaiting;
};

/* Takes the tracer's answers until it has given the last one, or the time is up. */
static void await_tracer(struct keeper *keeper, int timeout_ms)
{
	int64_t deadline_ns = clock_monotonic_ns() + timeout_ms * NS_PER_MS;
	struct pollfd answers = {.fd = keeper->channel, .events = POLLIN};
	struct hold_request answer;

	while (keeper->is_awaiting &&
	       poll(&answers, 1, MAX(deadline_ns - clock_monotonic_ns(), 0) / NS_PER_MS) > 0)
		if (channel_receive(keeper->channel, &answer, sizeof(answer), NULL) != 0 ||
		    answer.id == keeper->awaited)
			keeper->is_awaiting = false;
}

static void consult_tracer(struct keeper *keeper, const struct seccomp_notif *call)
{
	struct hold_request request = {.id = call->id, .thread = call->pid};
	char link[64];

	snprintf(link, sizeof(link), "/proc/%u/fd/%d", call->pid, (int)call->data.args[MMAP_FD]);

	_cleanup_close_ int file = open(link, O_PATH | O_CLOEXEC);

	/* The call still being held proves that the pid was not reused. */
	if (file < 0 || ioctl(keeper->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) < 0)
		return;
	await_tracer(keeper, 0);

	/* A tracer that still owes an answer is stopped or hung, and is not waited for again. */
	bool is_responsive = !keeper->is_awaiting;

	if (channel_send(keeper->channel, &request, sizeof(request), file) != 0)
		return;
	keeper->awaited = request.id;
	keeper->is_awaiting = true;
	if (is_responsive)
		await_tracer(keeper, hold_timeout_ms());
}

static void answer_call(struct keeper *keeper, const struct seccomp_notif *call)
{
	struct seccomp_notif_resp go_on = {.id = call->id,
					   .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

	consult_tracer(keeper, call);
	TEMP_FAILURE_RETRY(ioctl(keeper->listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on));
}

/* The kernel hands out a call only once, so it writes it straight to where a successor finds it. */
static _Noreturn void keep(struct keeper keeper, struct seccomp_notif *call)
{
	struct pollfd calls = {.fd = keeper.listener, .events = POLLIN};

	detach_from_parent("hold-keeper", (int[]){keeper.listener, keeper.channel}, 2);
	if (ioctl(keeper.listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0)
		answer_call(&keeper, call);
	for (;;) {
		if (poll(&calls, 1, -1) < 0)
			continue;
		if (!(calls.revents & POLLIN) && calls.revents & POLLHUP)
			_exit(0);
		memset(call, 0, sizeof(*call));
		if (calls.revents & POLLIN &&
		    ioctl(keeper.listener, SECCOMP_IOCTL_NOTIF_RECV, call) == 0)
			answer_call(&keeper, call);
	}
}

static int fork_keeper(struct hold_keeper *keeper)
{
	keeper->pid = fork();
	if (keeper->pid == 0)
		keep((struct keeper){keeper->listener, keeper->channel}, keeper->call);
	return keeper->pid < 0 ? -errno : 0;
}

int hold_keeper_start(struct hold_keeper *keeper, int listener)
{
	_cleanup_close_ int ours = -1;
	void *shared = mmap(NULL, sizeof(*keeper->call), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	keeper->listener = listener;
	if (shared == MAP_FAILED)
		return -errno;
	keeper->call = shared;
	return channel_open(&ours, &keeper->channel) ?: fork_keeper(keeper) ?: take_fd(ours);
}

void hold_keeper_on_child_end(struct hold_keeper *keeper, pid_t child, int wait_status)
{
	if (child != keeper->pid)
		return;
	if (WIFSIGNALED(wait_status)) {
		/* After a crash, a new one would take up the same call and crash too. */
		int error = WTERMSIG(wait_status) == SIGKILL ? fork_keeper(keeper) : -ECHILD;

		if (!error) {
			log_message(
				"the helper process hold-keeper was killed; process %d takes over",
				keeper->pid);
			return;
		}
		log_message("the helper process hold-keeper has died and cannot be replaced, "
			    "so the command can start no more JVMs; run it again");
	}
	/* With our listener open, held calls would wait for ever instead of failing. */
	hold_keeper_deinit(keeper);
}

void hold_keeper_deinit(struct hold_keeper *keeper)
{
	closep(&keeper->listener);
	closep(&keeper->channel);
	if (keeper->call)
		munmap(keeper->call, sizeof(*keeper->call));
	*keeper = HOLD_KEEPER_NONE;
}
