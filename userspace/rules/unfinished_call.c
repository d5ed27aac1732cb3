#include "rules/rule.h"
#include "util/text.h"

static void judge_agent(const struct jvm_summary *jvm, const struct agent *agent,
			struct verdict *verdict)
{
	list_for_each(failure, agent->failures) {
		if (!text_equals(failure->outcome, "never-returned"))
			continue;

		struct buffer *out = verdict_case(verdict, SEVERITY_WARNING, failure->count);

		buffer_printf(out, "%s: ", agent->label);
		describe_failure(out, failure);
	}
	/* The event has no outcome, and lacks its duration also if watching ended or broke. */
	if (agent->activity.unfinished_inits > 0 && jvm->has_exited && !jvm_summary_blind_gap(jvm))
		verdict_add(verdict, SEVERITY_WARNING, agent->activity.unfinished_inits,
			    "%s: %s never returned", agent->label,
			    agent->is_java ? "premain" : "its VMInit callback");
	else if (agent->activity.unfinished_inits > 0 || agent->open_startups > 0)
		verdict_cannot_tell(verdict, "the end of a call was not seen");
	if (agent->library && agent->library->unfinished_unloads > 0)
		verdict_add(verdict, SEVERITY_WARNING, agent->library->unfinished_unloads,
			    "%s: Agent_OnUnload never returned", agent->label);
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents)
		judge_agent(jvm, agent, verdict);
	if (verdict->severity == SEVERITY_WARNING && jvm->has_exited) {
		buffer_append_string(&verdict->text, " (JVM: ");
		describe_jvm_end(&verdict->text, jvm);
		buffer_append_char(&verdict->text, ')');
	}
}

const struct rule unfinished_call_rule = {
	.name = "unfinished-call",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.quiet = "Every call into an agent returned",
	.advice = "The JVM ended inside the agent, which crashed, hung or exited. Look for an "
		  "hs_err_pid file or a core, and try without the agent.",
};
