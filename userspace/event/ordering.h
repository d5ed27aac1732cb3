/*
 * Keeps the promise of JVMSNOOP_STAGE_ORDERED for a source with several threads.
 *
 * The ordering is a stage that stands before the first ordered one. Each piece of work, such as a
 * chunk, runs in a task, and tasks take turns in the order in which they were entered. The task
 * whose turn it is passes its events straight through. The others queue copies of theirs, and
 * wait when their queue is full. A thread without a task passes straight through too.
 */
#pragma once

#include "event/chain.h"
#include "util/arena.h"

struct ordering;

/* Belongs to the thread that enters it, which has one task at a time. */
struct task {
	struct ordering *ordering;
	uint64_t ticket;
	bool has_turn, has_lock;
	struct arena arena;
	struct queued_event *queue, **queue_end;
};

/* Finds the ordering of a finished chain, or puts one in. The chain owns it. */
int ordering_get(struct chain *chain, struct ordering **ret);
/* The first error that a task has met, in the order of their turns. It stops all tasks. */
int ordering_error(const struct ordering *ordering);

void task_enter(struct task *task, struct ordering *ordering);
/* Keeps other threads out of the ordered stages, as a run of calls is faster that way. */
void task_lock(struct task *task);
void task_unlock(struct task *task);
/* Waits for the task's turn and sends what it has queued. `error` is what its own work met. */
void task_await_turn(struct task *task, int error);
/* Hands the turn on, which the task must have. */
void task_leave(struct task *task);
