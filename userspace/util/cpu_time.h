#pragma once

#include <sys/types.h>

#include "util/clock.h"

/* The CPU time that all of a process's threads have used; 0 once it has ended. */
static inline int64_t cpu_time_ns(pid_t pid)
{
	struct timespec used = {0};
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) == 0)
		clock_gettime(clock, &used);
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}
