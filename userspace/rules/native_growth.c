/*
 * Growth outside the heap: of an area of resident memory, which growth.h finds, or of one owner's
 * live memory. For an owner it must go on through every quarter of the time.
 */
#include <ctype.h>

#include "rules/blame.h"
#include "rules/growth.h"
#include "rules/rule.h"
#include "summary/breakdown.h"
#include "summary/describe_resident.h"
#include "summary/sites.h"
#include "util/array.h"
#include "util/clock.h"

#define QUARTERS 4
#define MIN_GROWTH (16 << 20)
/* Of the whole growth, each quarter must have this fraction. */
#define MIN_SHARE 16
/* HotSpot's own memory grows for this long in any JVM that is warming up. */
#define WARM_UP_NS (600 * NS_PER_S)
/* Resident memory is level if it gained less than this in the later half of at least so long. */
#define LEVEL_BYTES (1 << 20)
#define MIN_WATCHED_NS (10 * NS_PER_S)
/* For so long, a change of under this fraction of the total brings no new reading. */
#define UNTOLD_NS (600 * NS_PER_S)
#define UNTOLD_SHARE 100

#define WATCH_LONGER "Watch for longer, as with jvmsnoop collect, to see whether it levels off."

static const char *const advice_by_area[AREA_COUNT] = {
	[AREA_DIRECT] = "A direct buffer is freed only when its ByteBuffer is "
			"collected, or its pool lets it go. A heap dump shows what "
			"keeps them, and -XX:MaxDirectMemorySize limits them.",
	[AREA_THREADS] = "jcmd PID Thread.print names the threads. Look for a pool with no "
			 "maximum size, or executors that are never shut down.",
	[AREA_METASPACE] = "Classes are freed only with their loader. jcmd PID "
			   "VM.classloader_stats counts the loaders, a heap dump shows "
			   "what keeps them, and -XX:MaxMetaspaceSize limits them.",
	[AREA_MALLOC] = "-Xmx does not limit this memory. jvmsnoop trace --malloc live shows who "
			"allocates it: often a native library, or streams that are never closed.",
	[AREA_OTHER] = "-Xmx does not limit this memory. A native library maps it "
		       "for itself, or it is the heap of an allocator other than "
		       "glibc's. pmap -x PID shows the mappings.",
	[AREA_FILES] = "The kernel takes back a file's pages when it needs them, but not shared "
		       "memory. pmap -x PID names the files.",
};

static bool grows_steadily(const struct memory_series *series)
{
	const struct memory_sample *samples = series->samples;
	int last = series->sample_count - 1;
	int64_t growth = samples[last].bytes - samples[0].bytes;

	for (int i = 0; i < QUARTERS; i++)
		if (samples[last * (i + 1) / QUARTERS].bytes - samples[last * i / QUARTERS].bytes <
		    growth / MIN_SHARE)
			return false;
	return growth >= MIN_GROWTH;
}

/* The largest area that leaks, or else the owner that grew most. */
static void keep_evidence(struct verdict *verdict, struct growth_evidence found)
{
	const struct growth_evidence *kept = &verdict->growth;

	if (kept->to.bytes == 0 ||
	    (kept->owner && (!found.owner || found.to.bytes - found.from.bytes >
						     kept->to.bytes - kept->from.bytes)))
		verdict->growth = found;
}

static void report(const struct jvm_summary *jvm, const struct memory_series *series,
		   struct verdict *verdict)
{
	const struct memory_sample *first = series->samples,
				   *last = &series->samples[series->sample_count - 1];
	int64_t span_ns = last->time_ns - first->time_ns;
	struct buffer *out = verdict_case(
		verdict, series->source && span_ns < WARM_UP_NS ? SEVERITY_INFO : SEVERITY_WARNING,
		1);

	if (!series->source || span_ns >= WARM_UP_NS)
		keep_evidence(verdict,
			      (struct growth_evidence){series, .from = *first, .to = *last});
	describe_memory_owner(out, jvm, series, verdict->cases == 1);
	buffer_printf(out, " grew steadily from %s to %s in %s", format_bytes(first->bytes).text,
		      format_bytes(last->bytes).text, format_span(span_ns).text);
}

static void report_area(const struct jvm_summary *jvm, const struct growth *growth,
			struct verdict *verdict)
{
	static const char *const endings[] = {
		[GROWTH_UNEVEN] = ", but not steadily",
		[GROWTH_LEVELLED] = ", and then slowed or stopped",
		[GROWTH_WARM_UP] = ", which may be warm-up",
		[GROWTH_UNPROVEN] = ", which does not yet show a leak",
		[GROWTH_LEAK] = "",
	};
	bool is_leak = growth->kind == GROWTH_LEAK;
	struct buffer *out = verdict_case(verdict, is_leak ? SEVERITY_WARNING : SEVERITY_INFO, 1);
	const char *name = describe_area(jvm->resident, growth->area);
	bool is_capital = verdict->cases == 1 && growth->area != AREA_MALLOC;

