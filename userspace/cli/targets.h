/* The options by which a command is told which processes it is about. */
#pragma once

#include "cli/command.h"
#include "host/targets.h"

enum {
	OPTION_TARGET_PID = 'p',
	OPTION_TARGET_CGROUP = 0x1100,
	OPTION_TARGET_EXCLUDE_CGROUP,
};

/* For a command's table of options, and for its help. */
/* clang-format off */
#define TARGET_OPTIONS \
	{"pid", required_argument, NULL, OPTION_TARGET_PID}, \
	{"cgroup", required_argument, NULL, OPTION_TARGET_CGROUP}, \
	{"exclude-cgroup", required_argument, NULL, OPTION_TARGET_EXCLUDE_CGROUP}
#define TARGET_OPTIONS_HELP \
	"  -p, --pid PID[,PID]   these processes; may be repeated\n" \
	"      --cgroup PATH     the processes in this cgroup and below it; may be repeated\n" \
	"      --exclude-cgroup PATH\n" \
	"                        none of the processes in this cgroup or below it\n"
/* clang-format on */

/* Takes one of TARGET_OPTIONS. */
static inline int target_options_take(struct targets *targets, int option, const char *value,
				      struct reason *reason)
{
	if (option == OPTION_TARGET_PID)
		return targets_add_pids(targets, value, reason);
	return targets_add_cgroup(targets, value, option != OPTION_TARGET_CGROUP, reason);
}
