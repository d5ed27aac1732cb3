#include "rules/rule.h"

/*
 * Every JVM that is found running has these, or every JVM on an old kernel. A late start is routine
 * only if the agents that came before it could be read from memory.
 */
static bool has_only_routine_gaps(const struct jvm_summary *jvm)
{
	list_for_each(gap, jvm->gaps)
		if (gap->reason != GAP_LATE_START && !gap_is_of_slow_probes(gap))
			return false;
	return *jvm->id && jvm->gaps && !jvm->is_overfull && !jvm->has_unknown_past;
}

static void say_what_is_not_known(const struct jvm_summary *jvm, struct verdict *verdict)
{
	verdict_doubt(verdict, "",
		      jvm_summary_is_late(jvm) ? NULL
					       : "Use --malloc exact, or Linux 6.10 or later.");
	list_for_each(gap, jvm->gaps)
		buffer_printf(&verdict->text, "%s%s", gap == jvm->gaps ? "" : "; ",
			      gap->detail ?: "it was not watched from its start");
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	if (has_only_routine_gaps(jvm)) {
		say_what_is_not_known(jvm, verdict);
		return;
	}
	list_for_each(gap, jvm->gaps) {
		bool is_expected = gap->reason == GAP_LATE_START ||
				   (gap->reason == GAP_UNSUPPORTED && !gap->hides_agents);

		describe_gap(verdict_case(verdict, is_expected ? SEVERITY_INFO : SEVERITY_WARNING,
					  gap->count),
			     gap);
	}
	if (jvm->is_overfull)
		verdict_add(
			verdict, SEVERITY_WARNING, 1,
			"it has too many events to sum up in full, so its counts may be too low");
}

const struct rule coverage_gap_rule = {
	.name = "coverage-gap",
	.judge = judge,
	.next_step = WATCH_FROM_START,
	.quiet = "Nothing is known to be missing",
	.advice = "These findings leave out what was not recorded. To miss "
		  "nothing, start the JVM with jvmsnoop trace -- COMMAND; "
		  "jvmsnoop doctor says what can be watched.",
};
