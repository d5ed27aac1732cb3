#include "host/hold.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "util/array.h"
#include "util/channel.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/detach.h"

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
		ALLOW_UNLESS(BPF_JEQ, AUDIT_ARCH_X86_64),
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
		await_tracer(keeper, HOLD_TIMEOUT_MS);
}

static void answer_call(struct keeper *keeper)
{
	struct seccomp_notif call = {0};

	if (ioctl(keeper->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	consult_tracer(keeper, &call);

	struct seccomp_notif_resp go_on = {.id = call.id,
					   .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

	TEMP_FAILURE_RETRY(ioctl(keeper->listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on));
}

static _Noreturn void keep(struct keeper keeper)
{
	struct pollfd calls = {.fd = keeper.listener, .events = POLLIN};

	detach_from_parent("hold-keeper", (int[]){keeper.listener, keeper.channel}, 2);
	for (;;) {
		if (poll(&calls, 1, -1) < 0)
			continue;
		if (!(calls.revents & POLLIN) && calls.revents & POLLHUP)
			_exit(0);
		if (calls.revents & POLLIN)
			answer_call(&keeper);
	}
}

int hold_start_keeper(int listener)
{
	_cleanup_close_ int ours = -1, theirs = -1;
	int error = channel_open(&ours, &theirs);

	if (error)
		return error;

	pid_t pid = fork();

	if (pid == 0)
		keep((struct keeper){.listener = listener, .channel = theirs});
	return pid < 0 ? -errno : take_fd(ours);
}
