#include "output/html.h"

#include "output/html_parts.h"
#include "summary/describe.h"
#include "summary/describe_resident.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/format.h"

/* With more that have only an info, their list is folded. */
#define MAX_LISTED_JVMS 10

static void put(struct html_page *page, const char *markup)
{
	buffer_append_string(&page->out, markup);
}

static void put_described(struct html_page *page,
			  void (*describe)(struct buffer *, const struct jvm_summary *),
			  const struct jvm_summary *jvm)
{
	describe(&page->text, jvm);
	html_append_described(&page->out, &page->text);
}

static void put_facts(struct html_page *page, const struct jvm_summary *jvm)
{
	if (jvm->host)
		buffer_printf(&page->text, "on %s, ", jvm->host);
	put_described(page, describe_jvm_facts, jvm);
}

static enum html_tone tone_of(const struct html_jvm *entry)
{
	return entry->worst ? html_tone_of(entry->worst) : TONE_OK;
}

static int compare_entries(const void *left, const void *right)
{
	const struct html_jvm *a = left, *b = right;
	int order = a->worst && b->worst ? html_compare_findings(a->worst, b->worst)
					 : !a->worst - !b->worst;

	return order ?: (a->number > b->number) - (a->number < b->number);
}

static void add_entry(struct html_page *page, const struct jvm_summary *jvm, size_t number)
{
	struct html_jvm *entry = &page->entries[page->entry_count++];

	*entry = (struct html_jvm){jvm, .number = number};
	list_for_each(finding, jvm->findings)
		if (html_tone_of(finding) <= TONE_INFO &&
		    (!entry->worst || html_compare_findings(finding, entry->worst) < 0))
			entry->worst = finding;
	page->jvms_by_tone[tone_of(entry)] += number > 0;
}

static int list_entries(struct html_page *page, const struct summary *summary)
{
	const struct jvm_summary *outside = summary_outside_jvms(summary);

	summary_for_each_finished(jvm, summary)
		page->jvm_count++;
	page->entries = calloc(page->jvm_count + 1, sizeof(*page->entries));
	if (!page->entries)
		return -ENOMEM;
	summary_for_each_finished(jvm, summary)
		add_entry(page, jvm, page->entry_count + 1);
	if (outside->findings)
		add_entry(page, outside, 0);
	qsort(page->entries, page->entry_count, sizeof(*page->entries), compare_entries);
	return 0;
}

static void put_time_recorded(struct html_page *page)
{
	int64_t first_ns = INT64_MAX, last_ns = UNKNOWN;
	char zone[32] = "";
	struct tm parts;

	html_for_each_entry(entry, page) {
		if (!entry->number || entry->jvm->first_ns == UNKNOWN)
			continue;
		first_ns = MIN(first_ns, entry->jvm->first_ns);
		last_ns = MAX(last_ns, entry->jvm->last_ns);
	}
	if (first_ns > last_ns || !localtime_r(&(time_t){first_ns / NS_PER_S}, &parts))
		return;
	strftime(zone, sizeof(zone), "%z", &parts);
	buffer_printf(&page->out, " &middot; <span class=\"when\">%s from %.19s %s</span>",
		      format_span(last_ns - first_ns).text, format_time(first_ns).text, zone);
}

