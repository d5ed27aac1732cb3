/*
 * A child for code that talks to the network. It runs as "nobody", without capabilities or a way
 * to gain any, and ends with the collector. The collector cannot change users once it has given up
 * its own capabilities, nor fork safely once it has threads. So a keeper, just as unprivileged, is
 * forked beforehand, and forks the child each time that it has died.
 */
#pragma once

#include <sys/types.h>

#include "util/loop.h"

/* Embed it, and set the first part. Zeroed, it is stopped. */
struct unprivileged {
	const char *name; /* what ps shows: 15 bytes at most */
	/* The child has these, its channel and standard error, and no other. Borrowed. */
	const int *kept_fds;
	size_t kept_count;
	bool needs_environment; /* else it is wiped, as it may hold credentials */
	/*
	 * In the child, which sees memory as it was at unprivileged_start(), except that argv is
	 * overwritten. Its end of the channel blocks. It should return once that gives -EPIPE.
	 */
	void (*run)(struct unprivileged *child, int channel);
	/* In the collector's loop: a new child is at the other end of `channel`. May be NULL. */
	void (*started)(struct unprivileged *child);
	/* Likewise: `channel` can be read. What comes is not trusted. An error ends that child. */
	int (*readable)(struct unprivileged *child);

	int channel; /* for util/channel.h; it never blocks, and is -1 while there is no child */

	pid_t keeper;
	int keeper_channel;
	struct loop_source on_channel, restart_timer;
};

/* Call it before privileges_drop() and before any thread is started. Logs its errors. */
int unprivileged_start(struct unprivileged *child, struct loop *loop);
void unprivileged_stop(struct unprivileged *child);
