/* The areas of a JVM's resident memory, stacked over time, with its limit and its end. */
#include <ctype.h>

#include "output/html_parts.h"
#include "summary/describe.h"
#include "summary/describe_resident.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/format.h"
#include "util/text.h"

#define SCALE_STEPS 4
/* A limit that is more times the peak would flatten the chart, and is only named. */
#define MAX_LIMIT_RATIO 4

/* From the bottom up. What seldom moves comes first, so that the rest has a level base. */
static const struct {
	enum resident_area area;
	const char *colour;
} layers[AREA_COUNT] = {
	{AREA_LIBRARIES, "#9aa3b0"}, {AREA_FILES, "#9c755f"},	{AREA_CODE, "#499894"},
	{AREA_METASPACE, "#8cc97d"}, {AREA_THREADS, "#a77bc4"}, {AREA_HEAP, "#5b8cc4"},
	{AREA_FREED, "#e6cf5c"},     {AREA_OTHER, "#d37295"},	{AREA_MALLOC, "#f28e2b"},
	{AREA_DIRECT, "#d9604c"},
};

struct chart {
	const struct jvm_summary *jvm;
	const struct resident_sample *first, *last;
	struct html_axis axis;
	int64_t top_bytes, limit;
	int64_t known_until_ns;
};

static int64_t total_bytes(const struct resident_sample *sample)
{
	int64_t kib = 0;

	for (int row = 0; row < ROW_COUNT; row++)
		kib += sample->rows[row];
	return kib << 10;
}

int64_t html_area_bytes(const struct resident_sample *sample, enum resident_area area)
{
	int64_t rest = total_bytes(sample);

	if (area != AREA_DIRECT)
		return resident_area_bytes(sample, area);
	/* The JVM counts their capacity, which can be more than is resident. */
	for (enum resident_area other = 0; other < AREA_COUNT; other++)
		rest -= other == AREA_DIRECT ? 0 : resident_area_bytes(sample, other);
	return MAX(rest, 0);
}

int64_t html_peak_resident(const struct jvm_summary *jvm)
{
	int64_t peak = jvm->has_exited ? jvm->death.resident_bytes : UNKNOWN;

	for (int i = 0; jvm->resident && i < jvm->resident->count; i++)
		peak = MAX(peak, total_bytes(&jvm->resident->samples[i]));
	return peak;
}

void html_append_area(struct buffer *out, const struct jvm_summary *jvm, enum resident_area area)
{
	const char *name = describe_area(jvm->resident, area);

	name = area == AREA_HEAP ? "Java heap and GC tables" : text_after(name, "the ") ?: name;
	buffer_append_char(out, text_after(name, "malloc") ? *name : (char)toupper(*name));
	html_append_text(out, name + 1);
}

const char *html_chart_class(const struct jvm_summary *jvm)
{
	return jvm->resident && jvm->resident->count > 1 ? "" : " wide";
}

/* Of the lowest `count` layers. */
static int64_t stacked_bytes(const struct resident_sample *sample, int count)
{
	int64_t bytes = 0;

	for (int i = 0; i < count; i++)
		bytes += html_area_bytes(sample, layers[i].area);
	return bytes;
}

static bool is_drawn(const struct chart *chart, enum resident_area area)
{
	for (const struct resident_sample *at = chart->first; at <= chart->last; at++)
		if (html_area_bytes(at, area) > 0)
			return true;
	return false;
}

static struct chart plan_chart(const struct jvm_summary *jvm)
{
	const struct resident_series *series = jvm->resident;
	struct chart chart = {jvm, series->samples, series->samples + series->count - 1,
			      html_axis_of(jvm), .limit = series->last.limit};
	bool is_killed = jvm->death.cause == END_OOM_KILL;
	int64_t peak = 1, step = 1 << 20;

	/* No reading means no change, unless readings were lost or the kernel was quicker. */
	chart.known_until_ns = is_killed || series->has_gap ? series->last_ns : jvm->last_ns;
	for (const struct resident_sample *at = chart.first; at <= chart.last; at++)
		peak = MAX(peak, stacked_bytes(at, AREA_COUNT));
	if (is_killed && jvm->death.limit != UNKNOWN)
		chart.limit = MIN(jvm->death.limit, RESIDENT_NUMBER_LIMIT);
	if (chart.limit <= peak * MAX_LIMIT_RATIO)
		peak = MAX(peak, chart.limit);
	/* Round numbers on the scale, and room for the labels. */
	while (step * 32 < peak)
		step *= 2;
	chart.top_bytes = ((peak + peak / 12) / (step * SCALE_STEPS) + 1) * step * SCALE_STEPS;
	return chart;
}

/* A percentage, from the top. */
static double y_of(const struct chart *chart, int64_t bytes)
{
	return 100 - 100 * (double)bytes / (double)chart->top_bytes;
}

/* It reaches down to the axis, and the lower layers are drawn over it. */
static void append_layer(struct buffer *out, const struct chart *chart, int layer)
{
	double y = 100, right = html_axis_percent(&chart->axis, chart->known_until_ns);

	buffer_printf(out, "<path fill=\"%s\" d=\"M%.2f,100", layers[layer].colour,
		      html_axis_percent(&chart->axis, chart->first->time_ns));
	for (const struct resident_sample *at = chart->first; at <= chart->last; at++) {
		y = y_of(chart, stacked_bytes(at, layer + 1));
		buffer_printf(out, " %.2f,%.2f", html_axis_percent(&chart->axis, at->time_ns), y);
	}
	buffer_printf(out, " %.2f,%.2f %.2f,100z\"><title>", right, y, right);
	html_append_area(out, chart->jvm, layers[layer].area);
	buffer_append_string(out, "</title></path>\n");
}

