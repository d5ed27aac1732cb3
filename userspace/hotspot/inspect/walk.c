/* Walks the list of agents and the list of envs, and validates each node. */
#include "event/instrument.h"
#include "host/loader.h"
#include "hotspot/inspect/private.h"
#include "util/cursor.h"
#include "util/hash.h"

/* JVMTI_VERSION_INTERFACE_JVMTI, in the top four bits of every version. */
#define ENV_INTERFACE 3
#define ENV_SIZE_LIMIT 1024

/* Has `read` take each node, and move on to the next. -ELOOP if they form a cycle. */
static int follow(struct walk *walk, uint64_t node, int (*read)(struct walk *, uint64_t *))
{
	uint64_t saved = 0;
	int error = 0;

	/* Brent's way to see a cycle: compare with a node that is saved after 1, 2, 4... steps. */
	for (size_t steps = 1; !error && node; steps++) {
		if (node == saved)
			return -ELOOP;
		if (powerof2(steps))
			saved = node;
		error = read(walk, &node);
	}
	return error;
}

static uint64_t field(struct cursor *node, int offset, size_t size)
{
	return offset == NO_FIELD ? 0 : cursor_little_endian_at(node, offset, size);
}

static int read_node(const struct walk *walk, uint64_t address, void *bytes, size_t size)
{
	return address % 8 ? -EFAULT : memory_read(walk->target->memory, address, bytes, size);
}

static int read_text(struct walk *walk, uint64_t address, char **ret)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int error = memory_read_string(walk->target->memory, address, OPTION_TEXT_LIMIT, &text);

	if (error)
		return error;
	walk->text_size += text.size;
	if (walk->text_size > WALK_TEXT_LIMIT)
		return -E2BIG;
	walk->fingerprint = hash_bytes(walk->fingerprint, text.data, text.size + 1);
	*ret = strdup(text.data);
	return *ret ? 0 : -ENOMEM;
}

static void agent_node_deinit(struct agent_node *agent)
{
	free(agent->name);
	free(agent->options);
}

/* Padding holds garbage, so each flag is read as one byte. */
static bool flags_are_sound(const struct agent_layout *layout, struct cursor *node)
{
	const int flags[] = {layout->loaded, layout->absolute, layout->is_static, layout->dynamic,
			     layout->xrun};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (field(node, flags[i], 1) > 1)
			return false;
	return true;
}

/* The handle is NULL until the JVM, as it starts, gets to that agent. */
static int find_library(const struct walk *walk, struct agent_node *agent)
{
	const struct agent_node *previous =
		walk->agents.count ? &walk->agents.items[walk->agents.count - 1] : NULL;

	if (!agent->handle)
		return 0;
	if (previous && previous->handle == agent->handle) {
		agent->library = previous->library;
		return 0;
	}
	return loader_find_mapping(walk->target->memory, walk->target->maps, agent->handle,
				   &agent->library);
}

static struct agent_node decode_agent(const struct agent_layout *layout, uint64_t address,
				      struct cursor *node)
{
	return (struct agent_node){
		.address = address,
		.handle = field(node, layout->handle, 8),
		.jplis = field(node, layout->jplis, 8),
		.is_static = field(node, layout->is_static, 1),
		.entry = field(node, layout->dynamic, 1) ? ENTRY_ON_ATTACH
			 : field(node, layout->xrun, 1)	 ? ENTRY_JVM_ON_LOAD
							 : ENTRY_ON_LOAD,
		.time_ns = field(node, layout->time, 8),
		.duration_ns = field(node, layout->duration, 8),
	};
}

/* Appends the node at `*address`, and moves that on to the next. */
static int read_agent(struct walk *walk, uint64_t *address)
{
	const struct agent_layout *layout = &walk->plan->facts.release->agent;
	uint8_t bytes[AGENT_SIZE_LIMIT] = {0};
	struct cursor node = cursor_over(bytes, MIN((size_t)layout->size, sizeof(bytes)));
	int error = walk->agent_nodes >= AGENT_NODE_LIMIT
			    ? -E2BIG
			    : read_node(walk, *address, bytes, node.size);

	if (error)
		return error;

	_cleanup_(agent_node_deinit) struct agent_node agent =
		decode_agent(layout, *address, &node);
	uint64_t name = field(&node, layout->name, 8), options = field(&node, layout->options, 8);

	*address = field(&node, layout->next, 8);
	if (!flags_are_sound(layout, &node) || !name || node.failed)
		return -EBADMSG;
	error = find_library(walk, &agent) ?: read_text(walk, name, &agent.name);
	if (!error && options)
		error = read_text(walk, options, &agent.options);
	if (error || !*agent.name)
		return error ?: -EBADMSG;
	agent.is_java =
		agent.jplis ||
		library_is_instrument(agent.name, agent.library ? agent.library->path : NULL);

	const uint64_t parts[] = {agent.address, agent.handle, agent.jplis, agent.entry};

	walk->fingerprint = hash_bytes(walk->fingerprint, parts, sizeof(parts));
	walk->agent_nodes++;
	error = array_push(&walk->agents, agent);
	if (!error)
		agent = (struct agent_node){0};
	return error;
}

static void drop_agents_from(struct walk *walk, size_t count)
{
	while (walk->agents.count > count)
		agent_node_deinit(&walk->agents.items[--walk->agents.count]);
}

int walk_agents(struct walk *walk, uint64_t node)
{
	size_t before = walk->agents.count;
	int error = follow(walk, node, read_agent);

	/* Some of a cycle's nodes were taken more than once. */
	if (error == -ELOOP)
		drop_agents_from(walk, before);
	walk->agent_error = walk->agent_error ?: error;
	return error;
}

static int read_env(struct walk *walk, uint64_t *address)
{
	const struct env_layout *layout = &walk->plan->facts.release->env;
	int slots = MIN(layout->callback_slots, CALLBACK_SLOT_LIMIT);
	uint8_t bytes[ENV_SIZE_LIMIT] = {0};
	struct cursor node = cursor_over(bytes, MIN(layout->callbacks + slots * 8, ENV_SIZE_LIMIT));
	int error =
		walk->env_nodes == ENV_LIMIT ? -E2BIG : read_node(walk, *address, bytes, node.size);

	if (error)
		return error;

	uint64_t table = field(&node, 0, 8), magic = field(&node, layout->magic, 4);
	struct live_env env = {
		.address = *address,
		.storage = field(&node, layout->storage, 8),
		.version = field(&node, layout->version, 4),
	};

	for (int slot = 0; slot < slots; slot++)
		env.callbacks[slot] = field(&node, layout->callbacks + slot * 8, 8);
	*address = field(&node, layout->next, 8);
	if (node.failed || table - walk->target->load_bias >= walk->plan->extent ||
	    env.version >> 28 != ENV_INTERFACE ||
	    (magic != ENV_MAGIC_LIVE && magic != ENV_MAGIC_DISPOSED))
		return -EBADMSG;
	walk->env_nodes++;
	/* A disposed env stays listed until a safepoint frees it. */
	if (magic == ENV_MAGIC_DISPOSED)
		return 0;
	walk->fingerprint = hash_bytes(walk->fingerprint, &env.address, sizeof(env.address));
	return array_push(&walk->envs, env);
}

int walk_envs(struct walk *walk, uint64_t node)
{
	walk->env_error = follow(walk, node, read_env);
	if (walk->env_error == -ELOOP)
		walk->envs.count = 0;
	return walk->env_error;
}

void walk_deinit(struct walk *walk)
{
	drop_agents_from(walk, 0);
	array_deinit(&walk->agents);
	array_deinit(&walk->envs);
}
