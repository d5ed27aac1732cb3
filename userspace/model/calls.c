/* Each thread's stack of open calls into agents: startups, VMInit callbacks and unloads. */
#include "model/internal.h"

/* Exists only while its thread has an open call. */
struct call_stack {
	uint32_t thread;
	size_t size;
	struct call *innermost;
	UT_hash_handle hh;
};

static const struct call_end unseen_end = {OUTCOME_UNKNOWN, UNKNOWN, UNKNOWN};

static struct call_stack *stack_find(const struct model *model, uint32_t thread)
{
	struct call_stack *stack;

	HASH_FIND(hh, model->stacks, &thread, sizeof(thread), stack);
	return stack;
}

static struct call_stack *stack_obtain(struct model *model, uint32_t thread)
{
	struct call_stack *stack = stack_find(model, thread);

	if (stack || !(stack = model_allocated(model, calloc(1, sizeof(*stack)))))
		return stack;
	stack->thread = thread;
	HASH_ADD(hh, model->stacks, thread, sizeof(thread), stack);
	if (table_added(stack))
		return stack;
	free(stack);
	model_fail(model, -ENOMEM);
	return NULL;
}

struct call *calls_innermost(const struct model *model, uint32_t thread)
{
	struct call_stack *stack = stack_find(model, thread);

	return stack ? stack->innermost : NULL;
}

static void call_free(struct call *call)
{
	agent_spec_deinit(&call->spec);
	free(call->startup.symbol);
	free(call);
}

static void init_begin(struct model *model, struct call *call, uint64_t address)
{
	const struct env *env = envs_find_certain(model, address);

	call->kind = CALL_INIT;
	call->init_env = address;
	call->instance = env ? env->instance : NULL;
	if (call->instance && env->identity)
		instances_begin_part(call->instance, call);
}

static void init_end(struct model *model, const struct call *call, const struct call_end *end)
{
	model_emit(model, agent_init, call->start_ns, .duration = value_span(end->duration_ns),
		   .agentId = value_agent_id(call->instance),
		   .address = value_integer(call->init_env));
}

static void unload_begin(struct model *model, struct call *call, const struct library_ref *ref)
{
	call->kind = CALL_UNLOAD;
	call->library = libraries_obtain(model, ref, EVIDENCE_OBSERVED);
	call->unload_ordinal = call->library ? libraries_note_unload_call(call->library) : UNKNOWN;
	model_fail(model, agent_spec_from_library(&call->spec, ref));
}

static void unload_end(struct model *model, const struct call *call, const struct call_end *end)
{
	const struct library *library = call->library;

	model_emit(model, agent_unload, call->start_ns, .duration = value_span(end->duration_ns),
		   .libraryId = value_library_id(library),
		   .name = value_string(library ? library->name : call->spec.name),
		   .path = value_string(library ? library->path : call->spec.path),
		   .ordinal = value_integer(call->unload_ordinal),
		   .outcome = value_outcome(end->outcome));
}

/* Ends the thread's innermost call, which must exist. */
static void end_innermost(struct model *model, uint32_t thread, const struct call_end *end)
{
	struct call_stack *stack = stack_find(model, thread);
	struct call *call = stack->innermost;

	stack->innermost = call->outer;
	model->call_count--;
	if (--stack->size == 0) {
		HASH_DEL(model->stacks, stack);
		free(stack);
	}
	switch (call->kind) {
	case CALL_STARTUP:
		startups_end(model, call, end);
		break;
	case CALL_INIT:
		init_end(model, call, end);
		break;
	case CALL_UNLOAD:
		unload_end(model, call, end);
		break;
	}
	if (call->initializes)
		instances_end_part(model, call->instance, end);
	call_free(call);
}

static void end_thread(struct model *model, uint32_t thread, enum outcome outcome)
{
	const struct call *call;

	while ((call = calls_innermost(model, thread))) {
		struct call_end end = {outcome, UNKNOWN, UNKNOWN};

		if (outcome == OUTCOME_NEVER_RETURNED)
			end.duration_ns = model_elapsed(model, call->start_ns);
		end_innermost(model, thread, &end);
	}
}

void calls_end_all(struct model *model, enum outcome outcome)
{
	while (model->stacks)
		end_thread(model, model->stacks->thread, outcome);
}

/* Finds the call with this frame, and ends those inside it: their returns were missed. */
static const struct call *unwind_to(struct model *model, uint32_t thread, uint64_t frame)
{
	const struct call *call = calls_innermost(model, thread);

	while (call && call->frame != frame)
		call = call->outer;
	while (call && calls_innermost(model, thread) != call)
		end_innermost(model, thread, &unseen_end);
	return call;
}

void calls_observe_return(struct model *model, const struct observation *observation)
{
	const struct call *call = unwind_to(model, observation->thread, observation->frame);

	if (call)
		end_innermost(model, observation->thread,
			      &(struct call_end){OUTCOME_RETURNED,
						 model_elapsed(model, call->start_ns),
						 observation->return_code});
}

void calls_observe_call(struct model *model, const struct observation *observation)
{
	struct call_stack *stack;
	struct call *call;

	/* Two open calls cannot share a frame, so the earlier one has ended. */
	if (unwind_to(model, observation->thread, observation->frame))
		end_innermost(model, observation->thread, &unseen_end);
	call = model_allocated(model, calloc(1, sizeof(*call)));
	stack = call ? stack_obtain(model, observation->thread) : NULL;
	if (!stack) {
		free(call);
		return;
	}
	call->frame = observation->frame;
	call->start_ns = observation->time_ns;
	call->outer = stack->innermost;
	stack->innermost = call;
	stack->size++;
	model->call_count++;

	if (observation->kind == OBSERVED_STARTUP_CALL)
		startups_begin(model, call, observation);
	else if (observation->kind == OBSERVED_INIT_CALL)
		init_begin(model, call, observation->env.address);
	else
		unload_begin(model, call, &observation->unload.library);

	/* The outer calls go too, or they would be credited with this one's envs. */
	if (!model_within(model, BOUND_CALLS,
			  stack->size <= MODEL_MAX_THREAD_CALLS &&
				  model->call_count <= MODEL_MAX_CALLS))
		end_thread(model, observation->thread, OUTCOME_UNKNOWN);
}

void calls_deinit(struct model *model)
{
	for (struct call_stack *stack = model->stacks; stack; stack = stack->hh.next) {
		while (stack->innermost) {
			struct call *call = stack->innermost;

			stack->innermost = call->outer;
			call_free(call);
		}
	}
	table_free_all(model->stacks, free);
}
