#include "model/internal.h"
#include "util/cleanup.h"
#include "util/text.h"

static const char *const bound_details[BOUND_COUNT] = {
	[BOUND_CALLS] = "too many calls into agents at once; some are not recorded",
	[BOUND_LIBRARIES] = "too many agent libraries; further ones have no libraryId",
	[BOUND_ENVS] = "too many JVMTI envs; further ones are not counted as agents",
	[BOUND_INSTANCES] = "too many agent instances; further ones are not reported",
	[BOUND_NODES] =
		"too many agent loads; further ones are not read from memory or matched to files",
};

struct jvmsnoop_value value_evidence(enum evidence evidence)
{
	static const char *const names[] = {
		[EVIDENCE_OBSERVED] = "observed",
		[EVIDENCE_RECOVERED] = "recovered",
		[EVIDENCE_INFERRED] = "inferred",
	};

	return value_string(names[evidence]);
}

struct jvmsnoop_value value_outcome(enum outcome outcome)
{
	static const char *const names[] = {
		[OUTCOME_UNKNOWN] = NULL,
		[OUTCOME_RETURNED] = "returned",
		[OUTCOME_NEVER_RETURNED] = "never-returned",
		[OUTCOME_LIBRARY_NOT_LOADED] = "library-not-loaded",
		[OUTCOME_ENTRY_POINT_MISSING] = "entry-point-missing",
		[OUTCOME_REFUSED] = "refused",
	};

	return value_string(names[outcome]);
}

bool model_fail(struct model *model, int error)
{
	model->error = model->error ?: error;
	return error != 0;
}

void *model_allocated(struct model *model, void *memory)
{
	if (!memory)
		model_fail(model, -ENOMEM);
	return memory;
}

static void report_gap(struct model *model, const struct gap *gap)
{
	model_fail(model, emit_gap(model->emitter, gap, model->now_ns, model->pid, model->jvm_id));
}

bool model_within(struct model *model, enum bound bound, bool fits)
{
	if (!fits && !take_value(model->bound_reported[bound], true))
		report_gap(model,
			   &(struct gap){GAP_MAP_FULL, UNKNOWN, UNKNOWN, bound_details[bound]});
	return fits;
}

int64_t model_elapsed(const struct model *model, int64_t start_ns)
{
	int64_t elapsed_ns;

	if (start_ns == UNKNOWN || model->now_ns < start_ns ||
	    __builtin_sub_overflow(model->now_ns, start_ns, &elapsed_ns))
		return UNKNOWN;
	return elapsed_ns;
}

static void observe_process(struct model *model, const struct process_facts *process)
{
	if (model->announced)
		return;
	model->announced = true;
	model->process_start_ns = process->start_time_ns;
	model_emit(model, jvm_process, model->now_ns, .host = value_string(process->host),
		   .nsPid = value_integer(process->ns_pid), .uid = value_integer(process->uid),
		   .libjvm = value_string(process->libjvm), .cgroup = value_string(process->cgroup),
		   .containerId = value_string(process->container_id),
		   .podUid = value_string(process->pod_uid),
		   .processStartTime = value_time(process->start_time_ns),
		   .podName = value_string(process->pod_name),
		   .podNamespace = value_string(process->pod_namespace),
		   .containerName = value_string(process->container_name),
		   .image = value_string(process->image), .service = value_string(process->service),
		   .serviceSource = value_string(process->service_source));
}

static bool sets_pause_target(const char *options)
{
	return options && strstr(options, "MaxGCPauseMillis=");
}

static void observe_description(struct model *model, const struct jvm_description *description)
{
	if (model->described)
		return;
	model->described = true;
	model->has_pause_target =
		sets_pause_target(description->arguments) || sets_pause_target(description->flags);
	model_emit(model, jvm_information, model->now_ns,
		   .jvmName = value_string(description->name),
		   .jvmVersion = value_string(description->version),
		   .jvmArguments = value_string(description->arguments),
		   .jvmFlags = value_string(description->flags),
		   .javaArguments = value_string(description->java_command),
		   .jvmStartTime = value_time(model->process_start_ns));
}

/* Any open call may have returned unseen, or have an unseen one inside it. */
static void note_loss(struct model *model)
{
	model->losses++;
	calls_end_all(model, OUTCOME_UNKNOWN, false);
	attaches_end(model, UNKNOWN, UNKNOWN);
	gc_calls_end_all(model);
	model->may_miss_attach = true;
	model->gc_request_count = model->hook_calls.count = 0;
}

