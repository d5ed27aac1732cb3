/* Hears from the kernel of every file that is mapped as code, without polling. */
#pragma once

#include "host/targets.h"
#include "util/loop.h"

struct code_mapped {
	pid_t pid;
	int64_t time_ns; /* monotonic */
	uint64_t address, size;
	uint64_t device, inode;
	const char *path; /* may end in " (deleted)" */
};

struct mmap_listener {
	int (*mapped)(struct mmap_listener *listener, const struct code_mapped *mapped);
	/* Some may have been missed: the ring was full, or a cgroup was used before we knew it. */
	int (*lost)(struct mmap_listener *listener);
};

struct mmap_watch;

/* Where it can, it hears only of the cgroups that `targets` includes, which must outlast it. */
int mmap_watch_new(struct loop *loop, const struct targets *targets, struct mmap_listener *listener,
		   struct mmap_watch **ret);
void mmap_watch_free(struct mmap_watch *watch);
/* Whether every process that it tells of is in an included cgroup. */
bool mmap_watch_is_confined(const struct mmap_watch *watch);
/* Delivers what has come so far. */
int mmap_watch_drain(struct mmap_watch *watch);
