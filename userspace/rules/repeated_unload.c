/* Released JDKs call Agent_OnUnload once per successful startup, and not once per library. */
#include "rules/rule.h"

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(library, jvm->libraries)
		if (library->unload_calls > 1 &&
		    !library_is_instrument(library->name, library->path))
			verdict_add(verdict, SEVERITY_WARNING, 1,
				    "Agent_OnUnload of %s was called %" PRId64 " times",
				    label_of_library(jvm, library), library->unload_calls);
	if (!jvm->has_exited && jvm->libraries)
		verdict_cannot_tell(verdict,
				    "agents are unloaded at exit, and no exit was recorded");
}

const struct rule repeated_unload_rule = {
	.name = "repeated-unload",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.next_step = WATCH_UNTIL_END,
	.quiet = "No library was unloaded twice",
	.advice = "The JVM calls it once for each successful load or attach of the library. "
		  "Make sure that the agent does nothing from the second call on.",
};
