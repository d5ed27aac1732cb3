/* Which processes a command is about: -p, --cgroup and --exclude-cgroup. Zeroed, it is all. */
#pragma once

#include "host/process.h"
#include "util/log.h"

struct target_cgroup {
	char *path; /* as /proc/PID/cgroup spells it */
	int fd;	    /* its directory in the v2 hierarchy */
};

DEFINE_ARRAY(target_cgroups, struct target_cgroup);

struct targets {
	struct pid_list pids;
	struct target_cgroups included, excluded;
};

/* Takes "PID[,PID...]". */
int targets_add_pids(struct targets *targets, const char *text, struct reason *reason);
/* Takes a cgroup's directory, or its path within the v2 hierarchy. Those below it count too. */
int targets_add_cgroup(struct targets *targets, const char *path, bool exclude,
		       struct reason *reason);
void targets_deinit(struct targets *targets);

/* Named by -p or inside a --cgroup, if there is either, and inside no excluded cgroup. */
bool targets_match(const struct targets *targets, const struct process *process);
