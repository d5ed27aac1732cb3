/* Released JDKs never call Agent_OnUnload for a library whose startups all failed. */
#include "rules/rule.h"

/* An earlier library's call that never returned, or a lost event, would explain it too. */
static bool saw_whole_shutdown(const struct jvm_summary *jvm)
{
	list_for_each(library, jvm->libraries)
		if (library->unfinished_unloads > 0)
			return false;
	return !jvm_summary_blind_gap(jvm);
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(agent, jvm->agents) {
		const struct agent_library *library = agent->library;

		if (!library || library->unload_calls > 0 ||
		    !(library->is_unload_due || library->is_unload_unknown))
			continue;
		if (!jvm->has_exited)
			verdict_cannot_tell(
				verdict, "agents are unloaded at exit, and no exit was recorded");
		else if (!jvm->is_orderly)
			continue;
		else if (!saw_whole_shutdown(jvm))
			verdict_cannot_tell(verdict, "only a part of its shutdown was recorded");
		else if (library->is_unload_unknown)
			verdict_doubt(
				verdict, "it is not known if a library has an Agent_OnUnload",
				"Look for that name among the library's symbols, with nm -D.");
		else
			verdict_add(
				verdict, SEVERITY_WARNING, 1,
				"Agent_OnUnload of %s was never called, though the JVM shut down normally",
				agent->label);
	}
	if (jvm->is_orderly && jvm_summary_is_late(jvm))
		verdict_doubt(verdict, "an agent may have failed to load before watching began",
			      WATCH_FROM_START);
}

const struct rule missed_unload_rule = {
	.name = "missed-unload",
	.needs = NEEDS_OUR_EVENTS | NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step = WATCH_UNTIL_END,
	.quiet = "No call of Agent_OnUnload was missed",
	.advice = "The JVM does not unload an agent that failed to load. The "
		  "agent should clean up before it returns an error.",
};