static void observe_gap(struct model *model, const struct observation *observation)
{
	report_gap(model, &observation->gap);
	if (observation->gap.reason == GAP_RING_OVERFLOW)
		note_loss(model);
	if (observation->gap.reason == GAP_LATE_START && !model->attach.id)
		model->may_miss_attach = true;
}

static void emit_sums(struct model *model)
{
	actions_emit_sums(model);
	transforms_emit_totals(model);
}

static void emit_pending(struct model *model, enum outcome of_open_calls)
{
	calls_end_all(model, of_open_calls, of_open_calls == OUTCOME_UNKNOWN);
	attaches_end(model, UNKNOWN, UNKNOWN);
	gc_calls_end_all(model);
	emit_sums(model);
	instances_emit_pending(model);
	libraries_emit_pending(model);
	model->ended = true;
}

static void observe_exit(struct model *model, const struct observation *observation)
{
	static const char *const causes[] = {
		[DEATH_UNKNOWN] = NULL,	 [DEATH_EXIT] = "exit",		[DEATH_SIGNAL] = "signal",
		[DEATH_CRASH] = "crash", [DEATH_OOM_KILL] = "oom-kill",
	};
	const struct death_facts death =
		observation->exit.death ? *observation->exit.death : DEATH_FACTS(DEATH_UNKNOWN);

	emit_pending(model, OUTCOME_NEVER_RETURNED);
	model_emit(model, jvm_exit, model->now_ns,
		   .exitCode = value_integer(observation->exit.code),
		   .signal = value_integer(observation->exit.signal),
		   .orderly = value_boolean(model->orderly),
		   .cause = value_string(causes[death.cause]),
		   .killerPid = value_integer(death.killer_pid),
		   .killerUid = value_integer(death.killer_uid),
		   .killerCommand = value_string(death.killer_command),
		   .residentBytes = value_integer(death.resident_bytes),
		   .oomScope = value_string(death.oom_scope),
		   .limit = value_integer(death.limit_bytes));
}

static void observe_out_of_memory(struct model *model, const struct observation *observation)
{
	_cleanup_(arena_deinit) struct arena arena = {0};
	struct jvmsnoop_value stack = {0};

	model_fail(model, stack_trace_to_value(observation->out_of_memory.stack, &arena, &stack));
	model_emit(model, out_of_memory, model->now_ns,
		   .message = value_string(observation->out_of_memory.message),
		   .omitted = value_integer(observation->out_of_memory.omitted),
		   .stackTrace = stack);
}

