#include "rules/rule.h"

/* True of every JVM that is found running, so it is no finding. */
static bool is_only_late(const struct jvm_summary *jvm)
{
	list_for_each(gap, jvm->gaps)
		if (gap->reason != GAP_LATE_START)
			return false;
	return *jvm->id && jvm->gaps && !jvm->is_overfull;
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	if (is_only_late(jvm)) {
		verdict_cannot_tell(verdict,
				    jvm->gaps->detail ?: "it was not watched from its start");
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
