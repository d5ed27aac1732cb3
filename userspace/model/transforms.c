/* Calls of class file hooks. A hook may load classes, so its thread's calls nest. */
#include "model/internal.h"
#include "util/cleanup.h"

static struct hook_call *innermost_on(const struct model *model, uint32_t thread)
{
	for (size_t i = model->hook_calls.count; i > 0; i--)
		if (model->hook_calls.items[i - 1].thread == thread)
			return &model->hook_calls.items[i - 1];
	return NULL;
}

static struct hook_call take(struct model *model, struct hook_call *call)
{
	struct hook_call taken = *call;
	const struct hook_call *end = model->hook_calls.items + --model->hook_calls.count;

	memmove(call, call + 1, (end - call) * sizeof(*call));
	return taken;
}

/* Stacks grow down, so a call with a frame below this one has ended unseen. */
static struct hook_call *unwind_to(struct model *model, const struct observation *observation)
{
	struct hook_call *call;

	while ((call = innermost_on(model, observation->thread)) &&
	       call->frame < observation->frame)
		take(model, call);
	return call && call->frame == observation->frame ? call : NULL;
}

void transforms_observe_call(struct model *model, const struct observation *observation)
{
	const struct env *env = envs_find_certain(model, observation->env.address);
	struct hook_call *stale = unwind_to(model, observation);
	const struct hook_call call = {observation->thread, observation->frame,
				       env ? env->instance : NULL, observation->time_ns};

	if (stale)
		take(model, stale);
	if (!(env && env->internal) &&
	    model_within(model, BOUND_CALLS, model->hook_calls.count < MODEL_MAX_HOOK_CALLS))
		model_fail(model, array_push(&model->hook_calls, call));
}

static void add_time(int64_t *total_ns, int64_t span_ns)
{
	if (span_ns > 0)
		*total_ns += MIN(span_ns, INT64_MAX - *total_ns);
}

void transforms_observe_return(struct model *model, const struct observation *observation)
{
	struct hook_call *open = unwind_to(model, observation);

	if (!open)
		return;

	struct hook_call call = take(model, open), *outer = innermost_on(model, call.thread);
	struct hook_totals *totals = call.instance ? &call.instance->hook : &model->unowned_hook;
	int64_t duration_ns = model_elapsed(model, call.start_ns);

	if (outer)
		add_time(&outer->nested_ns, duration_ns);
	add_time(&totals->time_ns, MAX(duration_ns, 0) - call.nested_ns);
	totals->seen++;
	if (!observation->hook.changed)
		return;
	totals->changed++;
	model_emit(model, class_transform, call.start_ns, .duration = value_span(duration_ns),
		   .agentId = value_agent_id(call.instance),
		   .className = value_string(observation->hook.class_name),
		   .oldSize = value_integer(observation->hook.old_size),
		   .newSize = value_integer(observation->hook.new_size));
}

static void emit_if_new(struct model *model, struct instance *instance, struct hook_totals *totals)
{
	if (take_value(totals->reported, totals->seen) != totals->seen)
		model_emit(model, transform_total, model->now_ns,
			   .agentId = value_agent_id(instance),
			   .classesSeen = value_integer(totals->seen),
			   .classesChanged = value_integer(totals->changed),
			   .totalTime = value_span(totals->time_ns));
}

void transforms_emit_totals(struct model *model)
{
	array_for_each(instance, &model->instances)
		emit_if_new(model, *instance, &(*instance)->hook);
	emit_if_new(model, NULL, &model->unowned_hook);
}
