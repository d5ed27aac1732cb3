/*
 * Helpers: short-lived processes that make the calls which a target's file system can stall.
 *
 * A thread would not do. A request that a FUSE server has taken cannot be interrupted, and a
 * process cannot end while one of its threads waits so. A helper shares our memory, so a job is
 * plain C with plain results. But it has its own descriptors, of which it keeps only those that the
 * job names, and one that hangs is left behind without holding a probe, a lock or a pipe of ours.
 *
 * So a job must own all that `run` uses, and `run` must leave no descriptor of its own in the job,
 * but for `path_fd`. Nor may it map a target's file, as that takes the lock on the shared memory.
 * We hold such files only by O_PATH: closing any other descriptor asks the file system too.
 */
#pragma once

#include <stdatomic.h>

#include "host/process.h"
#include "util/clock.h"
#include "util/loop.h"

/* A helper is abandoned when it has waited this long in one call, or has taken this long in all. */
#define HELPER_STALL_NS (2 * NS_PER_S)
#define HELPER_CALL_STALL_NS (800 * NS_PER_MS) /* as someone waits for that one */
#define HELPER_TIME_LIMIT_NS (60 * NS_PER_S)
#define HELPER_FDS 4

/* Embed it, and fill it with helper_job_init(). */
struct helper_job {
	void (*run)(struct helper_job *job);
	/*
	 * These two run on our side. With an error, `run` may still be under way, or never begin:
	 * leave its results alone. -ETIMEDOUT means that this job or an earlier one of its queue
	 * hangs. `free` comes later, and never if the helper outlasts helpers_deinit().
	 */
	void (*done)(struct helper_job *job, int error);
	void (*free)(struct helper_job *job);
	struct process process; /* the target; dir_fd is -1 without one */
	int path_fd;		/* -1, or an O_PATH descriptor that `run` hands back */

	int fds[HELPER_FDS];
	size_t fd_count;
	bool borrows_fds;
	struct helpers *helpers;
	struct helper_queue *queue;
	enum {
		JOB_WAITING,
		JOB_RUNNING,
		JOB_ABANDONED
	} state;
	_Atomic pid_t pid;
	bool has_ended;
	int error, channel;
	int64_t age_ns, stalled_ns, cpu_ns;
	struct helper_job *prev, *next;
};

/* Its jobs run one at a time, in order. Each JVM has its own, and so its share. Zeroed at first. */
struct helper_queue {
	int jobs; /* whose `done` is still to come */
	struct helper_job *current;
};

struct helpers {
	/* May be set. It is called after jobs are done; in the loop, its error ends that. */
	int (*idle)(struct helpers *helpers);
	int64_t stall_ns;
	struct helper_job *jobs;
	int ended_fd;
	int64_t checked_ns;
	struct loop_source on_ended, on_check;
};

/* Without a loop, only helpers_wait() makes progress. Deinit it whatever this returns. */
int helpers_init(struct helpers *helpers, struct loop *loop);
void helpers_deinit(struct helpers *helpers);
/* Whether any job's `done` is still to come. */
bool helpers_are_busy(const struct helpers *helpers);
/* Waits until none is. After that monotonic time, all jobs are done at once, with -ETIMEDOUT. */
void helpers_wait(struct helpers *helpers, int64_t deadline_ns);

/* `process` may be NULL. */
void helper_job_init(struct helper_job *job, const struct process *process,
		     void (*run)(struct helper_job *), void (*done)(struct helper_job *, int),
		     void (*free)(struct helper_job *));
/* Gives the job a copy of a descriptor, and returns the number under which `run` has it. */
int helper_job_keep_fd(struct helper_job *job, int fd);
/* Takes over the job. Its `done` is never called from here. */
void helper_submit(struct helpers *helpers, struct helper_queue *queue, struct helper_job *job);
/* The queue's jobs are dropped or abandoned, and get no `done`. */
void helper_queue_cancel(struct helpers *helpers, struct helper_queue *queue);
/*
 * Runs `function` as a job of its own, and waits. It may use our memory and `fds`, but after an
 * error it may go on doing so: then all that it uses must be left allocated, and alone.
 */
int helper_call(void (*function)(void *), void *argument, const int *fds, size_t fd_count);

/* For an error that `done` was given, as the end of a sentence. */
const char *helper_describe_error(int error);
