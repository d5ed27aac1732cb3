/* What bears out a warning about memory: a few figures, and the stack that allocated. */
#include "output/html_parts.h"
#include "summary/sites.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/format.h"
#include "util/text.h"

#define MAX_SHOWN_CALLERS 5
/* An area that gained less than this fraction of the total did not fill anything. */
#define MIN_GAIN_SHARE 20

/* A figure has a label, a value and a remark, each written after its call. */
static void begin_figure(struct buffer *out, const char *label)
{
	buffer_printf(out, "<div><span>%s</span><b>", label);
}

static void begin_remark(struct buffer *out)
{
	buffer_append_string(out, "</b><span>");
}

static void end_figure(struct buffer *out)
{
	buffer_append_string(out, "</span></div>\n");
}

static void append_growth(struct buffer *out, const struct jvm_summary *jvm,
			  const struct growth_evidence *growth)
{
	int64_t bytes = growth->to.bytes - growth->from.bytes;
	int64_t span_ns = MAX(growth->to.time_ns - growth->from.time_ns, 1);
	double rate = MIN((double)bytes * NS_PER_S / (double)span_ns, (double)INT32_MAX * 1024);
	int seconds = rate >= 1 << 20 ? 1 : rate * 60 >= 1 << 20 ? 60 : 3600;

	begin_figure(out, "What grew");
	if (growth->owner)
		html_append_owner(out, jvm, growth->owner);
	else
		html_append_area(out, jvm, growth->area);
	begin_remark(out);
	buffer_printf(out, "from %s to %s", format_bytes(growth->from.bytes).text,
		      format_bytes(growth->to.bytes).text);
	end_figure(out);
	begin_figure(out, "By how much");
	buffer_printf(out, "+%s in %s", format_bytes(bytes).text, format_span(span_ns).text);
	begin_remark(out);
	buffer_printf(out, "%s %s on average", format_bytes((int64_t)(rate * seconds)).text,
		      seconds == 1    ? "a second"
		      : seconds == 60 ? "a minute"
				      : "an hour");
	end_figure(out);
}

static void append_limit(struct buffer *out, const struct jvm_end *death)
{
	if (death->scope == SHORTAGE_OF_HOST) {
		begin_figure(out, "What ran out");
		buffer_append_string(out, "The host's memory");
		begin_remark(out);
		buffer_append_string(out, "other processes may have filled it");
		end_figure(out);
	} else if (death->limit != UNKNOWN) {
		begin_figure(out, "The limit");
		buffer_append_string(out, format_bytes(death->limit).text);
		begin_remark(out);
		buffer_append_string(out, "for all processes of its cgroup");
		end_figure(out);
	}
	if (death->resident_bytes == UNKNOWN)
		return;
	begin_figure(out, "Resident when killed");
	buffer_append_string(out, format_bytes(death->resident_bytes).text);
	begin_remark(out);
	if (death->limit != UNKNOWN && death->resident_bytes > death->limit)
		buffer_append_string(out, "shared pages may count elsewhere");
	else
		buffer_append_string(out, "in this JVM alone");
	end_figure(out);
}

/* The largest area at the last reading, and the one that grew most if that is another. */
static void append_filling(struct buffer *out, const struct jvm_summary *jvm)
{
	const struct resident_sample *first = jvm->resident->samples;
	const struct resident_sample *last = first + jvm->resident->count - 1;
	int64_t bytes[AREA_COUNT], gains[AREA_COUNT], total = 0;
	enum resident_area largest = 0, grown = 0;

	for (enum resident_area area = 0; area < AREA_COUNT; area++) {
		bytes[area] = html_area_bytes(last, area);
		gains[area] = bytes[area] - html_area_bytes(first, area);
		total += bytes[area];
		largest = bytes[area] > bytes[largest] ? area : largest;
		grown = gains[area] > gains[grown] ? area : grown;
	}
	if (total == 0)
		return;

	bool has_grown = gains[grown] > total / MIN_GAIN_SHARE;
	struct formatted span = format_span(last->time_ns - first->time_ns);

	begin_figure(out, "Its largest part");
	html_append_area(out, jvm, largest);
	begin_remark(out);
	buffer_printf(out, "%s at the last reading", format_bytes(bytes[largest]).text);
	if (has_grown && grown == largest)
		buffer_printf(out, ", up from %s in %s",
			      format_bytes(bytes[grown] - gains[grown]).text, span.text);
	end_figure(out);
	if (!has_grown || grown == largest)
		return;
	begin_figure(out, "What grew most");
	html_append_area(out, jvm, grown);
	begin_remark(out);
	buffer_printf(out, "+%s in %s", format_bytes(gains[grown]).text, span.text);
	end_figure(out);
}

