/* Memory that the program has freed, and glibc has not given back. It is nobody's leak. */
#include <stdlib.h>

#include "rules/rule.h"
#include "summary/breakdown.h"

/* A trim is worth acting on if it returns this much, and this fraction of the total. */
#define LARGE_TRIM (64 << 20)
#define LARGE_TRIM_SHARE 4
#define SAME_SIZE_SHARE 8

static void report(const struct resident_memory *memory, int64_t time_ns, struct verdict *verdict)
{
	int64_t freed = memory->rows[ROW_MALLOC_FREE], trimmable = memory->trimmable;
	bool is_large = trimmable >= LARGE_TRIM && trimmable >= memory->total / LARGE_TRIM_SHARE;
	int64_t headroom = breakdown_headroom(memory);
	bool is_needed = headroom != UNKNOWN && headroom < trimmable;
	struct buffer *out =
		verdict_case(verdict, is_large && is_needed ? SEVERITY_WARNING : SEVERITY_INFO, 1);

	buffer_printf(out,
		      "Of %s resident at %.19s, %s%s was freed and is "
		      "kept by malloc, which is not a leak",
		      format_bytes(memory->total).text, format_time(time_ns).text,
		      breakdown_is_walked(memory) ? "" : "at least ", format_bytes(freed).text);
	if (trimmable == UNKNOWN)
		return;
	buffer_printf(out, ". A trim would return %s", format_bytes(trimmable).text);
	if (trimmable < freed / 4)
		verdict->advice = "Most of it shares its pages with blocks in use, so a trim does "
				  "little. A low MALLOC_ARENA_MAX, such as 2, or another allocator "
				  "may keep less.";
}

/* An earlier walk stands in for one that the budget cut, while malloc holds about as much. */
static bool earlier_walk_retains(const struct resident_series *series)
{
	int64_t then = breakdown_malloc(&series->walked), now = breakdown_malloc(&series->last);

	return series->walked_ns && !breakdown_is_walked(&series->last) &&
	       breakdown_retains(&series->walked) && llabs(now - then) <= then / SAME_SIZE_SHARE;
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	const struct resident_series *series = jvm->resident;
	const struct resident_memory *memory = series ? &series->last : NULL;

	if (!memory)
		verdict_cannot_tell(verdict, NO_BREAKDOWN);
	else if (earlier_walk_retains(series))
		report(&series->walked, series->walked_ns, verdict);
	else if (breakdown_retains(memory))
		report(memory, series->last_ns, verdict);
	else if (doubt_last_breakdown(jvm))
		verdict_cannot_tell(verdict, doubt_last_breakdown(jvm));
	else if (breakdown_malloc(memory) == 0)
		verdict_doubt(verdict, "no heap of glibc's malloc was found",
			      "If it uses another allocator, read that one's own statistics.");
	else if (breakdown_may_retain(memory))
		verdict_cannot_tell(
			verdict,
			"malloc memory was not all split into used and freed; jvmsnoop memory does that");
}

const struct rule malloc_retention_rule = {
	.name = "malloc-retention",
	.needs = NEEDS_OUR_EVENTS,
	.judge = judge,
	.next_step = READ_MEMORY,
	.quiet = "malloc keeps little freed memory",
	.advice = TRIM_ADVICE,
};
