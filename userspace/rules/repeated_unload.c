/* Released JDKs call Agent_OnUnload once per successful startup, and not once per library. */
#include "rules/rule.h"

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents)
		if (agent->library && agent->library->unload_calls > 1)
			verdict_add(verdict, SEVERITY_WARNING, 1,
				    "Agent_OnUnload of %s was called %" PRId64 " times",
				    agent->label, agent->library->unload_calls);
	if (!jvm->has_exited && jvm->libraries)
		verdict_cannot_tell(verdict, "the JVM was not seen to end");
}

const struct rule repeated_unload_rule = {
	.name = "repeated-unload",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.quiet = "No library was unloaded twice",
	.advice = "The JVM calls it once for each startup that succeeded, commands included. Make "
		  "sure that the agent does nothing from the second call on.",
};
