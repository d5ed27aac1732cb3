#include "event/emitter.h"

#include "event/copy.h"
#include "util/cleanup.h"

void emitter_init(struct emitter *emitter, struct jvmsnoop_stage *stage)
{
	*emitter = (struct emitter){.stage = stage};
}

void emitter_deinit(struct emitter *emitter)
{
	for (int id = 0; id < EVENT_COUNT; id++)
		jvmsnoop_close(emitter->sinks[id]);
	*emitter = (struct emitter){0};
}

int emitter_send(struct emitter *emitter, enum event_id id, const struct jvmsnoop_value *values)
{
	if (!emitter->opened[id]) {
		const struct jvmsnoop_type *type =
			&event_types_by_origin[emitter->origin * EVENT_COUNT + id];
		int error = jvmsnoop_open(emitter->stage, type, &emitter->sinks[id]);

		if (error)
			return error;
		emitter->opened[id] = true;
	}
	if (!emitter->sinks[id])
		return 0;

	_cleanup_(arena_deinit) struct arena arena = {.block_size = 1000};
	struct jvmsnoop_value safe[EVENT_MAX_FIELDS] = {0};

	return event_copy_safe(&event_types[id], values, &arena, safe)
		       ?: jvmsnoop_accept(emitter->sinks[id], safe);
}
