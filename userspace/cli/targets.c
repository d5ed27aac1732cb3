#include "cli/targets.h"

int target_options_take(struct targets *targets, const struct command *command, int option,
			const char *value)
{
	struct reason reason;
	int error;

	if (option == OPTION_TARGET_PID)
		error = targets_add_pids(targets, value, &reason);
	else if (option == OPTION_TARGET_CGROUP || option == OPTION_TARGET_EXCLUDE_CGROUP)
		error = targets_add_cgroup(targets, value, option != OPTION_TARGET_CGROUP, &reason);
	else
		return EXIT_USAGE;
	if (error == -EINVAL)
		return command_usage_error(command, "%s", reason.text);
	return error ? log_error(EXIT_FAILED, "%s", reason.text) : EXIT_DONE;
}
