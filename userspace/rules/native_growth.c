/* Growth that goes on through every quarter of the time. A step or a spike is none. */
#include "rules/rule.h"
#include "util/clock.h"

#define QUARTERS 4
#define MIN_GROWTH (16 << 20)
/* Of the whole growth, each quarter must have this fraction. */
#define MIN_SHARE 16
/* HotSpot's own memory grows for this long in any JVM that is warming up. */
#define WARM_UP_NS (600 * NS_PER_S)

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

static void report(const struct jvm_summary *jvm, const struct memory_series *series,
		   struct verdict *verdict)
{
	const struct memory_sample *first = series->samples,
				   *last = &series->samples[series->sample_count - 1];
	const struct agent *agent = jvm_summary_agent_of(jvm, series->agent_id);
	int64_t span_ns = last->time_ns - first->time_ns;
	struct buffer *out = verdict_case(
		verdict, series->source && span_ns < WARM_UP_NS ? SEVERITY_INFO : SEVERITY_WARNING,
		1);

	if (series->source)
		buffer_printf(out, "HotSpot's %s (%s)", series->name, series->source);
	else
		buffer_printf(out, "%s%s", agent ? "Agent " : "",
			      agent ? agent->label : series->name);
	buffer_printf(out, " grew steadily from %s to %s in %s", format_bytes(first->bytes).text,
		      format_bytes(last->bytes).text, format_span(span_ns).text);
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	bool has_samples = false;

	list_for_each(series, jvm->memory) {
		if (series->sample_count <= QUARTERS)
			continue;
		has_samples = true;
		if (grows_steadily(series))
			report(jvm, series, verdict);
	}
	if (!has_samples)
		verdict_cannot_tell(verdict, "it takes five readings of live native memory");
}

const struct rule native_growth_rule = {
	.name = "native-growth",
	.needs = NEEDS_NO_GAP,
	.judge = judge,
	.quiet = "No native memory that was counted grows steadily",
	.advice =
		"This memory is outside the Java heap, so no -Xmx bounds it. Watch for longer to "
		"see if it levels off; if not, it is a leak in that code, or objects that are never closed.",
};
