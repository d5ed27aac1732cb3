/* Like Mission Control's rule it warns of two of a kind, but it counts instances, not events. */
#include "rules/rule.h"
#include "util/cleanup.h"

#define MAX_NAMED_AGENTS 8

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	_cleanup_(buffer_deinit) struct buffer others = {0};
	int64_t java = jvm->most_java_instances, native = jvm->most_native_instances, named = 0;
	int64_t unlisted = describe_unlisted_agents(&others, jvm);

	list_for_each(agent, jvm->agents)
		if (has_inferred_instance(jvm, agent) && agent->activity.envs > 1)
			verdict_cannot_tell(verdict, NOT_IN_MEMORY);
	if (java + native + unlisted < 2)
		return;

	struct buffer *out = verdict_case(
		verdict, java > 1 || native > 1 ? SEVERITY_WARNING : SEVERITY_INFO, java + native);

	buffer_printf(out, "%" PRId64 " Java and %" PRId64 " native agent instances", java, native);
	if (jvm->is_foreign)
		buffer_append_string(out, " (inferred: a library's repeated loads count once)");
	list_for_each(agent, jvm->agents) {
		if (agent->instances == 0 || named++ >= MAX_NAMED_AGENTS)
			continue;
		buffer_printf(out, "%s%s", named == 1 ? ": " : ", ", agent->label);
		if (agent->most_instances > 1)
			buffer_printf(out, " (%" PRId64 ")", agent->most_instances);
	}
	if (named > MAX_NAMED_AGENTS)
		buffer_append_string(out, " and more");
	if (unlisted > 0)
		buffer_printf(out, ". JVMTI is also used by %s", buffer_string(&others) ?: "");
}

const struct rule multiple_agents_rule = {
	.name = "multiple-agents",
	.needs = NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "At most one agent at a time",
	.advice =
		"Agents are seldom tested together, and their order matters. Remove those that you "
		"do not need, and try without each if the JVM misbehaves.",
};