	buffer_printf(out, "%c%s grew %sfrom %s to %s", is_capital ? toupper(*name) : *name,
		      name + 1, growth->is_steady ? "steadily " : "",
		      format_bytes(growth->from_bytes).text, format_bytes(growth->to_bytes).text);
	describe_area_counts(out, growth->area, growth->from, growth->to);
	/* Two readings far apart show neither when it began nor how it went. */
	if (growth->to == growth->from + 1 && growth_span_ns(growth) > 2 * NS_PER_S) {
		buffer_printf(out, " between %.19s and %.19s",
			      format_time(growth->from->time_ns).text,
			      format_time(growth->to->time_ns).text);
		return;
	}
	buffer_printf(out, " in %s, beginning %s %.19s%s", format_span(growth_span_ns(growth)).text,
		      growth->from == jvm->resident->samples ? "no later than" : "at",
		      format_time(growth->from->time_ns).text,
		      is_leak && !growth->goes_on ? ", and then stopped" : endings[growth->kind]);
}

static const char *advise(const struct jvm_summary *jvm, const struct growth *growth)
{
	if (growth->area == AREA_MALLOC && !breakdown_is_walked(&jvm->resident->last))
		return "Some of this may be freed memory that malloc keeps: jvmsnoop "
		       "memory says how much is in use. If most is, jvmsnoop trace "
		       "--malloc live shows who allocates it.";
	return growth->kind == GROWTH_LEAK ? advice_by_area[growth->area] : WATCH_LONGER;
}

/* The largest first. Beside a leak the rest is left out, as most of it follows from the leak. */
static void report_areas(const struct jvm_summary *jvm, const struct growth *areas, bool leaks,
			 struct verdict *verdict)
{
	for (unsigned done = 0;;) {
		const struct growth *most = NULL;

		for (const struct growth *at = areas; at < areas + AREA_COUNT; at++)
			if (at->kind && (at->kind == GROWTH_LEAK) == leaks &&
			    !(done & 1U << at->area) &&
			    (!most ||
			     at->to_bytes - at->from_bytes > most->to_bytes - most->from_bytes))
				most = at;
		if (!most)
			return;
		if (!done)
			verdict->advice = advise(jvm, most);
		if (leaks)
			keep_evidence(verdict,
				      (struct growth_evidence){
					      .area = most->area,
					      .from = {most->from->time_ns, most->from_bytes},
					      .to = {most->to->time_ns, most->to_bytes},
				      });
		done |= 1U << most->area;
		report_area(jvm, most, verdict);
	}
}

/* Why memory may have grown since `since_ns` though no area shows it, or NULL. */
static const char *doubt_level(const struct jvm_summary *jvm, int64_t since_ns)
{
	const struct resident_series *series = jvm->resident;
	int64_t unread_ns = jvm->last_ns - series->last_ns;

	if (cannot_watch(jvm, "resident memory"))
		return "its resident memory could not always be read";
	if (growth_since(jvm, AREA_SWAPPED, since_ns) >= LEVEL_BYTES)
		return "memory is being swapped out, which hides what grows";
	if (unread_ns > (jvm->last_ns - since_ns) / 2 && unread_ns < UNTOLD_NS &&
	    series->last.total / UNTOLD_SHARE > 4 * LEVEL_BYTES)
		return "growth by under 1% of resident memory would not show yet; watch for longer";
	if (growth_since(jvm, AREA_FREED, since_ns) >= MIN_GROWTH)
		return "what grew outside the heap has been freed, so see "
		       "malloc-retention, or watch for longer";
	return NULL;
}

/* No area stands out, but that is `ok` only if together they are level. */
static void judge_rest(const struct jvm_summary *jvm, struct verdict *verdict)
{
	int64_t start_ns = jvm->resident->samples[0].time_ns, span_ns = jvm->last_ns - start_ns;
	const char *doubt = doubt_level(jvm, start_ns + span_ns / 2);
	int64_t gained = 0;
	struct reason reason;

	if (span_ns < MIN_WATCHED_NS) {
		reason_format(&reason, "resident memory was watched for %s; watch for 30s or more",
			      format_span(span_ns).text);
		verdict_cannot_tell(verdict, reason.text);
		return;
	}
	for (int area = AREA_DIRECT; area < AREA_FREED; area++)
		gained += growth_since(jvm, area, start_ns + span_ns / 2);
	if (gained >= MIN_GROWTH) {
		verdict_add(verdict, SEVERITY_INFO, 1,
			    "Memory outside the heap grew by %s in the last %s, with no part that "
			    "stands out",
			    format_bytes(gained).text, format_span(span_ns / 2).text);
		verdict->advice = WATCH_LONGER;
	} else if (gained >= LEVEL_BYTES) {
		reason_format(
			&reason,
			"memory outside the heap grew by %s in the last %s, which is too little "
			"to judge; watch for longer",
			format_bytes(gained).text, format_span(span_ns / 2).text);
		verdict_cannot_tell(verdict, reason.text);
	} else if (doubt) {
		verdict_cannot_tell(verdict, doubt);
	} else {
		int64_t heap = growth_since(jvm, AREA_HEAP, start_ns);

		buffer_printf(&verdict->text,
			      "Memory in use outside the heap stayed about level in the last %s",
			      format_span(span_ns / 2).text);
		if (heap >= MIN_GROWTH)
			buffer_printf(&verdict->text, ". The heap filled by %s, which -Xmx limits",
				      format_bytes(heap).text);
	}
}

