#include "rules/rule.h"
#include "util/text.h"

static void find_shared_classes(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(shared, jvm->shared_classes) {
		const struct agent *first = jvm_summary_agent_of(jvm, shared->agent_ids[0]);
		const struct agent *second = jvm_summary_agent_of(jvm, shared->agent_ids[1]);

		if (first && second)
			verdict_add(verdict, SEVERITY_WARNING, shared->count,
				    "%s and %s both changed %" PRId64 " class%s, such as %s",
				    first->label, second->label, shared->count,
				    shared->count == 1 ? "" : "es", shared->example ?: "?");
	}
}

static void describe_hooks(const struct jvm_summary *jvm, struct buffer *out)
{
	const char *separator =
		"These agents hook class loading, and may change the same classes: ";

	list_for_each(agent, jvm->agents) {
		if (!agent->activity.hooks_classes)
			continue;
		buffer_printf(out, "%s%s%s", separator, agent->label,
			      agent->activity.classes_retransformed ? " (which retransforms)" : "");
		separator = ", ";
	}
	list_for_each(holder, jvm->holders) {
		if (!holder->activity.hooks_classes)
			continue;
		buffer_printf(out, "%s%s", separator,
			      text_basename(holder->path ?: "unknown code"));
		separator = ", ";
	}
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	int64_t users = jvm->most_java_instances + jvm->most_native_instances;
	int64_t hooks = 0, unowned_hooks = 0;

	for (const struct agent_instance *at = jvm->instances; at; at = at->hh.next)
		hooks += at->activity.hooks_classes;
	list_for_each(holder, jvm->holders) {
		users += holder_is_unlisted_agent(holder);
		unowned_hooks += holder->activity.hooks_classes;
	}
	hooks += unowned_hooks;
	find_shared_classes(jvm, verdict);
	if (jvm->has_uncompared_classes)
		verdict_doubt(verdict, "too many classes were changed to compare them all",
			      "Compare the jvmsnoop.ClassTransform events, from jvmsnoop print.");
	if (users < 2)
		return;
	if (jvm->has_transforms && jvm_summary_is_late(jvm))
		verdict_cannot_tell(
			verdict,
			"the classes that were loaded before it was watched were not seen");
	/* The changes of an env without an instance cannot be told apart. */
	if (jvm->has_transforms && (unowned_hooks == 0 || verdict->cases > 0))
		return;
	if (hooks > 1)
		describe_hooks(jvm, verdict_case(verdict, SEVERITY_INFO, hooks));
	else if (!jvm->has_actions || jvm->gaps)
		verdict_cannot_tell(verdict, "it is not known which agents hook class loading");
}

const struct rule transformer_conflict_rule = {
	.name = "transformer-conflict",
	.needs = NEEDS_OUR_EVENTS | NEEDS_ALL_AGENTS,
	.judge = judge,
	.next_step =
		"Start it under jvmsnoop trace --transforms, which sees each class that an agent changes.",
	.quiet = "No two agents were seen to change the same class",
	.advice =
		"Each agent gets what the one before it made, and a retransformation can fail on "
		"the other's changes. Exclude shared classes from one of them; trace --transforms lists them.",
};
