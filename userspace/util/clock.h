/* Clocks, in nanoseconds. Events carry wall time: nanoseconds since 1970. */
#pragma once

#include <stdint.h>
#include <sys/param.h>
#include <time.h>

#define NS_PER_US 1000LL
#define NS_PER_MS 1000000LL
#define NS_PER_S 1000000000LL

/* A file's time may be set to anything, so it is clamped to what nanoseconds can hold. */
static inline int64_t clock_stamp_ns(struct timespec stamp)
{
	return MAX(MIN(stamp.tv_sec, INT64_MAX / NS_PER_S - 1), 0) * NS_PER_S + stamp.tv_nsec;
}

static inline int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t clock_wall_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME);
}

static inline int64_t clock_monotonic_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* What to add to a reading of `clock` to get wall time. */
static inline int64_t clock_wall_offset_ns(clockid_t clock)
{
	int64_t narrowest = INT64_MAX, offset = 0;

	/* The narrowest of several brackets is one in which we were not preempted. */
	for (int i = 0; i < 4; i++) {
		int64_t before = clock_read_ns(clock), wall = clock_wall_ns();
		int64_t width = clock_read_ns(clock) - before;

		if (width < narrowest) {
			narrowest = width;
			offset = wall - before - width / 2;
		}
	}
	return offset;
}
