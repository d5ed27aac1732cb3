#include "event/stack_depth.h"

#include "event/schema.h"
#include "util/array.h"

struct depth_stage {
	struct jvmsnoop_stage stage;
	uint32_t depth;
};

struct depth_sink {
	struct jvmsnoop_sink sink, *next;
	uint32_t depth;
	uint32_t event_size, trace_size; /* in values */
	int trace, frames, truncated;	 /* indexes of fields; the last may be -1 */
	struct jvmsnoop_value copy[];	 /* of the event, then of its trace */
};

static int depth_accept(struct jvmsnoop_sink *base, const struct jvmsnoop_value *values)
{
	struct depth_sink *sink = container_of(base, struct depth_sink, sink);
	const struct jvmsnoop_value *whole = &values[sink->trace];
	struct jvmsnoop_value *trace = sink->copy + sink->event_size;

	if (whole->kind != JVMSNOOP_STRUCT || whole->items[sink->frames].kind != JVMSNOOP_ARRAY ||
	    whole->items[sink->frames].size <= sink->depth)
		return jvmsnoop_accept(sink->next, values);
	memcpy(sink->copy, values, sink->event_size * sizeof(*values));
	memcpy(trace, whole->items, sink->trace_size * sizeof(*values));
	sink->copy[sink->trace].items = trace;
	trace[sink->frames].size = sink->depth;
	if (sink->truncated >= 0 && trace[sink->truncated].kind == JVMSNOOP_BOOLEAN)
		trace[sink->truncated] = value_boolean(true);
	return jvmsnoop_accept(sink->next, sink->copy);
}

static void depth_close(struct jvmsnoop_sink *base)
{
	struct depth_sink *sink = container_of(base, struct depth_sink, sink);

	jvmsnoop_close(sink->next);
	free(sink);
}

static int depth_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	int trace = event_field_index(type, "stackTrace");
	const struct jvmsnoop_type *trace_type = trace < 0 ? NULL : type->fields[trace].type;
	int frames = trace_type ? event_field_index(trace_type, "frames") : -1;
	int error = jvmsnoop_open(stage->next, type, ret);

	if (error || !*ret || frames < 0)
		return error;

	size_t values = (size_t)type->field_count + trace_type->field_count;
	struct depth_sink *sink = malloc(sizeof(*sink) + values * sizeof(*sink->copy));

	if (!sink) {
		jvmsnoop_close(*ret);
		*ret = NULL;
		return -ENOMEM;
	}
	*sink = (struct depth_sink){
		.sink = {depth_accept, depth_close},
		.next = *ret,
		.depth = container_of(stage, struct depth_stage, stage)->depth,
		.event_size = type->field_count,
		.trace_size = trace_type->field_count,
		.trace = trace,
		.frames = frames,
		.truncated = event_field_index(trace_type, "truncated"),
	};
	*ret = &sink->sink;
	return 0;
}

int stack_depth_stage_add(struct chain *chain, uint32_t frames)
{
	struct depth_stage stage = {{.open = depth_open, .free = stage_free}, frames};

	return chain_add(chain, stage) ? 0 : -ENOMEM;
}
