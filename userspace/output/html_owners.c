/* Native memory by who allocated it: what each holds over time, all to one scale. */
#include "output/html_parts.h"
#include "summary/describe_resident.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/format.h"
#include "util/text.h"

#define MAX_OWNERS 10
/* Less than this fraction of the largest is not worth a row. */
#define MIN_SHARE 1000

/* The largest first. */
struct owners {
	const struct memory_series *items[MAX_OWNERS];
	size_t count, total;
};

void html_append_owner(struct buffer *out, const struct jvm_summary *jvm,
		       const struct memory_series *series)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	describe_memory_owner(&text, jvm, series, true);
	if (text_equals(series->source, "committed"))
		buffer_append_string(&text, ", committed");
	html_append_described(out, &text);
}

static int64_t peak_bytes(const struct memory_series *series)
{
	int64_t peak = 0;

	for (int i = 0; i < series->sample_count; i++)
		peak = MAX(peak, series->samples[i].bytes);
	return peak;
}

/* Of those with no reading of what they hold. */
static int64_t only_allocated_bytes(const struct memory_series *series)
{
	return series->sample_count == 0 ? series->allocated_bytes : 0;
}

static struct owners find_largest(const struct jvm_summary *jvm,
				  int64_t (*size_of)(const struct memory_series *))
{
	struct owners owners = {0};

	list_for_each(series, jvm->memory) {
		const struct memory_series *moving = series;

		if (size_of(series) <= 0)
			continue;
		owners.total++;
		for (size_t i = 0; moving && i < MAX_OWNERS; i++)
			if (moving != series || !owners.items[i] ||
			    size_of(moving) > size_of(owners.items[i]))
				moving = take_value(owners.items[i], moving);
	}
	while (owners.count < MAX_OWNERS && owners.items[owners.count] &&
	       size_of(owners.items[owners.count]) >= size_of(owners.items[0]) / MIN_SHARE)
		owners.count++;
	return owners;
}

static void append_chart(struct buffer *out, const struct html_axis *axis,
			 const struct memory_series *series, int64_t top_bytes)
{
	const struct memory_sample *first = series->samples;
	const struct memory_sample *last = first + series->sample_count - 1;
	_cleanup_(buffer_deinit) struct buffer points = {0};

	/* A single reading is given twice, which draws a dot. */
	for (int i = 0; i < MAX(series->sample_count, 2); i++) {
		const struct memory_sample *at = MIN(first + i, last);

		buffer_printf(&points, "%.1f,%.1f ", html_axis_percent(axis, at->time_ns),
			      30 - 28 * (double)at->bytes / (double)top_bytes);
	}

	const char *line = buffer_string(&points) ?: "";

	buffer_printf(out,
		      "<svg viewBox=\"0 0 100 30\" preserveAspectRatio=\"none\" role=\"img\"%s>"
		      "<title>Highest reading: %s</title><polygon points=\"%.1f,30 %s%.1f,30\"/>"
		      "<polyline points=\"%s\"/></svg>",
		      first == last ? " class=\"dot\"" : "", format_bytes(peak_bytes(series)).text,
		      html_axis_percent(axis, first->time_ns), line,
		      html_axis_percent(axis, last->time_ns), line);
	out->failed |= points.failed;
}

static void append_holder(struct buffer *out, const struct jvm_summary *jvm,
			  const struct memory_series *series)
{
	int64_t first = series->samples[0].bytes;
	int64_t last = series->samples[series->sample_count - 1].bytes;

	buffer_append_string(out, "<span>");
	html_append_owner(out, jvm, series);
	buffer_append_string(out, "<small>");
	if (first != last)
		buffer_printf(out, "%s to ", format_bytes(first).text);
	buffer_append_string(out, format_bytes(last).text);
	if (peak_bytes(series) > MAX(first, last))
		buffer_printf(out, ", highest %s", format_bytes(peak_bytes(series)).text);
	if (series->allocated_bytes > 0)
		buffer_printf(out, "; allocated %s%s", series->is_partial ? "at least " : "",
			      format_bytes(series->allocated_bytes).text);
	buffer_append_string(out, "</small></span>");
}

static void append_left_out(struct buffer *out, const struct owners *owners)
{
	if (owners->total > owners->count)
		buffer_printf(out, " Smaller ones are left out: %zu.",
			      owners->total - owners->count);
	buffer_append_string(out, "</p>\n");
}

void html_append_owners(struct buffer *out, const struct jvm_summary *jvm)
{
	struct owners owners = find_largest(jvm, peak_bytes);

	if (owners.count == 0)
		return;

	struct html_axis axis = html_axis_of(jvm);
	int64_t top_bytes = peak_bytes(owners.items[0]);

	buffer_append_string(out, "<h3>Who holds native memory</h3>\n");
	for (size_t i = 0; i < owners.count; i++) {
		buffer_append_string(out, "<div class=\"row owner\">");
		append_holder(out, jvm, owners.items[i]);
		append_chart(out, &axis, owners.items[i], top_bytes);
		buffer_append_string(out, "</div>\n");
	}
	buffer_append_string(out, "<div class=\"row\">");
	html_append_axis(out, &axis);
	buffer_printf(out, "</div>\n<p class=\"key\">Each row is drawn from 0 to %s.",
		      format_bytes(top_bytes).text);
	if (jvm_summary_is_late(jvm) && !jvm->is_foreign)
		buffer_append_string(out,
				     " What was allocated before it was watched may be missing.");
	append_left_out(out, &owners);
}

/* Folded, as a count of calls says little of what is held. */
void html_append_allocated(struct buffer *out, const struct jvm_summary *jvm)
{
	struct owners owners = find_largest(jvm, only_allocated_bytes);

	if (owners.count == 0)
		return;
	buffer_append_string(out, "<details class=\"more\"><summary>Who called malloc</summary>"
				  "<table class=\"legend\"><tr><th>Caller<th class=\"number\">"
				  "Allocated\n");
	for (size_t i = 0; i < owners.count; i++) {
		buffer_append_string(out, "<tr><td>");
		html_append_owner(out, jvm, owners.items[i]);
		buffer_printf(out, "<td class=\"number\">%s%s\n",
			      owners.items[i]->is_partial ? "at least " : "",
			      format_bytes(owners.items[i]->allocated_bytes).text);
	}
	buffer_append_string(out, "</table><p class=\"dim\">Frees were not followed, so how much "
				  "of this is still held is not known.");
	append_left_out(out, &owners);
	buffer_append_string(out, "</details>\n");
}
