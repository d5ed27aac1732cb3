#include "event/ordering.h"

#include <pthread.h>
#include <stdatomic.h>

#include "event/copy.h"
#include "util/array.h"

#define QUEUE_SIZE ((size_t)2 << 20)

struct ordering {
	struct jvmsnoop_stage stage;
	pthread_mutex_t stages_lock; /* held in every call to the stages behind the ordering */
	pthread_mutex_t turn_lock;
	pthread_cond_t turn_moved;
	_Atomic uint64_t tickets, turn;
	_Atomic int error;
};

struct ordering_sink {
	struct jvmsnoop_sink sink;
	struct ordering *ordering;
	const struct jvmsnoop_type *type;
	struct jvmsnoop_sink *next;
};

struct queued_event {
	struct queued_event *next;
	struct jvmsnoop_sink *sink;
	struct jvmsnoop_value values[];
};

/* Calls reach the ordering through other stages, which know nothing of tasks. */
static _Thread_local struct task *current_task;

static void lock_stages(struct ordering *ordering)
{
	if (!current_task || !current_task->has_lock)
		pthread_mutex_lock(&ordering->stages_lock);
}

static void unlock_stages(struct ordering *ordering)
{
	if (!current_task || !current_task->has_lock)
		pthread_mutex_unlock(&ordering->stages_lock);
}

static int send_event(struct ordering *ordering, struct jvmsnoop_sink *sink,
		      const struct jvmsnoop_value *values)
{
	lock_stages(ordering);

	int error = ordering->error ?: sink->accept(sink, values);

	unlock_stages(ordering);
	return error;
}

static bool enqueue(struct task *task, struct ordering_sink *sink,
		    const struct jvmsnoop_value *values)
{
	struct queued_event *event = arena_alloc(
		&task->arena, sizeof(*event) + sink->type->field_count * sizeof(*values));

	if (!event || event_copy(sink->type, values, &task->arena, event->values))
		return false;
	event->next = NULL;
	event->sink = sink->next;
	*task->queue_end = event;
	task->queue_end = &event->next;
	return true;
}

static int ordering_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *values)
{
	struct ordering_sink *sink = container_of(base, struct ordering_sink, sink);
	struct task *task = current_task;

	if (task && !task->has_turn) {
		if (sink->ordering->turn != task->ticket && enqueue(task, sink, values))
			return 0;
		task_await_turn(task, 0);
	}
	return send_event(sink->ordering, sink->next, values);
}

static void ordering_close(struct jvmsnoop_sink *base)
{
	struct ordering_sink *sink = container_of(base, struct ordering_sink, sink);

	if (current_task && current_task->queue)
		task_await_turn(current_task, 0);
	lock_stages(sink->ordering);
	jvmsnoop_close(sink->next);
	unlock_stages(sink->ordering);
	free(sink);
}

static int ordering_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
			 struct jvmsnoop_sink **ret)
{
	struct ordering *ordering = container_of(stage, struct ordering, stage);
	struct ordering_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return -ENOMEM;
	*sink = (struct ordering_sink){{ordering_accept, ordering_close}, ordering, type};
	lock_stages(ordering);

	int error = jvmsnoop_open(stage->next, type, &sink->next);

	unlock_stages(ordering);
	*ret = !error && sink->next ? &sink->sink : NULL;
	if (!*ret)
		free(sink);
	return error;
}

static bool is_ordered(const struct jvmsnoop_stage *stage)
{
	return stage->flags & JVMSNOOP_STAGE_ORDERED || stage->idle || stage->end_chunk;
}

int ordering_get(struct chain *chain, struct ordering **ret)
{
	struct jvmsnoop_stage **link = &chain->first;

	while (*link && (*link)->open != ordering_open && !is_ordered(*link))
		link = &(*link)->next;
	if (!*link || (*link)->open != ordering_open) {
		struct ordering *ordering = malloc(sizeof(*ordering));

		if (!ordering)
			return -ENOMEM;
		*ordering = (struct ordering){
			.stage = {.open = ordering_open, .free = stage_free, .next = *link},
			.stages_lock = PTHREAD_MUTEX_INITIALIZER,
			.turn_lock = PTHREAD_MUTEX_INITIALIZER,
			.turn_moved = PTHREAD_COND_INITIALIZER,
		};
		*link = &ordering->stage;
	}
	*ret = container_of(*link, struct ordering, stage);
	return 0;
}

int ordering_error(const struct ordering *ordering)
{
	return ordering->error;
}

void task_enter(struct task *task, struct ordering *ordering)
{
	*task = (struct task){
		.ordering = ordering, .ticket = ordering->tickets++, .arena.limit = QUEUE_SIZE};
	task->queue_end = &task->queue;
	current_task = task;
}

void task_lock(struct task *task)
{
	pthread_mutex_lock(&task->ordering->stages_lock);
	task->has_lock = true;
}

void task_unlock(struct task *task)
{
	task->has_lock = false;
	pthread_mutex_unlock(&task->ordering->stages_lock);
}

static void wait_for_turn(struct task *task)
{
	struct ordering *ordering = task->ordering;
	bool had_lock = task->has_lock;

	/* The tasks ahead need the stages to finish. */
	if (had_lock)
		task_unlock(task);
	pthread_mutex_lock(&ordering->turn_lock);
	while (ordering->turn != task->ticket)
		pthread_cond_wait(&ordering->turn_moved, &ordering->turn_lock);
	pthread_mutex_unlock(&ordering->turn_lock);
	if (had_lock)
		task_lock(task);
	task->has_turn = true;
}

void task_await_turn(struct task *task, int error)
{
	struct ordering *ordering = task->ordering;

	if (!task->has_turn)
		wait_for_turn(task);
	for (; task->queue; task->queue = task->queue->next)
		ordering->error = send_event(ordering, task->queue->sink, task->queue->values);
	arena_deinit(&task->arena);
	ordering->error = ordering->error ?: error;
}

void task_leave(struct task *task)
{
	struct ordering *ordering = task->ordering;

	current_task = NULL;
	pthread_mutex_lock(&ordering->turn_lock);
	ordering->turn++;
	pthread_cond_broadcast(&ordering->turn_moved);
	pthread_mutex_unlock(&ordering->turn_lock);
}
