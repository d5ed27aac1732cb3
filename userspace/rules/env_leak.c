#include "rules/rule.h"
#include "util/array.h"

/* A Java agent has two envs and a debugger three or so. */
#define MANY_ENVS 8
#define MANY_INSTANCES 3

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	int64_t jars = 0;

	list_for_each(agent, jvm->agents) {
		int64_t envs = live_envs_of_file(jvm, agent);

		if (has_inferred_instance(jvm, agent) && envs >= MANY_INSTANCES)
			verdict_cannot_tell(verdict, NOT_IN_MEMORY);
		if (MIN(agent->live_instances + agent->failed_loads, envs) < MANY_INSTANCES &&
		    envs < MANY_ENVS)
			continue;
		jars += agent->is_java;
		verdict_add(verdict, SEVERITY_WARNING, envs,
			    "%s holds %" PRId64 " JVMTI envs after %" PRId64 " load%s",
			    agent->label, envs, agent->startups, format_plural(agent->startups));
	}
	list_for_each(holder, jvm->holders)
		if (!holder->agent && holder->activity.live_envs >= MANY_ENVS)
			verdict_add(verdict, SEVERITY_WARNING, holder->activity.live_envs,
				    "%s holds %" PRId64 " JVMTI envs that it took %s",
				    holder->path ?: "unknown code", holder->activity.live_envs,
				    describe_holder_origin(holder));
	if (jars == verdict->cases)
		verdict->advice = "The JVM makes new JVMTI envs each time it loads a jar, "
				  "and Java code cannot dispose them. Load it once, and "
				  "send it later commands some other way.";
}

const struct rule env_leak_rule = {
	.name = "env-leak",
	.needs = NEEDS_OUR_EVENTS | NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "No JVMTI envs pile up",
	.advice =
		"Each GetEnv makes a new jvmtiEnv, which the JVM keeps and visits for every event. "
		"The agent should use its first env again, or call DisposeEnvironment.",
};
