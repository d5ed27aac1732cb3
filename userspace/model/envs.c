/* The live jvmtiEnvs, and whose each one is. */
#include "model/internal.h"

struct env *envs_find(const struct model *model, uint64_t address)
{
	return table_find(model->envs, address);
}

struct env *envs_find_certain(const struct model *model, uint64_t address)
{
	struct env *env = envs_find(model, address);

	return env && env->losses == model->losses ? env : NULL;
}

struct env *envs_add(struct model *model, uint64_t address)
{
	const struct env env = {address, .created_ns = UNKNOWN, .losses = model->losses};

	if (!model_within(model, BOUND_ENVS, HASH_COUNT(model->envs) < MODEL_MAX_ENVS))
		return NULL;
	return model_allocated(model, table_add_copy(model->envs, address, env));
}

void envs_assign(struct env *env, struct instance *instance)
{
	env->instance = instance;
	env->identity = instance && !instance->has_identity;
	if (env->identity)
		instance->has_identity = true;
}

void envs_forget(struct model *model, struct env *env, int64_t disposal_ns)
{
	if (env->identity)
		instances_dispose(model, env->instance, disposal_ns);
	HASH_DEL(model->envs, env);
	free(env);
}

/* The env that has just been created at `address`. NULL if it is not kept. */
static struct env *env_at_creation(struct model *model, uint64_t address)
{
	struct env *env = envs_find(model, address);

	/* With nothing lost since a recovery read it, it cannot have been disposed unseen. */
	if (env && env->recovered && env->losses == model->losses)
		return env;
	if (env)
		envs_forget(model, env, UNKNOWN);
	return envs_add(model, address);
}

void envs_observe_create(struct model *model, const struct observation *observation)
{
	struct env *env = env_at_creation(model, observation->env.address);
	struct call *call =
		observation->env.internal ? NULL : calls_innermost(model, observation->thread);
	bool reported = env && env->recovered;
	struct instance *instance;

	if (call && call->kind == CALL_STARTUP)
		startups_note_env(model, call, env);
	instance = call ? call->instance : NULL;
	if (env) {
		env->created_ns = observation->time_ns;
		env->internal = observation->env.internal;
		env->recovered = false;
		if (!env->identity && (instance || env->internal))
			envs_assign(env, instance);
	}
	if (!reported)
		model_emit(model, env_create, observation->time_ns,
			   .address = value_integer(observation->env.address),
			   .version = value_integer(observation->env.version),
			   .agentId = value_agent_id(instance),
			   .identity = value_boolean(env && env->identity),
			   .caller = value_string(observation->env.caller),
			   .launcherJar = value_string(call ? NULL : observation->env.launcher_jar),
			   .evidence = value_evidence(EVIDENCE_OBSERVED));
}

void envs_observe_dispose(struct model *model, uint64_t address)
{
	struct env *env = envs_find(model, address);
	/* After a loss, the env that we knew is gone for sure, but this may be a later one. */
	const struct env *certain = envs_find_certain(model, address);

	model_emit(model, env_dispose, model->now_ns, .address = value_integer(address),
		   .agentId = value_agent_id(certain ? certain->instance : NULL),
		   .lifetime = value_span(certain ? model_elapsed(model, certain->created_ns)
						  : UNKNOWN));
	if (env)
		envs_forget(model, env, certain ? model->now_ns : UNKNOWN);
	model->recent_disposals[model->disposal_count++ % RECENT_DISPOSALS] =
		(struct disposal){address, model->now_ns};
}

bool envs_disposed_after(const struct model *model, uint64_t address, int64_t time_ns)
{
	for (size_t i = 0; i < MIN(model->disposal_count, RECENT_DISPOSALS); i++)
		if (model->recent_disposals[i].address == address &&
		    model->recent_disposals[i].time_ns > time_ns)
			return true;
	return false;
}
