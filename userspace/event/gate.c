#include "event/gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "util/array.h"

#define QUEUE_SIZE ((size_t)2 << 20)

struct gate {
	struct jvmsnoop_stage stage;
	pthread_mutex_t stages_lock; /* held in every call to the stages behind the gate */
	pthread_mutex_t turn_lock;
	pthread_cond_t turn_moved;
	_Atomic uint64_t tickets, turn;
	_Atomic int error;
};

struct gate_sink {
	struct jvmsnoop_sink sink;
	struct gate *gate;
	const struct jvmsnoop_type *type;
	struct jvmsnoop_sink *next;
};

struct queued_event {
	struct queued_event *next;
	struct jvmsnoop_sink *sink;
	const struct jvmsnoop_value *values;
};

/* Calls reach the gate through other stages, which know nothing of lanes. */
static _Thread_local struct lane *current_lane;

static void lock_stages(struct gate *gate)
{
	if (!current_lane || !current_lane->has_lock)
		pthread_mutex_lock(&gate->stages_lock);
}

static void unlock_stages(struct gate *gate)
{
	if (!current_lane || !current_lane->has_lock)
		pthread_mutex_unlock(&gate->stages_lock);
}

static int send_event(struct gate *gate, struct jvmsnoop_sink *sink,
		      const struct jvmsnoop_value *values)
{
	lock_stages(gate);

	int error = gate->error ?: sink->accept(sink, values);

	unlock_stages(gate);
	return error;
}

static const struct jvmsnoop_value *copy_fields(struct arena *arena,
						const struct jvmsnoop_type *type,
						const struct jvmsnoop_value *values);

/* Makes `value` point into the arena. False if that is full. */
static bool copy_contents(struct arena *arena, const struct jvmsnoop_field *field,
			  struct jvmsnoop_value *value)
{
	if (value->kind == JVMSNOOP_STRING)
		return (value->string = arena_copy(arena, value->string, value->size));
	if (value->kind == JVMSNOOP_STRUCT)
		return (value->items = copy_fields(arena, field->type, value->items));
	if (value->kind != JVMSNOOP_ARRAY)
		return true;

	struct jvmsnoop_value *items =
		(void *)arena_copy(arena, value->items, value->size * sizeof(*items));

	for (uint32_t i = 0; items && i < value->size; i++)
		if (!copy_contents(arena, field, &items[i]))
			return false;
	return (value->items = items);
}

static const struct jvmsnoop_value *copy_fields(struct arena *arena,
						const struct jvmsnoop_type *type,
						const struct jvmsnoop_value *values)
{
	struct jvmsnoop_value *copy =
		(void *)arena_copy(arena, values, type->field_count * sizeof(*copy));

	for (uint32_t i = 0; copy && i < type->field_count; i++)
		if (!copy_contents(arena, &type->fields[i], &copy[i]))
			return NULL;
	return copy;
}

static bool enqueue(struct lane *lane, struct gate_sink *sink, const struct jvmsnoop_value *values)
{
	struct queued_event *event = arena_alloc(&lane->arena, sizeof(*event));
	const struct jvmsnoop_value *copy = copy_fields(&lane->arena, sink->type, values);

	if (!event || !copy)
		return false;
	*event = (struct queued_event){.sink = sink->next, .values = copy};
	*lane->queue_end = event;
	lane->queue_end = &event->next;
	return true;
}

static int gate_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *values)
{
	struct gate_sink *sink = container_of(base, struct gate_sink, sink);
	struct lane *lane = current_lane;

	if (lane && !lane->has_turn) {
		if (sink->gate->turn != lane->ticket && enqueue(lane, sink, values))
			return 0;
		lane_await_turn(lane, 0);
	}
	return send_event(sink->gate, sink->next, values);
}

static void gate_close(struct jvmsnoop_sink *base)
{
	struct gate_sink *sink = container_of(base, struct gate_sink, sink);

	if (current_lane && current_lane->queue)
		lane_await_turn(current_lane, 0);
	lock_stages(sink->gate);
	jvmsnoop_close(sink->next);
	unlock_stages(sink->gate);
	free(sink);
}

static int gate_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		     struct jvmsnoop_sink **ret)
{
	struct gate *gate = container_of(stage, struct gate, stage);
	struct gate_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return -ENOMEM;
	*sink = (struct gate_sink){{gate_accept, gate_close}, gate, type};
	lock_stages(gate);

	int error = jvmsnoop_open(stage->next, type, &sink->next);

	unlock_stages(gate);
	*ret = !error && sink->next ? &sink->sink : NULL;
	if (!*ret)
		free(sink);
	return error;
}

static void gate_free(struct jvmsnoop_stage *stage)
{
	free(container_of(stage, struct gate, stage));
}

static bool is_ordered(const struct jvmsnoop_stage *stage)
{
	return stage->flags & JVMSNOOP_STAGE_ORDERED || stage->idle || stage->end_chunk;
}

int gate_get(struct chain *chain, struct gate **ret)
{
	struct jvmsnoop_stage **link = &chain->first;

	while (*link && (*link)->open != gate_open && !is_ordered(*link))
		link = &(*link)->next;
	if (!*link || (*link)->open != gate_open) {
		struct gate *gate = malloc(sizeof(*gate));

		if (!gate)
			return -ENOMEM;
		*gate = (struct gate){
			.stage = {.open = gate_open, .free = gate_free, .next = *link},
			.stages_lock = PTHREAD_MUTEX_INITIALIZER,
			.turn_lock = PTHREAD_MUTEX_INITIALIZER,
			.turn_moved = PTHREAD_COND_INITIALIZER,
		};
		*link = &gate->stage;
	}
	*ret = container_of(*link, struct gate, stage);
	return 0;
}

int gate_error(const struct gate *gate)
{
	return gate->error;
}

void lane_enter(struct lane *lane, struct gate *gate)
{
	*lane = (struct lane){.gate = gate, .ticket = gate->tickets++, .arena.limit = QUEUE_SIZE};
	lane->queue_end = &lane->queue;
	current_lane = lane;
}

void lane_lock(struct lane *lane)
{
	pthread_mutex_lock(&lane->gate->stages_lock);
	lane->has_lock = true;
}

void lane_unlock(struct lane *lane)
{
	lane->has_lock = false;
	pthread_mutex_unlock(&lane->gate->stages_lock);
}

static void wait_for_turn(struct lane *lane)
{
	struct gate *gate = lane->gate;
	bool had_lock = lane->has_lock;

	/* The lanes ahead need the stages to finish. */
	if (had_lock)
		lane_unlock(lane);
	pthread_mutex_lock(&gate->turn_lock);
	while (gate->turn != lane->ticket)
		pthread_cond_wait(&gate->turn_moved, &gate->turn_lock);
	pthread_mutex_unlock(&gate->turn_lock);
	if (had_lock)
		lane_lock(lane);
	lane->has_turn = true;
}

void lane_await_turn(struct lane *lane, int error)
{
	struct gate *gate = lane->gate;

	if (!lane->has_turn)
		wait_for_turn(lane);
	for (; lane->queue; lane->queue = lane->queue->next)
		gate->error = send_event(gate, lane->queue->sink, lane->queue->values);
	arena_deinit(&lane->arena);
	gate->error = gate->error ?: error;
}

void lane_leave(struct lane *lane)
{
	struct gate *gate = lane->gate;

	current_lane = NULL;
	pthread_mutex_lock(&gate->turn_lock);
	gate->turn++;
	pthread_cond_broadcast(&gate->turn_moved);
	pthread_mutex_unlock(&gate->turn_lock);
}
