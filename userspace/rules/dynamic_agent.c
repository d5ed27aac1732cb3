#include "rules/rule.h"

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		if (agent->dynamic_instances == 0 || is_unread_jar(agent))
			continue;

		struct buffer *out =
			verdict_case(verdict, SEVERITY_WARNING, agent->dynamic_instances);

		buffer_printf(out, "%s was loaded into the running JVM", agent->label);
		if (agent->dynamic_instances > 1)
			buffer_printf(out, " as %" PRId64 " instances", agent->dynamic_instances);
		if (agent->attacher && agent->attacher->operation) {
			buffer_append_string(out, " by ");
			describe_attacher(out, agent->attacher);
		}
		if (jvm->is_foreign && agent->startups > agent->instances)
			buffer_printf(out, " (inferred: its %" PRId64 " startups count once)",
				      agent->startups);
		else if (agent->evidence)
			buffer_printf(out, " (%s)", agent->evidence);
	}
}

const struct rule dynamic_agent_rule = {
	.name = "dynamic-agent",
	.needs = NEEDS_ALL_AGENTS,
	.judge = judge,
	.quiet = "No agent was loaded into the running JVM",
	.advice = "Check that this was meant. An agent that should always be there belongs on the "
		  "command line; -XX:-EnableDynamicAgentLoading refuses the others.",
};
