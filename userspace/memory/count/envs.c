#include "memory/count/envs.h"

#include <inttypes.h>

#include "hotspot/memory/jdk_libraries.h"
#include "util/text.h"

/* Bounds what a JVM can make us keep. */
#define ENV_LIMIT 1024

void counted_envs_deinit(struct counted_envs *envs)
{
	array_for_each(env, &envs->live)
		free(env->library);
	array_deinit(&envs->live);
	for (size_t i = 0; i < MALLOC_KEYS; i++) {
		free(envs->owners[i].name);
		free(envs->owners[i].path);
	}
}

int counted_envs_add(struct counted_envs *envs, uint64_t address, const char *library)
{
	struct counted_env *env = array_find(live, &envs->live, live->address == address);

	if (!library || (!env && envs->live.count == ENV_LIMIT))
		return 0;
	env = env ?: array_append(&envs->live);
	if (!env)
		return -ENOMEM;
	env->address = address;
	return text_replace(&env->library, library);
}

/* Java agents share one library, and the envs of no known library have no name at all. */
static int name_owner(const struct libraries *libraries, struct env_owner *owner,
		      const char *library)
{
	const char *name = library ? libraries_name_of(libraries, library) ?: text_basename(library)
				   : "JVMTI Allocate";
	char numbered[64];

	if (owner->agent_id && (!library || text_equals(name, PACKAGE_OF_JAVA_AGENTS))) {
		snprintf(numbered, sizeof(numbered), "%s (agent %" PRId64 ")", name,
			 owner->agent_id);
		name = numbered;
	}
	return text_replace(&owner->path, library) ?: text_replace(&owner->name, name);
}

void counted_envs_name_owners(struct counted_envs *envs, const struct libraries *libraries)
{
	struct counted_jvm *jvm = libraries->jvm;

	for (size_t i = 0; jvm->counts && i < MALLOC_KEYS; i++) {
		uint64_t key = jvm->counts->keys[i];
		struct env_owner *owner = &envs->owners[i];

		if (key <= KEY_RETIRED || key & KEY_HANDLE_BIT || (owner->agent_id && owner->path))
			continue;

		const struct counted_env *env = array_find(live, &envs->live, live->address == key);

		owner->agent_id =
			owner->agent_id ?: jvm->listener->agent_of_env(jvm->identity, key);
		counted_jvm_check(jvm, name_owner(libraries, owner, env ? env->library : NULL));
	}
}

void counted_envs_retire(struct counted_envs *envs, const struct libraries *libraries,
			 uint64_t address)
{
	struct jvm_counts *counts = libraries->jvm->counts;
	struct counted_env *env = array_find(live, &envs->live, live->address == address);

	counted_envs_name_owners(envs, libraries);
	for (size_t i = 0; counts && i < MALLOC_KEYS; i++)
		if (counts->keys[i] == address)
			counts->keys[i] = KEY_RETIRED;
	if (env) {
		free(env->library);
		*env = envs->live.items[--envs->live.count];
	}
}
