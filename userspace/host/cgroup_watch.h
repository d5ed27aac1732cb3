/* Hears when a cgroup is made or removed on the way to any of some paths. */
#pragma once

#include "host/targets.h"

/* Returns a descriptor that becomes readable then, or -errno. */
int cgroup_watch_open(const struct target_cgroups *cgroups);
/*
 * Takes the news, and goes on to watch the directories that have appeared. Returns 1 if one of
 * the cgroups may have come and gone since the last call, 0 if not, or -errno.
 */
int cgroup_watch_read(int fd, const struct target_cgroups *cgroups);
