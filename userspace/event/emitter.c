#include "event/emitter.h"

#include <errno.h>

#include "util/text.h"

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

static int accept_escaped(struct jvmsnoop_sink *sink, const struct jvmsnoop_value *values,
			  const struct jvmsnoop_type *type)
{
	uint32_t count = type->field_count;
	struct jvmsnoop_value safe[EVENT_MAX_FIELDS] = {0};
	struct buffer escaped[EVENT_MAX_FIELDS] = {0};
	int error = 0;

	for (uint32_t i = 0; i < count; i++) {
		safe[i] = values[i];
		/* JFR has no unset boolean, and every output must say the same. */
		if (type->fields[i].kind == JVMSNOOP_BOOLEAN)
			safe[i] = value_boolean(value_is_true(safe[i]));
		if (safe[i].kind != JVMSNOOP_STRING || text_is_plain(safe[i].string, safe[i].size))
			continue;
		text_append_escaped(&escaped[i], safe[i].string, safe[i].size);
		safe[i] = value_string(buffer_string(&escaped[i]));
		if (escaped[i].failed)
			error = -ENOMEM;
	}
	error = error ?: sink->accept(sink, safe);
	for (uint32_t i = 0; i < count; i++)
		buffer_deinit(&escaped[i]);
	return error;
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
	return accept_escaped(emitter->sinks[id], values, &event_types[id]);
}