/* Returns whether any owner has enough readings. */
static bool judge_owners(const struct jvm_summary *jvm, struct verdict *verdict)
{
	bool has_samples = false;

	list_for_each(series, jvm->memory) {
		if (series->sample_count <= QUARTERS)
			continue;
		has_samples = true;
		if (grows_steadily(series))
			report(jvm, series, verdict);
	}
	return has_samples;
}

/* Of the areas that the verdict tells of, those that allocation sites can explain. */
static struct blame blame_of_areas(const struct growth *areas, bool only_leaks)
{
	static const enum resident_area allocated[] = {AREA_DIRECT, AREA_MALLOC, AREA_OTHER};
	struct blame blame = {0};

	for (size_t i = 0; i < ARRAY_SIZE(allocated); i++) {
		const struct growth *growth = &areas[allocated[i]];
		struct blamed_growth *sum =
			growth->area == AREA_DIRECT ? &blame.direct : &blame.rest;
		int64_t bytes = growth->to_bytes - growth->from_bytes;

		if (!growth->kind || growth->kind == GROWTH_WARM_UP ||
		    (only_leaks && growth->kind != GROWTH_LEAK))
			continue;
		sum->from_ns = MAX(sum->from_ns, growth->from->time_ns);
		sum->bytes += bytes;
		sum->rate += (double)bytes * NS_PER_S / (double)MAX(growth_span_ns(growth), 1);
	}
	return blame;
}

static void name_sites(const struct jvm_summary *jvm, const struct growth *areas,
		       struct verdict *verdict)
{
	struct blame blame = blame_of_areas(areas, verdict->severity == SEVERITY_WARNING);
	/* Where every block is followed, an owner can be seen to grow before any area is. */
	bool goes_by_owners = jvm->sites && jvm->sites->sites[SAMPLING_ALL].count > 0 &&
			      blame.direct.bytes == 0 && blame.rest.bytes == 0;

	list_for_each(series, jvm->memory) {
		if (!goes_by_owners || series->sample_count <= QUARTERS || !grows_steadily(series))
			continue;

		const struct memory_sample *first = series->samples;
		int64_t bytes = first[series->sample_count - 1].bytes - first->bytes;

		if (bytes > blame.rest.bytes)
			blame.rest = (struct blamed_growth){first->time_ns, bytes};
	}
	blame_sites(jvm, &blame, verdict);
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	struct growth areas[AREA_COUNT] = {0};
	bool has_samples = judge_owners(jvm, verdict);

	if (!jvm->resident) {
		if (!has_samples)
			verdict_doubt(
				verdict,
				"it takes five readings of native memory in use, and there are fewer",
				"Record it for 30s or more, with jvmsnoop trace -p PID.");
		name_sites(jvm, areas, verdict);
		return;
	}
	for (int area = AREA_DIRECT; area < AREA_FREED; area++)
		areas[area] = growth_find(jvm, area);

	bool has_owner = verdict->severity == SEVERITY_WARNING;

	report_areas(jvm, areas, true, verdict);
	/* The advice for an area is on how to find the owner. */
	if (has_owner)
		verdict->advice = NULL;
	if (verdict->severity != SEVERITY_WARNING)
		report_areas(jvm, areas, false, verdict);
	if (verdict->severity == SEVERITY_OK)
		judge_rest(jvm, verdict);
	name_sites(jvm, areas, verdict);
}

const struct rule native_growth_rule = {
	.name = "native-growth",
	.needs = NEEDS_NO_GAP,
	.judge = judge,
	.next_step =
		"jvmsnoop trace -p PID records it for as long as you like, and jvmsnoop collect all the time.",
	.quiet = "No native memory that was counted grows steadily",
	.advice = "This memory is outside the Java heap, so -Xmx does not limit it. "
		  "Watch for longer to see if it levels off; if not, it is a leak in "
		  "that code, or objects that are never closed.",
};