static void append_plot(struct buffer *out, const struct chart *chart)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	buffer_append_string(out, "<div class=\"stack\"><div class=\"plot\"><div class=\"scale\">");
	for (int i = SCALE_STEPS; i > 0; i--)
		buffer_printf(out, "<span>%s</span>",
			      format_bytes(chart->top_bytes / SCALE_STEPS * i).text);
	buffer_append_string(out, "</div><svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" "
				  "role=\"img\"><title>Resident memory over time</title>\n");
	for (int layer = AREA_COUNT - 1; layer >= 0; layer--)
		if (is_drawn(chart, layers[layer].area))
			append_layer(out, chart, layer);
	buffer_append_string(out, "</svg>");
	if (chart->limit != UNKNOWN && chart->limit <= chart->top_bytes)
		buffer_printf(out, "<div class=\"limit\" style=\"bottom:%.2f%%\">limit %s</div>",
			      100 - y_of(chart, chart->limit), format_bytes(chart->limit).text);
	if (chart->jvm->has_exited) {
		buffer_printf(out, "<div class=\"death %s\">",
			      chart->jvm->exit_code == 0 ? "na" : "warning");
		describe_jvm_end(&text, chart->jvm);
		html_append_described(out, &text);
		buffer_append_string(out, "</div>");
	}
	buffer_append_string(out, "</div>\n");
	html_append_axis(out, &chart->axis);
	buffer_append_string(out, "</div>");
}

static void append_amounts(struct buffer *out, const struct chart *chart, int64_t first,
			   int64_t last)
{
	if (chart->last > chart->first)
		buffer_printf(out, "<td class=\"number\">%s", format_bytes(first).text);
	buffer_printf(out, "<td class=\"number\">%s\n", format_bytes(last).text);
}

/* The numbers of the growth that it was warned of, or NULL. */
static const struct growth_evidence *find_growth(const struct jvm_summary *jvm)
{
	list_for_each(finding, jvm->findings)
		if (finding->growth)
			return finding->growth;
	return NULL;
}

static void append_legend(struct buffer *out, const struct chart *chart)
{
	const struct growth_evidence *growth = find_growth(chart->jvm);

	buffer_printf(out, "<table class=\"legend\"><tr><th>Resident memory%s\n",
		      chart->last > chart->first
			      ? "<th class=\"number\">First<th class=\"number\">Last"
			      : "<th class=\"number\">Size");
	for (int layer = AREA_COUNT - 1; layer >= 0; layer--) {
		enum resident_area area = layers[layer].area;

		if (!is_drawn(chart, area))
			continue;
		buffer_printf(out, "<tr%s><td><i style=\"background:%s\"></i>",
			      growth && !growth->owner && growth->area == area ? " class=\"grown\""
									       : "",
			      layers[layer].colour);
		html_append_area(out, chart->jvm, area);
		append_amounts(out, chart, html_area_bytes(chart->first, area),
			       html_area_bytes(chart->last, area));
		/* One reading makes no chart over time. */
		if (chart->last == chart->first)
			buffer_printf(
				out,
				"<td class=\"bar\"><b style=\"width:%.1f%%;background:%s\"></b>",
				100 * (double)html_area_bytes(chart->last, area) /
					(double)stacked_bytes(chart->last, AREA_COUNT),
				layers[layer].colour);
	}
	buffer_append_string(out, "<tr><td>Total");
	append_amounts(out, chart, total_bytes(chart->first), total_bytes(chart->last));
	buffer_append_string(out, "</table>\n");
}

static void describe_chart(struct buffer *text, const struct chart *chart)
{
	const struct resident_series *series = chart->jvm->resident;

	if (chart->last > chart->first)
		buffer_append_string(text, "The last reading was taken ");
	else
		buffer_append_string(text, "There is one reading, taken ");
	describe_breakdown_age(text, chart->jvm);
	buffer_append_char(text, '.');
	if (chart->limit != UNKNOWN)
		buffer_printf(text, " The limit of %s is for the whole cgroup.",
			      format_bytes(chart->limit).text);
	if (series->last.heap_max != UNKNOWN)
		buffer_printf(text, " The heap may take up to %s.",
			      format_bytes(series->last.heap_max).text);
	if (series->last.swapped > 0)
		buffer_printf(text, " Another %s is swapped out.",
			      format_bytes(series->last.swapped).text);
}

void html_append_resident(struct buffer *out, const struct jvm_summary *jvm, const char *heading)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (!jvm->resident)
		return;

	struct chart chart = plan_chart(jvm);

	buffer_printf(out, "%s<div class=\"%s\">", heading,
		      chart.last > chart.first ? "row resident" : "reading");
	append_legend(out, &chart);
	if (chart.last > chart.first)
		append_plot(out, &chart);

	buffer_append_string(out, "</div>\n<p class=\"key\">");
	describe_chart(&text, &chart);
	html_append_described(out, &text);
	buffer_append_string(out, "</p>\n");
}
