/* Any Full GC is a failure of a concurrent collector, but routine for Serial and Parallel. */
#include "rules/rule.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

#define MAX_NAMED_CAUSES 5
#define MAX_NAMED_CALLERS 3
#define LARGE_SHARE_PERCENT 10
/* One collection is a large share of a JVM that lives for a moment. */
#define LEAST_COSTLY_PAUSE_NS NS_PER_S
#define UNKNOWN_CAUSE "an unknown cause"

/* The collections with one cause and agent, over all of its instances and attaches. */
struct cause {
	const char *name;
	const struct agent *agent;
	const struct attacher *attacher; /* the first */
	int64_t count, count_of_attacher;
};

static bool is_same_client(const struct attacher *a, const struct attacher *b)
{
	return text_equals(a->operation, b->operation) && a->pid == b->pid &&
	       a->is_self == b->is_self;
}

/* Its count is 0 unless `first` is the first group of its cause. */
static struct cause gather_cause(const struct jvm_summary *jvm, const struct full_gc_group *first)
{
	struct cause cause = {first->cause ?: UNKNOWN_CAUSE,
			      jvm_summary_agent_of(jvm, first->agent_id)};

	list_for_each(group, jvm->full_gcs) {
		if (!text_equals(group->cause ?: UNKNOWN_CAUSE, cause.name) ||
		    jvm_summary_agent_of(jvm, group->agent_id) != cause.agent)
			continue;
		if (cause.count == 0 && group != first)
			break;
		cause.count += group->count;
		if (!group->attacher || !group->attacher->operation)
			continue;
		cause.attacher = cause.attacher ?: group->attacher;
		if (is_same_client(cause.attacher, group->attacher))
			cause.count_of_attacher += group->count;
	}
	return cause;
}

static void describe_cause(struct buffer *out, const struct cause *cause)
{
	buffer_printf(out, "%" PRId64 " for %s", cause->count, cause->name);
	if (cause->agent)
		buffer_printf(out, ", forced by %s", cause->agent->label);
	if (!cause->attacher)
		return;
	buffer_printf(out, ", %sin a %s from ",
		      cause->count_of_attacher < cause->count ? "for example " : "",
		      cause->attacher->operation);
	describe_attacher(out, cause->attacher);
}

/* The most frequent first. */
static void describe_causes(struct buffer *out, const struct jvm_summary *jvm, int64_t total)
{
	struct cause named[MAX_NAMED_CAUSES + 1] = {0};

	list_for_each(group, jvm->full_gcs) {
		struct cause cause = gather_cause(jvm, group);
		size_t at = MAX_NAMED_CAUSES;

		for (; at > 0 && named[at - 1].count < cause.count; at--)
			named[at] = named[at - 1];
		named[at] = cause;
	}
	for (size_t i = 0; i < MAX_NAMED_CAUSES && named[i].count > 0; i++) {
		buffer_append_string(out, i == 0 ? ": " : "; ");
		describe_cause(out, &named[i]);
		total -= named[i].count;
	}
	if (total > 0)
		buffer_printf(out, "; and %" PRId64 " more", total);
}

/* The most frequent first. A request need not have led to a collection. */
static void describe_callers(struct buffer *out, const struct jvm_summary *jvm)
{
	const struct gc_caller *named[MAX_NAMED_CALLERS + 1] = {0};
	int64_t others = jvm->gc_requests;
	bool is_a_cause = false;

	list_for_each(group, jvm->full_gcs)
		is_a_cause |= text_equals(group->cause, "System.gc()");
	list_for_each(caller, jvm->gc_callers) {
		size_t at = MAX_NAMED_CALLERS;

		for (; at > 0 && (!named[at - 1] || named[at - 1]->count < caller->count); at--)
			named[at] = named[at - 1];
		named[at] = caller->count ? caller : NULL;
	}
	if (!is_a_cause || !named[0])
		return;
	for (size_t i = 0; i < MAX_NAMED_CALLERS && named[i]; i++) {
		buffer_printf(out, "%s%" PRId64 " time%s by %s",
			      i ? "; " : ". System.gc() was called ", named[i]->count,
			      format_plural(named[i]->count), named[i]->frames);
		others -= named[i]->count;
	}
	if (others > 0)
		buffer_printf(out, "; and %" PRId64 " more by these or others", others);
}

