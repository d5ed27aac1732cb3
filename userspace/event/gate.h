/*
 * Keeps the promise of JVMSNOOP_STAGE_ORDERED for a source with several threads.
 *
 * The gate is a stage that stands before the first ordered one. Each piece of work, such as a
 * chunk, runs in a lane, and lanes take turns in the order in which they were entered. The lane
 * whose turn it is passes its events straight through. The others queue copies of theirs, and
 * wait when their queue is full. A thread without a lane passes straight through too.
 */
#pragma once

#include "event/chain.h"
#include "util/arena.h"

struct gate;

/* Belongs to the thread that enters it, which has one lane at a time. */
struct lane {
	struct gate *gate;
	uint64_t ticket;
	bool has_turn, has_lock;
	struct arena arena;
	struct queued_event *queue, **queue_end;
};

/* Finds the gate of a finished chain, or puts one in. The chain owns it. */
int gate_get(struct chain *chain, struct gate **ret);
/* The first error that a lane has met, in the order of their turns. It stops all lanes. */
int gate_error(const struct gate *gate);

void lane_enter(struct lane *lane, struct gate *gate);
/* Keeps other threads out of the ordered stages, as a run of calls is faster that way. */
void lane_lock(struct lane *lane);
void lane_unlock(struct lane *lane);
/* Waits for the lane's turn and sends what it has queued. `error` is what its own work met. */
void lane_await_turn(struct lane *lane, int error);
/* Hands the turn on, which the lane must have. */
void lane_leave(struct lane *lane);
