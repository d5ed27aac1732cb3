/*
 * Merges what was read from the JVM's memory with what was observed. The two overlap in time, so
 * either may tell of a startup or an env first, and neither may count it a second time.
 */
#include "model/internal.h"
#include "util/cleanup.h"

static struct instance *instance_from(struct model *model, const struct recovered_startup *startup,
				      struct node *node, enum evidence evidence)
{
	_cleanup_(agent_spec_deinit) struct agent_spec spec = {0};
	struct instance *instance;

	if (model_fail(model, agent_spec_from_recovery(&spec, startup)))
		return NULL;
	instance = instances_add(model, &spec, node->library, evidence);
	if (instance) {
		instance->start_ns = startup->time_ns;
		instance->duration_ns = startup->duration_ns;
	}
	node->instance = instance;
	return instance;
}

static bool is_java(const struct recovered_startup *startup)
{
	return startup->jar || library_ref_is_instrument(&startup->library);
}

/* Whether `node` is that of `startup`, not of a failed attach whose address it has taken. */
static bool is_unfinished_call(struct model *model, const struct node *node,
			       const struct recovered_startup *startup,
			       const struct library *library)
{
	_cleanup_(agent_spec_deinit) struct agent_spec spec = {0};

	if (!node || node->state != NODE_UNSURE || node->library != library)
		return false;
	return model_fail(model, agent_spec_from_recovery(&spec, startup)) ||
	       agent_spec_hash(&spec) == node->spec_hash;
}

/* Takes in a startup that the model did not know to have succeeded. NULL if it is not kept. */
static struct node *learn_startup(struct model *model, const struct recovered_startup *startup,
				  struct node *node)
{
	struct library *library = libraries_obtain(model, &startup->library, EVIDENCE_RECOVERED);
	bool call_was_seen = is_unfinished_call(model, node, startup, library);

	if (!call_was_seen)
		node = nodes_reset(model, startup->node, library);
	if (!node)
		return NULL;
	node->state = NODE_KEPT;
	if (library) {
		library->startups += !call_was_seen;
		library->evidence = EVIDENCE_RECOVERED;
		libraries_note_return(model, library, startup->entry, true);
	}
	if (!node->instance) {
		node->recovery = model->recoveries;
		if (is_java(startup))
			instance_from(model, startup, node, EVIDENCE_RECOVERED);
	}
	return node;
}

static bool is_new(const struct model *model, const struct node *node)
{
	return node->recovery == model->recoveries;
}

static void recover_startup(struct model *model, const struct recovered_startup *startup)
{
	struct node *node = nodes_find(model, startup->node);
	struct library *library;

	if (!startup->node)
		return;
	if (!node || node->state == NODE_FREED || node->state == NODE_UNSURE)
		node = learn_startup(model, startup, node);
	/* An observed startup has shown which envs it made, so it explains no other. */
	if (!node || !node->recovery || !node->library || is_java(startup))
		return;
	library = node->library;
	if (!library->candidate && (is_new(model, node) || !library->inferred))
		library->candidate = startup;
	library->candidate_is_new |= is_new(model, node);
}

static bool owner_is_java(const struct node *owner)
{
	return owner->instance && owner->instance->spec.java;
}

static bool owner_is_new(const struct model *model, const struct node *owner)
{
	if (owner_is_java(owner))
		return is_new(model, owner);
	return owner->library && owner->library->candidate_is_new;
}

/* The instance for an env of `owner`, inferred now if need be. May be NULL. */
static struct instance *instance_of_owner(struct model *model, const struct node *owner,
					  bool predates_watching)
{
	struct library *library = owner->library;
	const struct recovered_startup *candidate;

	if (owner_is_java(owner))
		return owner->instance;
	if (!library)
		return NULL;
	if (library->inferred && !library->inferred->disposed)
		return library->inferred;
	/* A later env may well be that of an instance that we have already. */
	if (library->live_instances && !predates_watching)
		return NULL;
	candidate = take_ptr(library->candidate);
	if (!candidate)
		return NULL;
	library->inferred = instance_from(model, candidate, nodes_find(model, candidate->node),
					  EVIDENCE_INFERRED);
	return library->inferred;
}

static void adopt_env(struct model *model, struct env *env, const struct node *owner)
{
	if (env->instance || env->internal || !owner || !owner_is_new(model, owner))
		return;
	envs_assign(env, instance_of_owner(model, owner, false));
	/* It is live now, though after a loss it may not be the env whose creation was seen. */
	if (env->losses != model->losses)
		env->created_ns = UNKNOWN;
	env->losses = model->losses;
}

/* A Java agent's envs are known exactly, so they can show that a loss hid an address's reuse. */
static bool was_replaced(const struct model *model, const struct env *env, const struct node *owner)
{
	return env->losses != model->losses && (env->instance || env->internal) && owner &&
	       owner_is_java(owner) && is_new(model, owner) && env->instance != owner->instance;
}

static void recover_env(struct model *model, const struct recovered_env *found)
{
	const struct node *owner = nodes_find(model, found->owner);
	struct env *env = envs_find(model, found->address);

	if (envs_disposed_after(model, found->address, model->now_ns))
		return;
	if (env && !was_replaced(model, env, owner)) {
		adopt_env(model, env, owner);
		return;
	}
	if (env)
		envs_forget(model, env, UNKNOWN);
	env = envs_add(model, found->address);
	if (!env)
		return;
	env->recovered = true;
	if (owner)
		envs_assign(env, instance_of_owner(model, owner, model->losses == 0));
	model_emit(model, env_create, model->now_ns, .address = value_integer(found->address),
		   .version = value_integer(found->version),
		   .agentId = value_agent_id(env->instance),
		   .identity = value_boolean(env->identity),
		   .caller = value_string(found->library_path),
		   .evidence = value_evidence(EVIDENCE_RECOVERED));
}

/* The JVM's list has the true order, in which recovered startups may precede observed ones. */
static void reorder_lookup(struct model *model, const struct recovered_state *state)
{
	for (size_t i = state->startup_count; i-- > 0;) {
		const struct node *node = nodes_find(model, state->startups[i].node);

		if (node && node->library && state->startups[i].entry != ENTRY_JVM_ON_LOAD)
			libraries_look_up_first(model, node->library);
	}
}

void recovery_observe(struct model *model, const struct recovered_state *state)
{
	model->recoveries++;
	for (size_t i = 0; i < state->startup_count; i++)
		recover_startup(model, &state->startups[i]);
	for (size_t i = 0; i < state->env_count; i++)
		recover_env(model, &state->envs[i]);
	reorder_lookup(model, state);
	array_for_each(library, &model->libraries) {
		(*library)->candidate = NULL;
		(*library)->candidate_is_new = false;
	}
}
