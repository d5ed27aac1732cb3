/* What agents do through their envs. The first calls of a kind are events, and the rest sums. */
#include "model/internal.h"
#include "util/buffer.h"
#include "util/cleanup.h"

static const char *const action_names[] = {
	[ACTION_ADD_CAPABILITIES] = "add-capabilities",
	[ACTION_HOOK_ON] = "hook-on",
	[ACTION_HOOK_OFF] = "hook-off",
	[ACTION_RETRANSFORM] = "retransform",
	[ACTION_REDEFINE] = "redefine",
	[ACTION_FORCE_GC] = "force-gc",
};

/* The bits of jvmtiCapabilities. Releases only add to them. */
static const char *const capability_names[] = {
	"can_tag_objects",
	"can_generate_field_modification_events",
	"can_generate_field_access_events",
	"can_get_bytecodes",
	"can_get_synthetic_attribute",
	"can_get_owned_monitor_info",
	"can_get_current_contended_monitor",
	"can_get_monitor_info",
	"can_pop_frame",
	"can_redefine_classes",
	"can_signal_thread",
	"can_get_source_file_name",
	"can_get_line_numbers",
	"can_get_source_debug_extension",
	"can_access_local_variables",
	"can_maintain_original_method_order",
	"can_generate_single_step_events",
	"can_generate_exception_events",
	"can_generate_frame_pop_events",
	"can_generate_breakpoint_events",
	"can_suspend",
	"can_redefine_any_class",
	"can_get_current_thread_cpu_time",
	"can_get_thread_cpu_time",
	"can_generate_method_entry_events",
	"can_generate_method_exit_events",
	"can_generate_all_class_hook_events",
	"can_generate_compiled_method_load_events",
	"can_generate_monitor_events",
	"can_generate_vm_object_alloc_events",
	"can_generate_native_method_bind_events",
	"can_generate_garbage_collection_events",
	"can_generate_object_free_events",
	"can_force_early_return",
	"can_get_owned_monitor_stack_depth_info",
	"can_get_constant_pool",
	"can_set_native_method_prefix",
	"can_retransform_classes",
	"can_retransform_any_class",
	"can_generate_resource_exhaustion_heap_events",
	"can_generate_resource_exhaustion_threads_events",
	"can_generate_early_vmstart",
	"can_generate_early_class_hook_events",
	"can_generate_sampled_object_alloc_events",
	"can_support_virtual_threads",
};

static const char *name_capabilities(const uint64_t words[2], struct buffer *names)
{
	for (size_t bit = 0; bit < 128; bit++) {
		if (!(words[bit / 64] >> bit % 64 & 1))
			continue;
		if (names->size)
			buffer_append_char(names, ',');
		if (bit < ARRAY_SIZE(capability_names))
			buffer_append_string(names, capability_names[bit]);
		else
			buffer_printf(names, "bit_%zu", bit);
	}
	return names->size ? buffer_string(names) : NULL;
}

static void emit_sum(struct model *model, struct action_sum *sum)
{
	_cleanup_(buffer_deinit) struct buffer names = {0};
	const struct agent_action *total = &sum->total;

	if (!sum->calls)
		return;
	model_emit(model, agent_action, total->start_ns, .duration = value_span(sum->duration_ns),
		   .agentId = value_integer(sum->agent_id), .address = value_integer(total->env),
		   .action = value_string(action_names[total->kind]),
		   .detail = value_string(name_capabilities(total->capabilities, &names)),
		   .count = value_integer(sum->count), .result = value_integer(total->result),
		   .calls = value_integer(sum->calls));
	model_fail(model, names.failed ? -ENOMEM : 0);
	sum->calls = 0;
}

void actions_emit_sums(struct model *model)
{
	array_for_each(sum, &model->action_sums)
		emit_sum(model, sum);
}

static struct action_sum *sum_obtain(struct model *model, const struct agent_action *action,
				     int64_t agent_id)
{
	array_for_each(sum, &model->action_sums)
		if (sum->total.env == action->env && sum->total.kind == action->kind &&
		    sum->total.result == action->result && sum->agent_id == agent_id)
			return sum;
	if (model->action_sums.count == MODEL_MAX_ACTION_SUMS) {
		actions_emit_sums(model);
		model->action_sums.count = 0;
	}

	struct action_sum *sum = model_allocated(model, array_append(&model->action_sums));

	if (sum)
		*sum = (struct action_sum){.total = *action, .agent_id = agent_id};
	return sum;
}

static void sum_add(struct action_sum *sum, const struct agent_action *action, int64_t duration_ns)
{
	if (sum->calls++ == 0) {
		sum->total = *action;
		sum->count = sum->duration_ns = 0;
	}
	sum->count += action->count;
	sum->total.capabilities[0] |= action->capabilities[0];
	sum->total.capabilities[1] |= action->capabilities[1];
	if (duration_ns == UNKNOWN || sum->duration_ns == UNKNOWN ||
	    __builtin_add_overflow(sum->duration_ns, duration_ns, &sum->duration_ns))
		sum->duration_ns = UNKNOWN;
}

void actions_observe_forcing_gc(struct model *model, const struct observation *observation)
{
	const struct env *env = envs_find_certain(model, observation->env.address);

	collections_end_requests(model, observation->thread, TRIGGER_JVMTI);
	collections_begin_request(
		model, (struct gc_request){
			       .triggers = TRIGGER_JVMTI,
			       .thread = observation->thread,
			       .agent_id = env ? model_agent_of_env(model, env->address) : UNKNOWN,
			       .attach_id = attaches_id_on(model, observation->thread),
		       });
}

void actions_observe(struct model *model, const struct observation *observation)
{
	const struct agent_action *action = &observation->action;
	const struct env *env = envs_find_certain(model, action->env);

	if (action->kind == ACTION_FORCE_GC)
		collections_end_requests(model, observation->thread, TRIGGER_JVMTI);
	if ((env && env->internal) || action->kind >= ARRAY_SIZE(action_names))
		return;

	struct action_sum *sum = sum_obtain(model, action, model_agent_of_env(model, action->env));

	if (!sum)
		return;
	if (model_elapsed(model, take_value(sum->last_ns, model->now_ns)) > MODEL_ACTION_PAUSE_NS)
		sum->singles = 0;
	sum_add(sum, action, model_elapsed(model, action->start_ns));
	if (sum->singles < MODEL_SINGLE_ACTIONS) {
		sum->singles++;
		emit_sum(model, sum);
	}
}