static size_t find_application(const struct site *site)
{
	for (size_t i = 0; i < site->depth; i++)
		if (site->frames[i]->is_application)
			return i;
	return site->depth;
}

static void append_site_figure(struct buffer *out, const struct jvm_summary *jvm,
			       const struct growth_evidence *growth)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	begin_figure(out, "Allocated through");
	describe_site_owner(&text, jvm, growth->site);
	html_append_described(out, &text);
	begin_remark(out);
	if (growth->site_share > 0)
		buffer_printf(out, "%.0f%% of the unfreed samples, by size",
			      100 * growth->site_share);
	else
		buffer_append_string(out, "the stack below gained most");
	end_figure(out);
}

/* Threads and classes have no allocation sites, so theirs are not missed. */
static void append_no_site(struct buffer *out, const struct jvm_summary *jvm,
			   const struct growth_evidence *growth)
{
	if (growth->owner || (growth->area != AREA_MALLOC && growth->area != AREA_DIRECT &&
			      growth->area != AREA_OTHER))
		return;
	begin_figure(out, "Who allocated it");
	buffer_append_string(out, "Not known");
	begin_remark(out);
	buffer_append_string(out, jvm->sites ? "no recorded stack explains it"
					     : "no stacks were recorded");
	end_figure(out);
}

/* The application's frames, below the call that they made. The flame graph has the rest. */
static void append_stack(struct buffer *out, const struct site *site)
{
	size_t own = find_application(site), shown = 0;
	bool has_own = own < site->depth, is_skipping = false;

	buffer_printf(out, "<div class=\"site\"><span>%s</span><code>",
		      site->traits.is_pool ? "Who grew the pool (others may keep its buffers)"
					   : "Allocated in this call, and not freed while watched");
	for (size_t i = has_own && own > 0 ? own - 1 : 0;
	     i < site->depth && shown < MAX_SHOWN_CALLERS; i++) {
		const struct site_text *frame = site->frames[i];

		if (has_own && i > own && !frame->is_application) {
			is_skipping = true;
			continue;
		}
		if (take_value(is_skipping, false))
			buffer_append_string(out, "<span>&hellip;</span>");
		shown += !has_own || frame->is_application;
		buffer_append_string(out, frame->is_application ? "<b>" : "<span>");
		html_append_text(out, frame->text);
		buffer_append_string(out, frame->is_application ? "</b>" : "</span>");
	}
	buffer_append_string(out, "</code></div>\n");
}

void html_append_evidence(struct buffer *out, const struct jvm_summary *jvm,
			  const struct finding *finding)
{
	_cleanup_(buffer_deinit) struct buffer figures = {0};
	bool is_kill = text_equals(finding->rule, "oom-kill") && jvm->death.cause == END_OOM_KILL;
	const struct growth_evidence *growth = finding->growth;

	if (is_kill)
		append_limit(&figures, &jvm->death);
	if (is_kill && jvm->resident)
		append_filling(&figures, jvm);
	if (growth)
		append_growth(&figures, jvm, growth);
	if (growth && growth->site)
		append_site_figure(&figures, jvm, growth);
	else if (growth && !finding->site)
		append_no_site(&figures, jvm, growth);
	out->failed |= figures.failed;
	if (figures.size == 0)
		return;
	buffer_append_string(out, "<div class=\"figures\">");
	buffer_append(out, figures.data, figures.size);
	buffer_append_string(out, "</div>\n");
	if (growth && growth->site && growth->site->depth > 0)
		append_stack(out, growth->site);
}
