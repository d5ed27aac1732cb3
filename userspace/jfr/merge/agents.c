/*
 * From JDK 21 the JVM lists each successful startup as an agent, and all of them again in each
 * chunk. Where we have the agent, our event stands for all of those.
 */
#include "jfr/merge/private.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/table.h"
#include "util/text.h"

/* Between our time of an attach and the JVM's. */
#define SLACK_NS NS_PER_S

struct rolled_agent {
	const char *name, *path;
	int64_t time_ns;
	bool is_java, is_dynamic;
	bool is_alias; /* only a name under which a library was started */
	bool is_matched;
};

struct rolled_key {
	UT_hash_handle hh;
	uint64_t hash;
};

void agent_roll_deinit(struct agent_roll *roll)
{
	HASH_CLEAR(hh, roll->keys);
	array_deinit(&roll->agents);
	arena_deinit(&roll->arena);
}

static uint64_t hash_text(uint64_t hash, struct jvmsnoop_value value)
{
	return hash_bytes(hash, value_as_string(value) ?: "",
			  value.kind == JVMSNOOP_STRING ? value.size + 1 : 1);
}

/* 1 if the key is new. */
static int add_key(struct agent_roll *roll, uint64_t hash)
{
	struct rolled_key *key;

	HASH_FIND(hh, roll->keys, &hash, sizeof(hash), key);
	if (key)
		return 0;
	key = arena_calloc(&roll->arena, 1, sizeof(*key));
	if (!key)
		return -ENOMEM;
	key->hash = hash;
	HASH_ADD(hh, roll->keys, hash, sizeof(hash), key);
	return table_added(key) ? 1 : -ENOMEM;
}

static int add_agent(struct agent_roll *roll, struct rolled_agent agent)
{
	agent.name = arena_copy(&roll->arena, agent.name ?: "", strlen(agent.name ?: ""));
	agent.path = arena_copy(&roll->arena, agent.path ?: "", strlen(agent.path ?: ""));
	return agent.name && agent.path ? array_push(&roll->agents, agent) : -ENOMEM;
}

static int note_alias(struct agent_roll *roll, const struct agent_startup_event *startup)
{
	int is_new = add_key(roll, hash_text(hash_text(~HASH_SEED, startup->name), startup->path));

	if (is_new <= 0)
		return is_new;
	return add_agent(roll,
			 (struct rolled_agent){value_as_string(startup->name),
					       value_as_string(startup->path), .is_alias = true});
}

int agent_roll_note(struct agent_roll *roll, enum event_id id, const struct jvmsnoop_value *values)
{
	/* A Java agent's fields are a native one's, up to the path. */
	const struct native_agent_event *event = (const void *)values;
	bool is_java = id == EVENT_java_agent;

	if (id == EVENT_agent_startup)
		return note_alias(roll, (const void *)values);
	if (!is_java && id != EVENT_native_agent)
		return 0;
	return add_agent(roll, (struct rolled_agent){value_as_string(event->name),
						     is_java ? NULL : value_as_string(event->path),
						     value_as_integer(event->initializationTime),
						     is_java, value_is_true(event->dynamic)});
}

static bool has_instance_of(const struct agent_roll *roll, const char *name)
{
	array_for_each(agent, &roll->agents)
		if (!agent->is_java && !agent->is_alias &&
		    (text_equals(agent->name, name) || text_equals(agent->path, name)))
			return true;
	return false;
}

/* By name alone: the JVM gives some native agents the path of another. */
static bool has_library(const struct agent_roll *roll, const char *name)
{
	array_for_each(alias, &roll->agents)
		if (alias->is_alias && *alias->path && text_equals(alias->name, name) &&
		    has_instance_of(roll, alias->path))
			return true;
	return has_instance_of(roll, name);
}

/* Each startup of a Java agent makes an instance, so each of ours stands for one of the JVM's. */
static bool match_java(struct agent_roll *roll, const char *name, bool is_dynamic, int64_t time_ns)
{
	array_for_each(agent, &roll->agents) {
		bool is_timed = is_dynamic && time_ns > 0 && agent->time_ns > 0;

		if (agent->is_java && !agent->is_matched && agent->is_dynamic == is_dynamic &&
		    text_equals(agent->name, name) &&
		    (!is_timed || llabs(agent->time_ns - time_ns) <= SLACK_NS)) {
			agent->is_matched = true;
			return true;
		}
	}
	return false;
}

int agent_roll_admit(struct agent_roll *roll, bool is_java, const struct native_agent_event *event)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};
	int64_t time_ns = value_as_integer(event->initializationTime);
	uint64_t hash = hash_text(HASH_SEED + is_java, event->name);

	/* A native library's later startups are taken for commands, as they most often are. */
	if (is_java)
		hash = hash_bytes(hash_text(hash, event->options), &time_ns, sizeof(time_ns));

	int is_new = add_key(roll, hash);

	if (is_new <= 0)
		return is_new;
	/* As our own names are. */
	if (event->name.kind == JVMSNOOP_STRING)
		text_append_escaped(&name, event->name.string, event->name.size);
	if (!buffer_string(&name))
		return -ENOMEM;
	return is_java ? !match_java(roll, name.data, value_is_true(event->dynamic), time_ns)
		       : !has_library(roll, name.data);
}
