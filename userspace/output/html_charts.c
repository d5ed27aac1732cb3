/* A JVM's timeline, and its native memory over time. */
#include <inttypes.h>

#include "output/html_parts.h"
#include "summary/describe.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/format.h"
#include "util/text.h"

#define AXIS_STEPS 4
#define MAX_CHARTS 10

static const struct {
	const char *class, *name;
	const char *lane; /* NULL if it is drawn in an agent's */
} mark_kinds[MARK_KIND_COUNT] = {
	[MARK_STARTUP] = {"startup", "startup"},
	[MARK_COMMAND] = {"command", "command"},
	[MARK_FAILURE] = {"failure", "failed startup"},
	[MARK_INIT] = {"init", "VMInit"},
	[MARK_ENV] = {"env", "env"},
	[MARK_UNLOAD] = {"unload", "unload"},
	[MARK_ATTACH] = {"attach", "attach", "Attaches"},
	[MARK_FULL_GC] = {"full-gc", "Full GC", "Full GCs"},
	[MARK_GAP] = {"gap", "gap", "Gaps"},
};

struct timeline {
	const struct jvm_summary *jvm;
	int64_t start_ns, end_ns;
	struct buffer lanes;
	unsigned kinds_drawn;
	int64_t earlier;
};

/* The marks of one agent, of one holder of envs, or else of one kind. */
struct lane {
	const char *name;
	const struct agent *agent;
	const struct env_holder *holder;
	enum mark_kind kind;
};

static double percent_at(const struct timeline *timeline, int64_t time_ns)
{
	int64_t within_ns = MIN(MAX(time_ns, timeline->start_ns), timeline->end_ns);

	return 100.0 * (double)(within_ns - timeline->start_ns) /
	       (double)(timeline->end_ns - timeline->start_ns);
}

static void draw_mark(struct timeline *timeline, const struct mark *mark)
{
	bool is_open = mark->end_ns == UNKNOWN;
	int64_t end_ns = MAX(is_open && mark->kind == MARK_ENV ? timeline->end_ns : mark->end_ns,
			     mark->start_ns);
	double left = percent_at(timeline, mark->start_ns);
	struct buffer *out = &timeline->lanes;

	timeline->kinds_drawn |= 1U << mark->kind;
	buffer_printf(out, "<i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%\" title=\"%s at %s",
		      mark_kinds[mark->kind].class, left, percent_at(timeline, end_ns) - left,
		      mark_kinds[mark->kind].name, format_time_of_day(mark->start_ns).text);
	if (!is_open)
		buffer_printf(out, " for %s", format_span(end_ns - mark->start_ns).text);
	if (mark->text) {
		buffer_append_string(out, ": ");
		html_append_text(out, mark->text);
	}
	buffer_append_string(out, "\"></i>");
}

static bool is_in_lane(const struct mark *mark, const struct lane *lane)
{
	if (lane->agent || lane->holder)
		return mark->agent == lane->agent && mark->holder == lane->holder;
	return mark->kind == lane->kind;
}

static void draw_lane(struct timeline *timeline, const struct lane *lane)
{
	struct buffer *out = &timeline->lanes;
	bool is_started = false;

	list_for_each(mark, timeline->jvm->marks) {
		if (!is_in_lane(mark, lane))
			continue;
		if (mark->start_ns < timeline->start_ns && mark->kind != MARK_GAP) {
			timeline->earlier++;
			continue;
		}
		if (!take_value(is_started, true)) {
			buffer_append_string(out, "<div class=\"lane\"><span>");
			html_append_text(out, lane->name);
			buffer_append_string(out, "</span><div class=\"track\">");
		}
		draw_mark(timeline, mark);
	}
	if (is_started)
		buffer_append_string(out, "</div></div>\n");
}

static void choose_range(struct timeline *timeline)
{
	const struct jvm_summary *jvm = timeline->jvm;
	int64_t first_ns = jvm->first_ns == UNKNOWN ? jvm->last_ns : jvm->first_ns;

	timeline->start_ns = first_ns;
	timeline->end_ns = MAX(jvm->last_ns, first_ns + 1);
	/* What came before the recording is shown as long as it takes at most half the width. */
	list_for_each(mark, jvm->marks)
		if (first_ns - mark->start_ns <= timeline->end_ns - first_ns)
			timeline->start_ns = MIN(timeline->start_ns, mark->start_ns);
}

static void append_legend(struct buffer *out, const struct timeline *timeline)
{
	int64_t step_ns = (timeline->end_ns - timeline->start_ns) / AXIS_STEPS;
	int64_t left_out = timeline->jvm->marks_left_out;

	buffer_printf(out,
		      "<div class=\"lane\"><span class=\"origin\">%s</span><div class=\"axis\">",
		      format_time(timeline->start_ns).text);
	for (int i = 1; i <= AXIS_STEPS; i++)
		buffer_printf(out, "<span>+%s</span>", format_span(i * step_ns).text);
	buffer_append_string(out, "</div></div>\n<div class=\"key\">");
	if (timeline->earlier > 0)
		buffer_printf(out, "%" PRId64 " earlier not drawn. ", timeline->earlier);
	if (left_out > 0)
		buffer_printf(out, "%" PRId64 " more not drawn. ", left_out);
	for (int kind = 0; kind < MARK_KIND_COUNT; kind++)
		if (timeline->kinds_drawn & 1U << kind)
			buffer_printf(out, "<i class=\"%s\"></i>%s", mark_kinds[kind].class,
				      mark_kinds[kind].name);
	buffer_append_string(out, "</div>\n");
}

