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