struct tally {
	int64_t count, pause_ns, longest_ns;
	int64_t cycles;	     /* concurrent ones, of the old generation */
	int64_t unexplained; /* old collections that may be either */
};

static bool uses_cms(const struct jvm_summary *jvm)
{
	return text_equals(jvm->old_collector, "ConcurrentMarkSweep");
}

static bool has_only_full_old_gcs(const struct jvm_summary *jvm)
{
	return text_equals(jvm->old_collector, "SerialOld") ||
	       text_equals(jvm->old_collector, "ParallelOld");
}

static bool are_routine(const struct jvm_summary *jvm)
{
	return jvm->old_collector ? has_only_full_old_gcs(jvm) : !jvm->has_concurrent_collector;
}

static struct tally tally_of(const struct jvm_summary *jvm)
{
	struct tally tally = {0, UNKNOWN, UNKNOWN, jvm->old_cycles};

	list_for_each(group, jvm->full_gcs) {
		tally.count += group->count;
		tally.pause_ns = summary_sum(tally.pause_ns, group->pause_ns);
		tally.longest_ns = MAX(tally.longest_ns, group->longest_pause_ns);
	}
	if (jvm->is_explicit_gc_concurrent)
		tally.cycles += jvm->explicit_cycles;
	/* A recording may have jdk.GarbageCollection off, or with a threshold. */
	tally.unexplained = MAX(jvm->old_collections - tally.count - tally.cycles, 0);
	if (has_only_full_old_gcs(jvm))
		tally.count += take_value(tally.unexplained, 0);
	return tally;
}

/* Returns whether it is large. */
static bool describe_large_share(struct buffer *out, const struct jvm_summary *jvm,
				 int64_t pause_ns)
{
	int64_t span_ns = jvm->last_ns - jvm->first_ns;

	if (pause_ns < LEAST_COSTLY_PAUSE_NS || span_ns <= 0)
		return false;
	if (100.0 * pause_ns / span_ns < LARGE_SHARE_PERCENT) {
		pause_ns = jvm->worst_window_pause_ns;
		span_ns = SUMMARY_GC_WINDOW_S * NS_PER_S;
	}

	double percent = MIN(100.0 * pause_ns / span_ns, 100);

	if (percent >= LARGE_SHARE_PERCENT)
		buffer_printf(out, ", taking %.0f%% of %s", percent, format_span(span_ns).text);
	return percent >= LARGE_SHARE_PERCENT;
}

static void describe_found(const struct jvm_summary *jvm, const struct tally *tally,
			   struct verdict *verdict)
{
	struct buffer *out = verdict_case(
		verdict, are_routine(jvm) ? SEVERITY_INFO : SEVERITY_WARNING, tally->count);

	if (uses_cms(jvm))
		buffer_printf(out, "%" PRId64 " concurrent cycle%s and ", tally->cycles,
			      format_plural(tally->cycles));
	buffer_printf(out, "%s%" PRId64 " Full GC%s",
		      tally->unexplained || jvm->maybe_full_gcs
			      ? uses_cms(jvm) ? "at least " : "At least "
			      : "",
		      tally->count, format_plural(tally->count));
	if (tally->pause_ns != UNKNOWN)
		buffer_printf(out, ", with %s of pauses (longest %s)",
			      format_span(tally->pause_ns).text,
			      format_span(tally->longest_ns).text);
	if (describe_large_share(out, jvm, tally->pause_ns))
		verdict->severity = SEVERITY_WARNING;
	if (jvm->full_gcs)
		describe_causes(out, jvm, tally->count);
	describe_callers(out, jvm);
	if (verdict->severity == SEVERITY_INFO && jvm->old_collector)
		verdict->advice =
			"Serial and Parallel collect the old generation only by Full GCs. If "
			"the pauses are too long, choose -XX:+UseG1GC: with one CPU or under 2 "
			"GiB of memory, the JVM picks Serial by default.";
}

