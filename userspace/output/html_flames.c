/* A flame graph of a JVM's allocation sites: a box per frame, with its callees on top of it. */
#include "output/html_parts.h"
#include "summary/sites.h"
#include "util/format.h"

#define ROW_PIXELS 18
/* Narrower boxes are left out, and then wider ones until no more than so many remain. */
#define MIN_SHARE 0.001
#define MAX_BOXES 4000

struct flames {
	const struct site *sites[MAX_SITES]; /* sorted, so that those with one root are together */
	size_t count, boxes, rows;
	double bytes, min_bytes;
	struct buffer *out; /* NULL to only count */
};

static const struct site_text *frame_in_row(const struct site *site, size_t row)
{
	return row < site->depth ? site->frames[site->depth - 1 - row] : NULL;
}

static size_t shared_rows(const struct site *a, const struct site *b)
{
	size_t row = 0;

	while (row < a->depth && frame_in_row(a, row) == frame_in_row(b, row))
		row++;
	return row;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = *(const struct site *const *)left;
	const struct site *b = *(const struct site *const *)right;
	size_t row = shared_rows(a, b);
	const struct site_text *x = frame_in_row(a, row), *y = frame_in_row(b, row);

	return x && y ? strcmp(x->text, y->text) : !x - !y;
}

static void put_box(struct flames *flames, const struct site_text *frame, size_t row, double left,
		    int64_t bytes)
{
	double percent = 100 * (double)bytes / flames->bytes;
	struct buffer *out = flames->out;

	flames->boxes++;
	flames->rows = MAX(flames->rows, row + 1);
	if (!out)
		return;
	buffer_printf(out,
		      "<b class=\"%s-%s\" style=\"left:%.2f%%;width:%.2f%%;bottom:%zupx\" title=\"",
		      frame->is_application ? "own" : "jdk", frame->is_native ? "native" : "java",
		      100 * left / flames->bytes, percent, row * ROW_PIXELS);
	html_append_text(out, frame->text);
	buffer_printf(out, ": %s, %.1f%%\">", format_bytes(bytes).text, percent);
	html_append_text(out, frame->text);
	buffer_append_string(out, "</b>\n");
}

static void put_boxes(struct flames *flames)
{
	size_t shared[MAX_SITES + 1] = {0}; /* the rows that a site has in common with the last */
	double left = 0;

	flames->boxes = flames->rows = 0;
	for (size_t i = 1; i < flames->count; i++)
		shared[i] = shared_rows(flames->sites[i - 1], flames->sites[i]);
	for (size_t i = 0; i < flames->count; left += (double)flames->sites[i++]->bytes) {
		for (size_t row = shared[i]; row < flames->sites[i]->depth; row++) {
			int64_t bytes = flames->sites[i]->bytes;

			for (size_t next = i + 1; shared[next] > row; next++)
				bytes = summary_sum(bytes, flames->sites[next]->bytes);
			if ((double)bytes < flames->min_bytes)
				break;
			put_box(flames, frame_in_row(flames->sites[i], row), row, left, bytes);
		}
	}
}

static void put_graph(struct buffer *out, const struct site_report *report, enum sampling sampling)
{
	int64_t bytes = site_report_bytes(report, sampling), drawn = 0;
	struct flames flames = {.bytes = (double)bytes, .min_bytes = (double)bytes * MIN_SHARE};

	array_for_each(site, &report->sites[sampling]) {
		flames.sites[flames.count++] = site;
		drawn = summary_sum(drawn, site->depth ? site->bytes : 0);
	}
	qsort(flames.sites, flames.count, sizeof(*flames.sites), compare_sites);
	for (put_boxes(&flames); flames.boxes > MAX_BOXES; put_boxes(&flames))
		flames.min_bytes *= 2;
	buffer_printf(out, "<p class=\"dim\">%s In all %s at %.8s", describe_sampling(sampling),
		      format_bytes(bytes).text, format_time_of_day(report->time_ns).text);
	if (drawn < bytes)
		buffer_printf(out, ", of which %s has no stack", format_bytes(bytes - drawn).text);
	if (flames.boxes == 0) {
		buffer_append_string(out, ".</p>\n");
		return;
	}
	buffer_printf(out,
		      ". A box is as wide as its bytes, and stands on its caller.</p>\n"
		      "<div class=\"flames\"><div style=\"height:%zupx\">\n",
		      flames.rows * ROW_PIXELS);
	flames.out = out;
	put_boxes(&flames);
	buffer_append_string(
		out, "</div></div>\n<p class=\"key\">"
		     "<span><i class=\"own-java\"></i>application, Java</span> "
		     "<span><i class=\"own-native\"></i>application, native</span> "
		     "<span><i class=\"jdk-java\"></i>JDK or a pool, Java</span> "
		     "<span><i class=\"jdk-native\"></i>JDK or system, native</span></p>\n");
}

void html_append_flames(struct buffer *out, const struct jvm_summary *jvm)
{
	bool has_heading = false;

	for (enum sampling sampling = 0; jvm->sites && sampling < SAMPLING_COUNT; sampling++) {
		bool is_lead = sampling == SAMPLING_FIRST_TOUCH;

		if (site_report_bytes(jvm->sites, sampling) == 0)
			continue;
		if (!take_value(has_heading, true))
			buffer_append_string(out, "<h3>Who allocated what was not freed</h3>\n");
		if (is_lead)
			buffer_append_string(
				out,
				"<details class=\"more\"><summary>Who first touched new pages (only a hint)</summary>\n");
		put_graph(out, jvm->sites, sampling);
		if (is_lead)
			buffer_append_string(out, "</details>\n");
	}
}
