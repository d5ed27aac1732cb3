#include "rules/rule.h"

/* A Java agent has two envs and a debugger three or so. */
#define MANY_ENVS 8
#define MANY_INSTANCES 3

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	int64_t jars = 0;

	list_for_each(agent, jvm->agents) {
		if (agent->live_instances < MANY_INSTANCES && agent->activity.live_envs < MANY_ENVS)
			continue;
		jars += agent->is_java;
		verdict_add(verdict, SEVERITY_WARNING, agent->activity.live_envs,
			    "%s holds %" PRId64 " envs after %" PRId64 " startup%s", agent->label,
			    agent->activity.live_envs, agent->startups,
			    format_plural(agent->startups));
	}
	list_for_each(holder, jvm->holders)
		if (holder->activity.live_envs >= MANY_ENVS)
			verdict_add(verdict, SEVERITY_WARNING, holder->activity.live_envs,
				    "%s holds %" PRId64 " envs that it took outside any startup",
				    holder->path ?: "unknown code", holder->activity.live_envs);
	if (jars == verdict->cases)
		verdict->advice =
			"The JVM makes new envs each time it loads a jar, and Java code cannot dispose them. "
			"Load it once, and send it later commands some other way.";
}

const struct rule env_leak_rule = {
	.name = "env-leak",
	.needs = NEEDS_OUR_EVENTS | NEEDS_ALL_AGENTS,
	.judge = judge,
	.quiet = "No envs pile up",
	.advice =
		"Each GetEnv makes a new jvmtiEnv, which the JVM keeps and visits for every event. "
		"The agent should use its first env again, or call DisposeEnvironment.",
};