static void describe_cms_cycles(const struct jvm_summary *jvm, const struct tally *tally,
				struct verdict *verdict)
{
	if (tally->unexplained) {
		verdict_add(verdict, SEVERITY_WARNING, 0,
			    "%" PRId64
			    " old collection%s of CMS, of which Mission Control warns too; "
			    "the recording does not tell Full GCs from concurrent cycles",
			    tally->unexplained, format_plural(tally->unexplained));
		verdict->advice =
			"Record jdk.GarbageCollection with no threshold, or read the GC log.";
		return;
	}
	verdict_add(verdict, SEVERITY_INFO, 0, "%" PRId64 " concurrent cycle%s and no Full GC",
		    tally->cycles, format_plural(tally->cycles));
	/* It counts only these events. */
	if (jvm->old_collections > 0)
		buffer_append_string(
			&verdict->text,
			"; Mission Control would warn, as it takes any old collection of CMS for a Full GC");
	verdict->advice =
		"Concurrent cycles are how CMS works, and pause the application only briefly. "
		"If they follow each other without a break, the old generation is too small.";
}

/* Why there may have been a Full GC though none was found, and what to do; or NULL. */
static const char *find_doubt(const struct jvm_summary *jvm, const struct tally *tally)
{
	if (cannot_watch(jvm, "collections"))
		return "its collections cannot be watched in this libjvm; install its debug "
		       "package, or report on the JVM's own recording";
	if (jvm->is_foreign && jvm->collections == 0)
		return "either it did not collect, or jdk.GarbageCollection was off; record with "
		       "settings=default, or use jvmsnoop trace";
	if (!jvm->old_collector && jvm->is_foreign)
		return "the recording does not name the collector; record jdk.GCConfiguration, as "
		       "settings=default does";
	if (!jvm->old_collector)
		return "its collections were not watched; use jvmsnoop trace while it runs, or "
		       "read its GC log";
	if (tally->unexplained && jvm->is_foreign)
		return "some old collections have no jdk.GarbageCollection; record that with no "
		       "threshold";
	if (jvm->explicit_cycles && !jvm->is_explicit_gc_concurrent)
		return "CMS may have stopped the world for a System.gc(); read its GC log";
	if (jvm->maybe_full_gcs && jvm->is_foreign)
		return "the recording does not tell Shenandoah's Full GCs from its degenerated "
		       "cycles; record jdk.GCPhasePauseLevel1, or use jvmsnoop trace";
	if (jvm->maybe_full_gcs)
		return "some of Shenandoah's cycles may have been Full GCs; "
		       "trace it again, or read its GC log";
	return NULL;
}

/* A collection is recorded at its end. A JVM that exits waits for that, but a signal does not. */
static bool may_have_died_collecting(const struct jvm_summary *jvm)
{
	return jvm->has_exited && !jvm->is_orderly && jvm->exit_code == UNKNOWN;
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	const struct tally tally = tally_of(jvm);
	const char *doubt = find_doubt(jvm, &tally);

	if (text_equals(jvm->old_collector, "Z") || text_equals(jvm->old_collector, "ZGC Major"))
		buffer_append_string(&verdict->text, "ZGC has no Full GCs");
	else if (tally.count > 0)
		describe_found(jvm, &tally, verdict);
	else if (uses_cms(jvm) &&
		 (tally.unexplained || (tally.cycles && !doubt && !jvm_summary_blind_gap(jvm) &&
					!may_have_died_collecting(jvm))))
		describe_cms_cycles(jvm, &tally, verdict);
	else if (doubt)
		verdict_cannot_tell(verdict, doubt);
	else if (may_have_died_collecting(jvm))
		verdict_doubt(
			verdict, "no Full GC was completed, but the JVM may have died during one",
			"Read the end of its GC log: with -Xlog:gc*, a collection has a line as it starts.");
	else
		buffer_printf(&verdict->text, "No Full GC among %" PRId64 " collection%s",
			      jvm->collections, format_plural(jvm->collections));
}

const struct rule full_gc_rule = {
	.name = "full-gc",
	.needs = NEEDS_NO_GAP,
	.judge = judge,
	.next_step =
		"Read the JVM's GC log, or record it with jvmsnoop trace; jvmsnoop doctor says whether its collections can be watched.",
	.quiet = "No Full GC",
	.advice =
		"A Full GC stops every Java thread. If it was asked for, stop the caller; "
		"-XX:+ExplicitGCInvokesConcurrent helps with System.gc() only. Otherwise the heap or "
		"metaspace is too small for the live data, or there is a leak.",
};
