#include "rules/rule.h"
#include "util/text.h"

/* A launcher agent is the application's own, and starts with it. */
static void judge_holders(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(holder, jvm->holders) {
		if (!holder_is_unlisted_agent(holder) || text_ends_with(holder->path, ".jar"))
			continue;
		if (verdict->severity < SEVERITY_WARNING)
			verdict->advice =
				"Check that this was meant. A library that System.load or LD_PRELOAD "
				"brings in can do all that an agent can, whatever -XX:-EnableDynamicAgentLoading says.";
		verdict_add(verdict, SEVERITY_INFO, 1, "%s took a JVMTI env %s",
			    text_basename(holder->path), describe_holder_origin(holder));
	}
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		if (has_inferred_instance(jvm, agent))
			verdict_cannot_tell(verdict, NOT_IN_MEMORY);
		if (agent->dynamic_instances == 0)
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
			buffer_printf(out, " (inferred: its %" PRId64 " loads count once)",
				      agent->startups);
		else if (agent->evidence)
			buffer_printf(out, " (%s)", agent->evidence);
	}
	judge_holders(jvm, verdict);
}

const struct rule dynamic_agent_rule = {
	.name = "dynamic-agent",
	.needs = NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "No agent was loaded into the running JVM",
	.advice = "Check that this was meant. An agent that should always be there belongs on the "
		  "command line; -XX:-EnableDynamicAgentLoading refuses the others.",
};
