#include "event/forward.h"

#include "util/cleanup.h"

static int forward_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *values)
{
	struct forward_sink *sink = (struct forward_sink *)base;
	int error = sink->take(sink, values);
	int next_error = jvmsnoop_accept(sink->next, values);

	return error ?: next_error;
}

static void forward_close(struct jvmsnoop_sink *base)
{
	jvmsnoop_close(((struct forward_sink *)base)->next);
	free(base);
}

int forward_sink_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      int (*take)(struct forward_sink *sink, const struct jvmsnoop_value *values),
		      size_t size, struct jvmsnoop_sink **ret)
{
	_cleanup_free_ struct forward_sink *sink = calloc(1, size);

	if (!sink)
		return -ENOMEM;
	*sink = (struct forward_sink){.sink = {forward_accept, forward_close},
				      .stage = stage,
				      .type = type,
				      .take = take};

	int error = jvmsnoop_open(stage->next, type, &sink->next);

	if (error)
		return error;
	*ret = &take_ptr(sink)->sink;
	return 0;
}

struct bound_sink {
	struct forward_sink forward;
	int (*visit)(struct jvmsnoop_stage *, enum event_id, const struct jvmsnoop_value *);
	enum event_id id;
	struct event_binding binding;
};

static int bound_take(struct forward_sink *forward, const struct jvmsnoop_value *source)
{
	struct bound_sink *sink = (struct bound_sink *)forward;
	struct jvmsnoop_value values[EVENT_MAX_FIELDS];

	event_binding_apply(&sink->binding, source, values);
	return sink->visit(forward->stage, sink->id, values);
}

int bound_sink_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		    int (*visit)(struct jvmsnoop_stage *, enum event_id,
				 const struct jvmsnoop_value *),
		    struct jvmsnoop_sink **ret)
{
	int id = event_id_by_name(type->name);
	int error =
		id < 0 ? jvmsnoop_open(stage->next, type, ret)
		       : forward_sink_open(stage, type, bound_take, sizeof(struct bound_sink), ret);

	if (error || id < 0)
		return error;

	struct bound_sink *sink = (struct bound_sink *)*ret;

	sink->visit = visit;
	sink->id = id;
	event_binding_init(&sink->binding, id, type);
	return 0;
}
