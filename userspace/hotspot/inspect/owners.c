/* Which agent owns each env. The JVM keeps no such link, so this takes evidence. */
#include "event/instrument.h"
#include "host/loader.h"
#include "hotspot/inspect/private.h"
#include "util/text.h"

/* What libinstrument keeps in the local storage of its envs. */
struct jplis_environment {
	uint64_t env, agent;
};

/* Each native agent library with its first node, in order of device and inode. */
DEFINE_ARRAY(native_libraries, struct env_owner);

/* The JPLISAgent that the env belongs to, or 0. */
static uint64_t read_jplis_agent(const struct walk *walk, const struct live_env *env)
{
	struct jplis_environment stored;

	if (!env->storage ||
	    memory_read(walk->target->memory, env->storage, &stored, sizeof(stored)) != 0 ||
	    stored.env != env->address)
		return 0;
	/* It is a member of the JPLISAgent, among its first. A native agent's look-alike is not. */
	return env->storage - stored.agent - 1 < 64 ? stored.agent : 0;
}

/*
 * The one library that all callbacks lie in. After a failed attach JDK 17 and later close the
 * library while its env lives on, and another one is soon mapped where those callbacks point.
 */
static const struct mapping *library_of_callbacks(const struct walk *walk,
						  const struct live_env *env, bool *ret_any)
{
	const struct inspection_target *target = walk->target;
	const struct mapping *library = NULL;

	for (size_t slot = 0; slot < ARRAY_SIZE(env->callbacks); slot++) {
		uint64_t callback = env->callbacks[slot];

		if (!callback)
			continue;

		const struct mapping *code = maps_find(target->maps, callback);

		*ret_any = true;
		if (!code || !code->executable || (library && !mapping_same_file(library, code)) ||
		    (!library &&
		     loader_refutes_function(target->memory, target->maps, code, callback)))
			return NULL;
		library = code;
	}
	return library;
}

static int compare_files(const void *a, const void *b)
{
	const struct mapping *left = ((const struct env_owner *)a)->library;
	const struct mapping *right = ((const struct env_owner *)b)->library;

	if (left->device != right->device)
		return left->device < right->device ? -1 : 1;
	return (left->inode > right->inode) - (left->inode < right->inode);
}

static int compare_files_then_age(const void *a, const void *b)
{
	const struct env_owner *left = a, *right = b;

	return compare_files(a, b) ?: (left->agent > right->agent) - (left->agent < right->agent);
}

static int list_native_libraries(const struct walk *walk, struct native_libraries *libraries)
{
	array_for_each(agent, &walk->agents)
		if (!agent->is_java && agent->library &&
		    array_push(libraries, ((struct env_owner){agent, agent->library})))
			return -ENOMEM;
	if (!libraries->count)
		return 0;
	qsort(libraries->items, libraries->count, sizeof(*libraries->items),
	      compare_files_then_age);

	struct env_owner *kept = libraries->items;

	array_for_each(next, libraries) {
		if (compare_files(kept, next) != 0)
			*++kept = *next;
		/* Agents that are linked into one program cannot be told apart. */
		else if (kept->agent && kept->agent->is_static &&
			 !text_equals(kept->agent->name, next->agent->name))
			kept->agent = NULL;
	}
	libraries->count = kept - libraries->items + 1;
	return 0;
}

static const struct agent_node *native_agent_in(const struct native_libraries *libraries,
						const struct mapping *library)
{
	const struct env_owner key = {.library = library};
	const struct env_owner *found = library && libraries->count
						? bsearch(&key, libraries->items, libraries->count,
							  sizeof(key), compare_files)
						: NULL;

	return found ? found->agent : NULL;
}

static struct env_owner native_owner(const struct walk *walk,
				     const struct native_libraries *libraries,
				     const struct live_env *env)
{
	bool has_callbacks = false;
	const struct mapping *library = library_of_callbacks(walk, env, &has_callbacks);

	if (has_callbacks)
		return (struct env_owner){native_agent_in(libraries, library), library};

	/* Storage may point at any data, so it counts only in the library of an agent. */
	library = env->storage ? maps_find(walk->target->maps, env->storage) : NULL;

	const struct agent_node *agent = native_agent_in(libraries, library);

	return (struct env_owner){agent, agent ? library : NULL};
}

static const struct mapping *instrument_library(const struct walk *walk)
{
	return array_find(mapping, walk->target->maps, library_is_instrument(NULL, mapping->path));
}

/* JFR's env has no callbacks most of the time, but libjvm keeps its address. */
static void note_jfr_env(const struct walk *walk, struct env_owner *owners)
{
	const struct inspection_target *target = walk->target;
	uint64_t address;

	if (!walk->plan->jfr_env ||
	    memory_read_pointer(target->memory, target->load_bias + walk->plan->jfr_env, &address))
		return;
	for (size_t i = 0; i < walk->envs.count; i++)
		if (walk->envs.items[i].address == address)
			owners[i].library = maps_find(target->maps, target->load_bias);
}

static void give_envs(const struct walk *walk, const uint64_t *jplis_of_env, uint64_t jplis,
		      const struct agent_node *agent, struct env_owner *owners)
{
	for (size_t i = 0; jplis && i < walk->envs.count; i++)
		if (jplis_of_env[i] == jplis)
			owners[i].agent = agent;
}

/*
 * Before JDK 21 a node does not name its JPLISAgent, but each made one, in order. A failed attach
 * or a Launcher-Agent-Class makes one without a node: then only those of start-up are certain.
 */
static void pair_in_order(const struct walk *walk, const uint64_t *jplis_of_env,
			  const struct address_list *jplis_agents, struct env_owner *owners)
{
	size_t nodes = 0, next = 0;

	array_for_each(agent, &walk->agents)
		nodes += agent->is_java;

	bool all = nodes == jplis_agents->count && !walk->agent_error && !walk->env_error;

	array_for_each(agent, &walk->agents)
		if (agent->is_java && next < jplis_agents->count &&
		    (all || agent->entry == ENTRY_ON_LOAD))
			give_envs(walk, jplis_of_env, jplis_agents->items[next++], agent, owners);
}

int find_env_owners(const struct walk *walk, struct env_owner *owners)
{
	_cleanup_free_ uint64_t *jplis_of_env = calloc(walk->envs.count + 1, sizeof(uint64_t));
	_cleanup_array_ struct address_list jplis_agents = {0};
	_cleanup_array_ struct native_libraries libraries = {0};
	const struct mapping *instrument = walk->envs.count ? instrument_library(walk) : NULL;

	if (!jplis_of_env || list_native_libraries(walk, &libraries) != 0)
		return -ENOMEM;
	for (size_t i = 0; i < walk->envs.count; i++) {
		jplis_of_env[i] = read_jplis_agent(walk, &walk->envs.items[i]);
		if (!jplis_of_env[i])
			owners[i] = native_owner(walk, &libraries, &walk->envs.items[i]);
		else if (address_list_add(&jplis_agents, jplis_of_env[i]) == 0)
			owners[i].library = instrument;
		else
			return -ENOMEM;
	}
	note_jfr_env(walk, owners);
	if (walk->plan->facts.release->agent.jplis == NO_FIELD) {
		pair_in_order(walk, jplis_of_env, &jplis_agents, owners);
		return 0;
	}
	array_for_each(agent, &walk->agents)
		give_envs(walk, jplis_of_env, agent->jplis, agent, owners);
	return 0;
}
