#include "tracer/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "binary/architecture.h"
#include "host/grant.h"
#include "tracer/links.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/text.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define PROC_FILE_LIMIT (1 << 20)
/* It was never meant to reach user space, so no header has it. */
#define KERNEL_ENOTSUPP 524

static int check_architecture(struct reason *reason)
{
	struct utsname system;

	if (uname(&system) == 0 && !text_equals(system.machine, NATIVE_ARCHITECTURE->machine))
		return reason_set(reason, -EOPNOTSUPP,
				  "this build places probes only on %s, and this machine is %s",
				  NATIVE_ARCHITECTURE->name, system.machine);
	return 0;
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static int check_privileges(struct reason *reason)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;

	struct reason advice = grant_advice(has_capability(CAP_BPF) ? "PERFMON" : "BPF");

	if (geteuid() == 0)
		return reason_set(
			reason, -EPERM,
			"root lacks the capabilities for BPF here, CAP_BPF and CAP_PERFMON; %s",
			advice.text);
	return reason_set(reason, -EPERM, "tracing needs root; %s", advice.text);
}

/* NSpid has our pid in each namespace from that of /proc down to our own. */
static bool proc_is_ours(void)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};
	char alone[32];

	snprintf(alone, sizeof(alone), "\nNSpid:\t%d\n", getpid());
	return file_read_at(AT_FDCWD, "/proc/self/status", PROC_FILE_LIMIT, &status) == 0 &&
	       (strstr(status.data, alone) || !strstr(status.data, "\nNSpid:"));
}

static bool clocks_are_shifted(void)
{
	_cleanup_(buffer_deinit) struct buffer offsets = {0};

	if (file_read_at(AT_FDCWD, "/proc/self/timens_offsets", PROC_FILE_LIMIT, &offsets) != 0)
		return false;
	return strpbrk(offsets.data, "123456789") != NULL;
}

/* A process is known by its pid and start time, on which BPF and /proc must agree. */
static int check_namespaces(struct reason *reason)
{
	if (!proc_is_ours())
		return reason_set(reason, -EXDEV,
				  "/proc does not show jvmsnoop's pid namespace; mount "
				  "a new /proc, or run it on the host");
	if (clocks_are_shifted())
		return reason_set(reason, -EXDEV,
				  "jvmsnoop's time namespace shifts the kernel's "
				  "clocks; run it in the host's time namespace");
	return 0;
}

static int check_btf(struct reason *reason)
{
	char magic[2];
	_cleanup_(fclosep) FILE *file = fopen(KERNEL_BTF, "re");

	if (file && fread(magic, sizeof(magic), 1, file) == 1)
		return 0;
	return reason_set(reason, -EOPNOTSUPP,
			  "the kernel offers no BTF at " KERNEL_BTF
			  "; use one built with CONFIG_DEBUG_INFO_BTF, and mount /sys");
}

/* A program that asks for its attach cookie, the newest helper that we cannot do without. */
static int load_trial(enum bpf_attach_type attach_type)
{
	const struct bpf_insn code[] = {
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_attach_cookie},
		{.code = BPF_JMP | BPF_EXIT},
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, ARRAY_SIZE(code), &options);
}

/* The verifier has known xchg and cmpxchg for longer than arm64's JIT has. */
static int check_atomics(struct reason *reason)
{
	const struct bpf_insn code[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
		{.code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8},
		{BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, BPF_REG_0, .off = -8, .imm = BPF_XCHG},
		{.code = BPF_JMP | BPF_EXIT},
	};
	_cleanup_close_ int program =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, ARRAY_SIZE(code), NULL);

	if (program == -KERNEL_ENOTSUPP)
		return reason_set(
			reason, -EOPNOTSUPP,
			"the kernel's BPF has no atomic exchange; on arm64, use Linux 5.18 or later");
	return 0;
}

static int check_bpf(struct reason *reason)
{
	_cleanup_close_ int program = load_trial(0);

	if (program == -EPERM || program == -EACCES)
		return reason_set(
			reason, program,
			"the kernel refuses BPF programs; run as root outside a user namespace, with no lockdown or seccomp rule against bpf()");
	if (program < 0)
		return reason_set(
			reason, program,
			"the kernel's BPF has no attach cookies (%s); use Linux 5.15 or later (5.18 on arm64)",
			strerror(-program));
	return check_atomics(reason);
}

/*
 * "/" is no regular file, so a kernel with uprobe_multi says EBADF. Until Linux 6.10 its pid
 * filter matched one thread only; the fix also made it refuse a negative pid before all else.
 */
static int check_uprobe_multi(struct reason *reason)
{
	_cleanup_close_ int program = load_trial(UPROBE_MULTI_ATTACH_TYPE);
	const uint64_t zero = 0;
	struct uprobe_request request = {program, "/", 0, &zero, &zero, 1};

	if (program < 0 || uprobe_multi_open(&request) != -EBADF)
		return reason_set(
			reason, -EOPNOTSUPP,
			"the kernel has no uprobe_multi, so stopping takes seconds; Linux 6.10 has it");
	request.pid = -1;
	if (uprobe_multi_open(&request) != -EINVAL)
		return reason_set(reason, -EOPNOTSUPP,
				  "the kernel's uprobe_multi misses a process's other "
				  "threads, so it is not used; Linux 6.10 fixes that");
	return 0;
}

static int check_uprobe_perf(struct reason *reason)
{
	if (uprobe_perf_type() < 0)
		return reason_set(
			reason, -EOPNOTSUPP,
			"the kernel offers no uprobe events; use one built with CONFIG_UPROBE_EVENTS");
	if (!has_capability(CAP_SYS_ADMIN))
		return reason_set(reason, -EPERM, "perf-event uprobes need CAP_SYS_ADMIN; %s",
				  grant_advice("SYS_ADMIN").text);
	return 0;
}

static const struct {
	const char *name;
	int (*check)(struct reason *reason);
} features[FEATURE_COUNT] = {
	[FEATURE_ARCHITECTURE] = {"architecture", check_architecture},
	[FEATURE_PRIVILEGES] = {"privileges", check_privileges},
	[FEATURE_NAMESPACES] = {"namespaces", check_namespaces},
	[FEATURE_BTF] = {"kernel BTF", check_btf},
	[FEATURE_BPF] = {"BPF", check_bpf},
	[FEATURE_UPROBE_MULTI] = {"uprobe_multi", check_uprobe_multi},
	[FEATURE_UPROBE_PERF] = {"perf-event uprobes", check_uprobe_perf},
};

const char *kernel_feature_name(enum kernel_feature feature)
{
	return features[feature].name;
}

int kernel_feature_check(enum kernel_feature feature, struct reason *reason)
{
	return features[feature].check(reason);
}
