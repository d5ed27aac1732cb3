/* Where we have an agent, our event replaces all that the JVM wrote for it. */
#include "jfr/merge/private.h"
#include "util/clock.h"
#include "util/text.h"

/* Between our time of an attach and the JVM's. */
#define SLACK_NS NS_PER_S

struct known_agent {
	const char *name, *path;
	int64_t time_ns;
	bool is_java, is_dynamic;
	bool is_alias; /* only a name under which a library was started */
	bool is_matched;
};

void known_agents_deinit(struct known_agents *known)
{
	array_deinit(&known->agents);
	key_counts_deinit(&known->aliases);
	jfr_startups_deinit(&known->listed);
	arena_deinit(&known->arena);
}

static int add_agent(struct known_agents *known, struct known_agent agent)
{
	agent.name = arena_copy(&known->arena, agent.name ?: "", strlen(agent.name ?: ""));
	agent.path = arena_copy(&known->arena, agent.path ?: "", strlen(agent.path ?: ""));
	return agent.name && agent.path ? array_push(&known->agents, agent) : -ENOMEM;
}

static int note_alias(struct known_agents *known, const struct agent_startup_event *startup)
{
	int64_t count = key_counts_add(
		&known->aliases, value_hash(value_hash(HASH_SEED, startup->name), startup->path));

	if (count != 1)
		return MIN(count, 0);
	return add_agent(known,
			 (struct known_agent){value_as_string(startup->name),
					      value_as_string(startup->path), .is_alias = true});
}

int known_agents_note(struct known_agents *known, enum event_id id,
		      const struct jvmsnoop_value *values)
{
	/* A Java agent's fields are a native one's, up to the path. */
	const struct native_agent_event *event = (const void *)values;
	bool is_java = id == EVENT_java_agent;

	if (id == EVENT_agent_startup)
		return note_alias(known, (const void *)values);
	if (!is_java && id != EVENT_native_agent)
		return 0;
	return add_agent(known, (struct known_agent){value_as_string(event->name),
						     is_java ? NULL : value_as_string(event->path),
						     value_as_integer(event->initializationTime),
						     is_java, value_is_true(event->dynamic)});
}

static bool has_instance_of(const struct known_agents *known, const char *name)
{
	array_for_each(agent, &known->agents)
		if (!agent->is_java && !agent->is_alias &&
		    (text_equals(agent->name, name) || text_equals(agent->path, name)))
			return true;
	return false;
}

static bool has_library(const struct known_agents *known, const char *name)
{
	array_for_each(alias, &known->agents)
		if (alias->is_alias && *alias->path && text_equals(alias->name, name) &&
		    has_instance_of(known, alias->path))
			return true;
	return has_instance_of(known, name);
}

/* Each startup of a Java agent makes an instance, so each of ours matches one of the JVM's. */
static bool match_java(struct known_agents *known, const char *name, bool is_dynamic,
		       int64_t time_ns)
{
	array_for_each(agent, &known->agents) {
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

int known_agents_admit(struct known_agents *known, bool is_java,
		       const struct native_agent_event *event)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};
	int64_t time_ns = value_as_integer(event->initializationTime);
	int64_t number = jfr_startups_add(&known->listed, is_java, event);

	if (number <= 0 || !jfr_startup_makes_instance(is_java, number))
		return MIN(number, 0);
	/* As our own names are. */
	if (event->name.kind == JVMSNOOP_STRING)
		text_append_escaped(&name, event->name.string, event->name.size);
	if (!buffer_string(&name))
		return -ENOMEM;
	return is_java ? !match_java(known, name.data, value_is_true(event->dynamic), time_ns)
		       : !has_library(known, name.data);
}
