#include "collector/privileges.h"

#include <fcntl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "host/priority.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/log.h"

#define BIT(capability) (1ULL << (capability))
/* Programs and probes; what other users' JVMs hold; /proc/PID/map_files; those users' rights. */
#define NEEDED                                                                              \
	(BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | \
	 BIT(CAP_CHECKPOINT_RESTORE) | BIT(CAP_SETUID) | BIT(CAP_SETGID))
#define PARTS_OF_ADMIN (BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_CHECKPOINT_RESTORE))

DEFINE_CLEANUP(cap_t, cap_free)

/* Above 2, the kernels of Debian and Ubuntu allow perf events to CAP_SYS_ADMIN alone. */
static bool perf_needs_admin(void)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	return file_read_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 64, &text) != 0 ||
	       strtol(text.data, NULL, 10) > 2;
}

static uint64_t permitted_in(cap_t set)
{
	uint64_t bits = 0;

	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(set, capability, CAP_PERMITTED, &value);
		bits |= value == CAP_SET ? BIT(capability) : 0;
	}
	return bits;
}

/* All that the malloc watchdog needs of CAP_SYS_NICE. Where it is refused, debts are larger. */
static void allow_lowest_real_time_priority(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_RTPRIO, &limit) == 0 && limit.rlim_cur == 0)
		setrlimit(RLIMIT_RTPRIO, &(struct rlimit){1, limit.rlim_max ?: 1});
}

int privileges_drop(bool uses_perf_uprobes)
{
	_cleanup_(cap_freep) cap_t set = cap_get_proc();

	if (!set)
		return log_error(-errno, "cannot read the collector's capabilities: %m");

	uint64_t held = permitted_in(set);
	bool needs_admin = uses_perf_uprobes || perf_needs_admin() ||
			   (held & PARTS_OF_ADMIN) != PARTS_OF_ADMIN;
	uint64_t kept = held & (NEEDED | (needs_admin ? BIT(CAP_SYS_ADMIN) : 0));

	allow_lowest_real_time_priority();
	priority_allow_raising();
	cap_clear(set);
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++) {
		if (kept & BIT(capability)) {
			cap_set_flag(set, CAP_PERMITTED, 1, &capability, CAP_SET);
			cap_set_flag(set, CAP_EFFECTIVE, 1, &capability, CAP_SET);
		} else if (held & BIT(CAP_SETPCAP)) {
			cap_drop_bound(capability);
		}
	}
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || cap_set_proc(set) < 0)
		return log_error(-errno, "cannot give up capabilities: %m");
	return 0;
}

bool privileges_allow_perf_uprobes(void)
{
	_cleanup_(cap_freep) cap_t set = cap_get_proc();

	return set && (permitted_in(set) & BIT(CAP_SYS_ADMIN));
}
