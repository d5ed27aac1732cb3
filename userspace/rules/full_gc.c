/* The verdict is that of Mission Control's rule, but for JDK 8's G1, which it misses. */
#include "rules/rule.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#define MAX_NAMED_CAUSES 5

static void describe_cause(struct buffer *out, const struct jvm_summary *jvm,
			   const struct full_gc_group *group)
{
	const struct agent *agent = jvm_summary_agent_of(jvm, group->agent_id);

	buffer_printf(out, "%" PRId64 " for %s", group->count, group->cause ?: "an unknown cause");
	if (agent)
		buffer_printf(out, ", forced by %s", agent->label);
	if (group->attacher && group->attacher->operation) {
		buffer_printf(out, ", in a %s from ", group->attacher->operation);
		describe_attacher(out, group->attacher);
	}
}

/* The most frequent first. */
static void describe_causes(struct buffer *out, const struct jvm_summary *jvm, int64_t total)
{
	const struct full_gc_group *named[MAX_NAMED_CAUSES] = {0};

	list_for_each(group, jvm->full_gcs) {
		const struct full_gc_group *moving = group;

		for (size_t i = 0; moving && i < ARRAY_SIZE(named); i++)
			if (moving != group || !named[i] || named[i]->count < moving->count)
				moving = take_value(named[i], moving);
	}
	for (size_t i = 0; i < ARRAY_SIZE(named) && named[i]; i++) {
		buffer_append_string(out, i == 0 ? ": " : "; ");
		describe_cause(out, jvm, named[i]);
		total -= named[i]->count;
	}
	if (total > 0)
		buffer_printf(out, "; and %" PRId64 " more", total);
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	bool is_cms = text_equals(jvm->old_collector, "ConcurrentMarkSweep");
	int64_t count = 0, pause_ns = UNKNOWN, longest_ns = UNKNOWN;
	struct reason reason;

	if (!is_cms && !text_equals(jvm->old_collector, "G1Old")) {
		reason_format(&reason, "the rule is for G1 and CMS, and the old collector is %s",
			      jvm->old_collector ?: "not recorded");
		verdict_cannot_tell(verdict, reason.text);
		return;
	}
	list_for_each(group, jvm->full_gcs) {
		count += group->count;
		pause_ns = summary_sum(pause_ns, group->pause_ns);
		longest_ns = MAX(longest_ns, group->longest_pause_ns);
	}
	if (count == 0 && !(is_cms && jvm->old_collections > 0)) {
		buffer_printf(&verdict->text, "No Full GC among %" PRId64 " collection%s",
			      jvm->collections, format_plural(jvm->collections));
		return;
	}

	struct buffer *out = verdict_case(verdict, SEVERITY_WARNING, count);
	int64_t cycles = MAX(jvm->old_collections - count, 0);

	if (is_cms)
		buffer_printf(out, "%" PRId64 " concurrent cycle%s and ", cycles,
			      format_plural(cycles));
	buffer_printf(out, "%" PRId64 " Full GC%s", count, format_plural(count));
	if (pause_ns != UNKNOWN)
		buffer_printf(out, ", with %s of pauses (longest %s)", format_span(pause_ns).text,
			      format_span(longest_ns).text);
	describe_causes(out, jvm, count);
}

const struct rule full_gc_rule = {
	.name = "full-gc",
	.needs = NEEDS_NO_GAP,
	.judge = judge,
	.quiet = "No Full GC",
	.advice =
		"A Full GC stops every Java thread. If it was asked for, stop the caller; "
		"-XX:+ExplicitGCInvokesConcurrent helps with System.gc() only. Otherwise the heap or "
		"metaspace is too small for the live data, or there is a leak.",
};
