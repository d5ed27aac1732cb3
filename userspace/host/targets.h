/* Which processes a command is about: -p, --cgroup and --exclude-cgroup. Zeroed, it is all. */
#pragma once

#include "host/process.h"
#include "util/log.h"

#define TARGET_CGROUP_DEPTH_LIMIT 64

/* Whichever cgroup has this path, now or later. */
struct target_cgroup {
	char *path;	 /* as /proc/PID/cgroup spells it */
	char *directory; /* in the v2 hierarchy, which its first `mount_length` bytes lead to */
	size_t mount_length;
	uint64_t mount_id; /* of the cgroup that is mounted there */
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
/* Fails if one of the cgroups does not exist at present. */
int targets_require_cgroups(const struct targets *targets, struct reason *reason);
void targets_deinit(struct targets *targets);

/* Its directory, or -errno: -ENOENT while there is none. */
int target_cgroup_open(const struct target_cgroup *cgroup);

/* Named by -p or inside a --cgroup, if there is either, and inside no excluded cgroup. */
bool targets_match(const struct targets *targets, const struct process *process);