static void dispatch(struct model *model, const struct observation *observation)
{
	switch (observation->kind) {
	case OBSERVED_PROCESS:
		observe_process(model, &observation->process);
		break;
	case OBSERVED_DESCRIPTION:
		observe_description(model, &observation->description);
		break;
	case OBSERVED_STARTUP_CALL:
	case OBSERVED_INIT_CALL:
	case OBSERVED_UNLOAD_CALL:
		calls_observe_call(model, observation);
		break;
	case OBSERVED_STARTUP_FAILURE:
		startups_observe_failure(model, observation);
		break;
	case OBSERVED_RETURN:
		calls_observe_return(model, observation);
		break;
	case OBSERVED_ENV_CREATE:
		envs_observe_create(model, observation);
		break;
	case OBSERVED_ENV_DISPOSE:
		envs_observe_dispose(model, observation->env.address);
		break;
	case OBSERVED_UNLOAD_FUNCTION:
		libraries_observe_unload_function(model, &observation->unload.library,
						  observation->unload.defined);
		break;
	case OBSERVED_LIBRARY_UNMAPPED:
		libraries_observe_unmapped(model, observation->handle);
		break;
	case OBSERVED_SHUTDOWN:
		model->orderly = true;
		break;
	case OBSERVED_RECOVERY:
		recovery_observe(model, &observation->recovery);
		break;
	case OBSERVED_AGENT_FILE:
		nodes_observe_file(model, &observation->file);
		break;
	case OBSERVED_GAP:
		observe_gap(model, observation);
		break;
	case OBSERVED_EXIT:
		observe_exit(model, observation);
		break;
	case OBSERVED_LISTENER:
		model_emit(model, attach_listener, model->now_ns);
		break;
	case OBSERVED_OPERATION:
		attaches_observe_begin(model, observation);
		break;
	case OBSERVED_OPERATION_END:
		attaches_end(model, model->now_ns, observation->operation_result);
		break;
	case OBSERVED_FORCING_GC:
		actions_observe_forcing_gc(model, observation);
		break;
	case OBSERVED_ACTION:
		actions_observe(model, observation);
		break;
	case OBSERVED_GC_CONFIGURATION:
		collections_observe_configuration(model, &observation->gc_configuration);
		break;
	case OBSERVED_COLLECTION:
		collections_observe(model, &observation->collection);
		break;
	case OBSERVED_HOOK_CALL:
		transforms_observe_call(model, observation);
		break;
	case OBSERVED_HOOK_RETURN:
		transforms_observe_return(model, observation);
		break;
	case OBSERVED_RESIDENT_MEMORY:
		memory_observe_resident(model, observation->resident);
		break;
	case OBSERVED_ALLOCATION_SITE:
		memory_observe_site(model, &observation->site);
		break;
	case OBSERVED_LEAK_SEARCH:
		memory_observe_search(model, &observation->search);
		break;
	case OBSERVED_MALLOC_TOTALS:
		memory_observe_totals(model, &observation->totals);
		break;
	case OBSERVED_OUT_OF_MEMORY:
		observe_out_of_memory(model, observation);
		break;
	case OBSERVED_GC_CALL:
		gc_calls_observe_call(model, observation);
		break;
	case OBSERVED_GC_CALL_RETURN:
		gc_calls_observe_return(model, observation);
		break;
	case OBSERVED_TICK:
		emit_sums(model);
		break;
	}
}

int model_observe(struct model *model, const struct observation *observation)
{
	if (model->ended)
		return 0;
	model->now_ns = observation->time_ns;
	dispatch(model, observation);
	/* An observation that could not be kept is as good as lost. */
	if (model->error == -ENOMEM)
		note_loss(model);
	return take_value(model->error, 0);
}

int model_finish(struct model *model, int64_t time_ns)
{
	if (model->ended)
		return 0;
	model->now_ns = time_ns;
	emit_pending(model, OUTCOME_UNKNOWN);
	return take_value(model->error, 0);
}

int64_t model_open_calls(const struct model *model)
{
	return (int64_t)model->call_count;
}

int64_t model_agent_of_env(const struct model *model, uint64_t address)
{
	const struct env *env = envs_find_certain(model, address);

	return env && env->instance ? env->instance->id : 0;
}

int64_t model_agent_of_library(const struct model *model, const char *path)
{
	const struct library *library = libraries_find_by_path(model, path);
	const struct instance *first = library ? library->live_instances : NULL;

	return first && !first->next ? first->id : 0;
}

static struct model_owner owner_of(const struct instance *instance, const struct library *library)
{
	if (instance && instance->spec.java)
		return (struct model_owner){.java_agent = instance->id};
	return (struct model_owner){.native_library = library ? library->id : 0};
}

struct model_owner model_owner_of_startup(const struct model *model, uint64_t node)
{
	const struct node *found = nodes_find(model, node);

	return found ? owner_of(found->instance, found->library) : (struct model_owner){0};
}

struct model_owner model_owner_of_env(const struct model *model, uint64_t address)
{
	const struct env *env = envs_find_certain(model, address);

	return env && env->instance ? owner_of(env->instance, env->instance->library)
				    : (struct model_owner){0};
}

int model_new(int64_t pid, const char *jvm_id, struct emitter *emitter, struct model **ret)
{
	_cleanup_free_ struct model *model = calloc(1, sizeof(*model));

	if (!model || text_replace(&model->jvm_id, jvm_id))
		return -ENOMEM;
	model->pid = pid;
	model->emitter = emitter;
	model->process_start_ns = UNKNOWN;
	*ret = take_ptr(model);
	return 0;
}

void model_free(struct model *model)
{
	if (!model)
		return;
	calls_deinit(model);
	attaches_deinit(model);
	gc_calls_deinit(model);
	array_deinit(&model->action_sums);
	array_deinit(&model->hook_calls);
	table_free_all(model->envs, free);
	table_free_all(model->nodes, free);
	instances_deinit(model);
	libraries_deinit(model);
	free(model->jvm_id);
	free(model);
}
