#include "rules/rule.h"
#include "util/text.h"

#define END_NOT_SEEN "a call into an agent had not returned when last seen"

/* Older recordings have no outcome for these, so the JVM's end stands in for it. */
static void judge_inits(const struct jvm_summary *jvm, int64_t unfinished, const char *label,
			const char *callback, struct verdict *verdict)
{
	if (unfinished > 0 && jvm->has_exited && !jvm_summary_blind_gap(jvm))
		verdict_add(verdict, SEVERITY_WARNING, unfinished, "%s: %s never returned", label,
			    callback);
	else if (unfinished > 0)
		verdict_cannot_tell(verdict, END_NOT_SEEN);
}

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
	judge_inits(jvm, agent->activity.unfinished_inits, agent->label,
		    agent->is_java ? "premain" : "its VMInit callback", verdict);
	if (agent->open_startups > 0)
		verdict_cannot_tell(verdict, END_NOT_SEEN);
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	int64_t unnamed = jvm->unowned_unfinished_inits;

	list_for_each(agent, jvm->agents)
		judge_agent(jvm, agent, verdict);
	list_for_each(holder, jvm->holders) {
		unnamed -= holder->activity.unfinished_inits;
		judge_inits(jvm, holder->activity.unfinished_inits,
			    text_basename(holder->path ?: "unknown code"), "its VMInit callback",
			    verdict);
	}
	judge_inits(jvm, unnamed, "unknown code", "its VMInit callback", verdict);
	list_for_each(library, jvm->libraries) {
		if (library->unfinished_unloads > 0)
			verdict_add(verdict, SEVERITY_WARNING, library->unfinished_unloads,
				    "%s: Agent_OnUnload never returned",
				    label_of_library(jvm, library));
		if (library->open_unloads > 0)
			verdict_cannot_tell(verdict, END_NOT_SEEN);
	}
	if (jvm->has_unreported_call)
		verdict_cannot_tell(verdict, END_NOT_SEEN);
	if (jvm_summary_is_late(jvm))
		verdict_doubt(verdict,
			      "calls into agents from before it was watched are not recorded",
			      WATCH_FROM_START);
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
	.next_step = WATCH_UNTIL_RETURN,
	.quiet = "Every entry point, VMInit callback and Agent_OnUnload that was called returned",
	.advice = "The JVM ended inside the agent, which crashed, hung or exited. Look for an "
		  "hs_err_pid file or a core, and try without the agent.",
};
