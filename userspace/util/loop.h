/* Waits for descriptors and timers, on one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Embed it, and get back to its holder with container_of(). Zeroed, it is in no loop. */
struct loop_source {
	int (*ready)(struct loop_source *source);
	struct loop *loop;
	int fd;
	bool is_timer;
};

struct loop {
	int epoll_fd;
};

int loop_init(struct loop *loop);
void loop_deinit(struct loop *loop);
/* Waits for one source and returns what its function did. */
int loop_run_once(struct loop *loop);

/* `ready` is called while `fd` can be read or is hung up. The descriptor stays the caller's. */
int loop_add(struct loop *loop, struct loop_source *source, int fd,
	     int (*ready)(struct loop_source *));
/* A timer that is not running yet. */
int loop_add_timer(struct loop *loop, struct loop_source *source,
		   int (*ready)(struct loop_source *));
/* `ready` is called whenever the wall clock has been set. */
int loop_add_clock_watch(struct loop *loop, struct loop_source *source,
			 int (*ready)(struct loop_source *));
/* Fires once, at this monotonic time; 0 stops it. */
void loop_set_timer(struct loop_source *timer, int64_t deadline_ns);
void loop_remove(struct loop_source *source);
