#include "rules/rule.h"
#include "util/text.h"

static const char *explain_java_failure(int64_t return_code)
{
	switch (return_code) {
	case INSTRUMENT_BAD_JAR:
		return " (the jar is missing or unreadable, or names no Agent-Class)";
	case INSTRUMENT_NOT_ON_CLASS_PATH:
		return " (the jar could not be added to the class path)";
	case INSTRUMENT_START_FAILED:
		return " (agentmain could not be called, or threw)";
	default:
		return "";
	}
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		list_for_each(failure, agent->failures) {
			if (text_equals(failure->outcome, "never-returned"))
				continue;

			struct buffer *out =
				verdict_case(verdict, SEVERITY_WARNING, failure->count);

			buffer_printf(out, "%s%s: ", agent->label,
				      agent->is_java ? explain_java_failure(failure->return_code)
						     : "");
			describe_failure(out, failure);
			if (failure->retained > 0 && agent->library)
				buffer_printf(out, ", and the library is %s mapped",
					      agent->library->is_unmapped ? "no longer" : "still");
		}
	}
	if (jvm->loads > jvm->loads_with_startup && cannot_watch(jvm, "refused loads"))
		verdict_doubt(
			verdict,
			"a client asked to load an agent but none started, so the JVM may have refused",
			"Install the JDK's debug symbols, or read what the client printed.");
}

const struct rule failed_startup_rule = {
	.name = "failed-startup",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "No agent was seen to fail to load",
	.advice = "Check the path as the JVM sees it, and the options. The agent's own message is "
		  "usually on the JVM's standard error.",
};