void html_append_timeline(struct buffer *out, const struct jvm_summary *jvm)
{
	struct timeline timeline = {.jvm = jvm};

	if (jvm->last_ns == UNKNOWN)
		return;
	choose_range(&timeline);
	list_for_each(agent, jvm->agents)
		draw_lane(&timeline, &(struct lane){agent->label, .agent = agent});
	list_for_each(holder, jvm->holders)
		draw_lane(&timeline, &(struct lane){text_basename(holder->path ?: "unknown code"),
						    .holder = holder});
	for (int kind = 0; kind < MARK_KIND_COUNT; kind++)
		if (mark_kinds[kind].lane)
			draw_lane(&timeline, &(struct lane){mark_kinds[kind].lane, .kind = kind});
	if (timeline.lanes.size > 0 || jvm->marks_left_out > 0) {
		buffer_append_string(out, "<h3>Timeline</h3>\n");
		buffer_append(out, timeline.lanes.data, timeline.lanes.size);
		append_legend(out, &timeline);
	}
	out->failed |= timeline.lanes.failed;
	buffer_deinit(&timeline.lanes);
}

static int64_t peak_bytes(const struct memory_series *series)
{
	int64_t peak = 0;

	for (int i = 0; i < series->sample_count; i++)
		peak = MAX(peak, series->samples[i].bytes);
	return peak;
}

/* Each has its own scale, from zero to its peak. */
static void append_chart(struct buffer *out, const struct memory_series *series)
{
	const struct memory_sample *samples = series->samples;
	double span = (double)(samples[series->sample_count - 1].time_ns - samples[0].time_ns);
	double peak = (double)MAX(peak_bytes(series), 1);
	_cleanup_(buffer_deinit) struct buffer points = {0};

	for (int i = 0; i < series->sample_count; i++)
		buffer_printf(&points, "%.1f,%.1f ",
			      100 * (double)(samples[i].time_ns - samples[0].time_ns) / span,
			      30 - 28 * (double)samples[i].bytes / peak);

	const char *line = buffer_string(&points) ?: "";

	buffer_printf(out,
		      "<svg viewBox=\"0 0 100 30\" preserveAspectRatio=\"none\" role=\"img\">"
		      "<title>%s from %s</title><polygon points=\"0,30 %s100,30\"/>"
		      "<polyline points=\"%s\"/></svg>",
		      format_span((int64_t)span).text, format_time(samples[0].time_ns).text, line,
		      line);
}

static void append_series(struct buffer *out, const struct memory_series *series)
{
	int count = series->sample_count;
	const int64_t amounts[] = {
		count ? series->samples[0].bytes : UNKNOWN,
		count ? peak_bytes(series) : UNKNOWN,
		count ? series->samples[count - 1].bytes : UNKNOWN,
		series->allocated_bytes,
	};

	buffer_append_string(out, "<tr><td>");
	html_append_text(out, series->name);
	buffer_append_string(out, " <span class=\"dim\">");
	html_append_text(out, series->source ?: "allocator");
	buffer_append_string(out, "</span><td class=\"chart\">");
	if (count > 1)
		append_chart(out, series);
	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
		buffer_printf(out, "<td class=\"number\">%s",
			      amounts[i] == UNKNOWN ? "-" : format_bytes(amounts[i]).text);
	if (series->is_partial && series->allocated_bytes != UNKNOWN)
		buffer_append_string(out, " or more");
	buffer_append_char(out, '\n');
}

static bool is_larger(const struct memory_series *a, const struct memory_series *b)
{
	return peak_bytes(a) != peak_bytes(b) ? peak_bytes(a) > peak_bytes(b)
					      : a->allocated_bytes > b->allocated_bytes;
}

void html_append_memory(struct buffer *out, const struct jvm_summary *jvm)
{
	const struct memory_series *largest[MAX_CHARTS] = {0};
	size_t total = 0;

	list_for_each(series, jvm->memory) {
		const struct memory_series *moving = series;

		total++;
		for (size_t i = 0; moving && i < MAX_CHARTS; i++)
			if (moving != series || !largest[i] || is_larger(moving, largest[i]))
				moving = take_value(largest[i], moving);
	}
	if (total == 0)
		return;
	buffer_append_string(
		out,
		"<h3>Native memory</h3>\n<div class=\"scroll\"><table class=\"memory\">"
		"<tr><th>Owner<th>Held over time<th class=\"number\">First"
		"<th class=\"number\">Peak<th class=\"number\">Last<th class=\"number\">Allocated\n");
	for (size_t i = 0; i < MAX_CHARTS && largest[i]; i++)
		append_series(out, largest[i]);
	buffer_append_string(out, "</table></div>\n");
	if (total > MAX_CHARTS)
		buffer_printf(out, "<div class=\"key\">The largest %d of %zu.</div>\n", MAX_CHARTS,
			      total);
}