static void put_head(struct html_page *page)
{
	put(page,
	    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n<title>");
	html_append_headline(&page->out, page);
	buffer_printf(&page->out,
		      " &middot; jvmsnoop</title>\n<style>\n%s</style></head><body>\n<h1>",
		      html_style);
	html_append_headline(&page->out, page);
	put(page, "</h1>\n<p class=\"dim\">jvmsnoop report");
	if (page->jvm_count > 1)
		buffer_printf(&page->out, " on %zu JVMs", page->jvm_count);
	html_for_each_entry(entry, page) {
		if (page->jvm_count > 1 || !entry->number)
			continue;
		put(page, " &middot; ");
		put_described(page, describe_jvm, entry->jvm);
		put(page, entry->jvm->host ? " " : ", ");
		put_facts(page, entry->jvm);
	}
	put_time_recorded(page);
	put(page, "</p>\n");
}

static void put_details(struct html_page *page, const struct jvm_summary *jvm)
{
	struct buffer *out = &page->out;
	bool is_alone = page->jvm_count == 1;

	if (!is_alone)
		html_append_findings(out, jvm);
	/* A kill for lack of memory has a finding of its own. */
	if (jvm->death.cause != END_OOM_KILL && describe_death(&page->text, jvm)) {
		put(page, "<h3>How it ended</h3>\n<p>");
		html_append_described(out, &page->text);
		put(page, ".</p>\n");
	}
	if (!is_alone || !page->has_shown_resident)
		html_append_resident(out, jvm, "<h3>Memory</h3>\n");
	html_append_flames(out, jvm);
	html_append_owners(out, jvm);
	if (!is_alone || !page->has_shown_timeline)
		html_append_timeline(out, jvm, "<h3>Timeline</h3>\n");
	html_append_agents(out, jvm);
	html_append_allocated(out, jvm);
	html_append_checks(out, jvm);
}

/* Its line in the list, which unfolds. The bars of all JVMs have one scale. */
static void put_jvm(struct html_page *page, const struct html_jvm *entry, int64_t top_bytes)
{
	const struct jvm_summary *jvm = entry->jvm;
	int64_t peak = html_peak_resident(jvm);

	buffer_printf(&page->out, "<details class=\"jvm\"%s><summary><span><b>",
		      page->jvm_count <= HTML_MAX_OPEN_JVMS ? " open" : "");
	put_described(page, describe_jvm, jvm);
	put(page, "</b> ");
	if (entry->worst) {
		buffer_printf(&page->out, "<em class=\"%s\">", html_tone_name(tone_of(entry)));
		html_append_text(&page->out, html_title_of(entry->worst));
		put(page, "</em> ");
	}
	put(page, "<small>");
	put_facts(page, jvm);
	if (jvm->first_ns != UNKNOWN && jvm->last_ns > jvm->first_ns)
		buffer_printf(&page->out, "; %s from %.19s",
			      format_span(jvm->last_ns - jvm->first_ns).text,
			      format_time(jvm->first_ns).text);
	put(page, "</small></span>");
	if (peak > 0)
		buffer_printf(
			&page->out,
			"<small class=\"peak\" title=\"The highest reading\">%s resident<i style=\"width:%.1f%%\"></i></small>",
			format_bytes(peak).text, 100 * (double)peak / (double)top_bytes);
	/* A link to something inside makes the browser unfold it. */
	buffer_printf(&page->out, "</summary>\n<div id=\"jvm-%zu\" class=\"body%s\">\n",
		      entry->number, html_chart_class(jvm));
	put_details(page, jvm);
	put(page, "</div></details>\n");
	html_page_drain(page, HTML_PIECE_SIZE);
}

static void put_jvms(struct html_page *page, enum html_tone tone, const char *which)
{
	size_t count = page->jvms_by_tone[tone];
	bool is_folded = tone == TONE_OK ? page->jvm_count > HTML_MAX_OPEN_JVMS
					 : tone == TONE_INFO && count > MAX_LISTED_JVMS;
	int64_t top_bytes = 1;

	if (count == 0)
		return;
	html_for_each_entry(entry, page)
		top_bytes = MAX(top_bytes, entry->number ? html_peak_resident(entry->jvm) : 0);
	buffer_printf(&page->out,
		      "<details class=\"group\"%s><summary><h2>%zu JVM%s %s</h2></summary>\n",
		      is_folded ? "" : " open", count, format_plural(count), which);
	html_for_each_entry(entry, page)
		if (entry->number && tone_of(entry) == tone)
			put_jvm(page, entry, top_bytes);
	put(page, "</details>\n");
}

static void put_only_jvm(struct html_page *page)
{
	const struct html_jvm *entry = page->entries->number ? page->entries : page->entries + 1;

	buffer_printf(&page->out,
		      "<h2>What was recorded</h2>\n<div id=\"jvm-1\" class=\"jvm%s\">\n",
		      html_chart_class(entry->jvm));
	put_details(page, entry->jvm);
	put(page, "</div>\n");
}

int html_write_report(const struct summary *summary, html_drain *drain, void *context)
{
	struct html_page page = {.drain = drain, .context = context};
	int error = list_entries(&page, summary);

	if (error)
		return error;
	put_head(&page);
	html_put_verdict(&page);
	if (page.jvm_count == 1) {
		put_only_jvm(&page);
	} else {
		put_jvms(&page, TONE_WARNING, "with warnings");
		put_jvms(&page, TONE_INFO, "with information only");
		put_jvms(&page, TONE_OK, "with no finding");
	}
	put(&page, "</body></html>\n");
	html_page_drain(&page, 0);
	buffer_deinit(&page.out);
	buffer_deinit(&page.text);
	free(page.entries);
	return page.error;
}
