#include "output/site_text.h"

#include <inttypes.h>

#include "output/wrap.h"
#include "summary/sites.h"
#include "util/format.h"
#include "util/text.h"

#define MAX_GROUPS 5
#define MAX_BRIEF_GROUPS 3
/* A brief text names no site with less than one part in so many of the largest. */
#define SMALL_SHARE 20
#define MAX_FRAMES 10
#define FRAME_INDENT 13

static bool has_application_from(const struct site *site, size_t first)
{
	for (size_t i = first; i < site->depth; i++)
		if (site->frames[i]->is_application)
			return true;
	return false;
}

/* Of the frames that only lead to the application's, the first and the last say enough. */
static bool is_passed_over(const struct site *site, size_t index)
{
	return index > 0 && !site->frames[index]->is_application &&
	       has_application_from(site, index) && !site->frames[index + 1]->is_application;
}

static void append_frames(struct buffer *out, const struct site *site, bool is_brief)
{
	bool ends_with_application = is_brief && has_application_from(site, 0);
	size_t shown = 0, next = 0;

	for (size_t i = 0; i < site->depth && shown < MAX_FRAMES; i++) {
		if (ends_with_application && !has_application_from(site, i))
			return;
		if (is_passed_over(site, i))
			continue;
		if (i > next + 1)
			buffer_printf(out, "%*s... %zu frames\n", FRAME_INDENT, "", i - next);
		else if (i > next)
			buffer_printf(out, "%*s%s\n", FRAME_INDENT, "", site->frames[next]->text);
		buffer_printf(out, "%*s%s\n", FRAME_INDENT, "", site->frames[i]->text);
		next = i + 1;
		shown++;
	}
	if (next < site->depth)
		buffer_printf(out, "%*s... %zu more\n", FRAME_INDENT, "", site->depth - next);
}

static void append_group(struct buffer *out, const struct jvm_summary *jvm, enum sampling sampling,
			 const struct site_group *group, bool is_brief)
{
	const struct site_report *report = jvm->sites;
	int64_t gain = group->bytes - group->past_bytes[0];

	buffer_printf(out, "\n  %*s  ", FRAME_INDENT - 4, format_bytes(group->bytes).text);
	if (sampling == SAMPLING_FIRST_TOUCH) {
		buffer_append_string(out, "first touched by");
	} else {
		describe_site_owner(out, jvm, group->largest);
		buffer_printf(out, ", %" PRId64 " block%s", group->count,
			      format_plural(group->count));
	}
	if (sampling == SAMPLING_BURST)
		buffer_printf(out, ", in %" PRId64 " bursts of sampling", group->bursts);
	if (sampling == SAMPLING_ALL && report->past_count > 0)
		buffer_printf(out, ", %c%s in %s", gain < 0 ? '-' : '+',
			      format_bytes(llabs(gain)).text,
			      format_span(report->time_ns - report->past_ns[0]).text);
	if (sampling != SAMPLING_FIRST_TOUCH && group->largest->traits.is_pool)
		buffer_append_string(out, "; the stack shows who grew the pool");
	buffer_append_char(out, '\n');
	append_frames(out, group->largest, is_brief);
}

static bool is_of_interest(const struct site_report *report, enum sampling sampling,
			   const struct site_group *largest)
{
	const struct culprit_traits *traits = &largest->largest->traits;

	return sampling == SAMPLING_ALL ||
	       (sampling == SAMPLING_BURST && !report->search.has_ended &&
		(!traits->is_in_hotspot || traits->is_unsafe));
}

void site_text_append(struct buffer *out, const struct jvm_summary *jvm, bool is_wanted,
		      bool is_brief)
{
	_cleanup_(buffer_deinit) struct buffer heading = {0};
	enum sampling sampling = 0;
	struct site_groups groups;

	for (; jvm->sites && sampling < SAMPLING_COUNT; sampling++) {
		site_groups_find(jvm->sites, sampling, &groups);
		if (groups.count > 0)
			break;
	}
	if (!jvm->sites || sampling == SAMPLING_COUNT ||
	    !(is_wanted || is_of_interest(jvm->sites, sampling, groups.items)))
		return;
	buffer_printf(&heading, "Allocation sites at %s. %s",
		      format_time_of_day(jvm->sites->time_ns).text, describe_sampling(sampling));
	buffer_append_string(out, text_ends_with(buffer_string(out) ?: "", "\n\n") ? "  " : "\n  ");
	wrap_append(out, buffer_string(&heading) ?: "", 2);

	int64_t rest = site_report_bytes(jvm->sites, sampling);

	for (size_t i = 0; i < MIN(groups.count, is_brief ? MAX_BRIEF_GROUPS : MAX_GROUPS); i++) {
		if (is_brief && groups.items[i].bytes < groups.items->bytes / SMALL_SHARE)
			break;
		append_group(out, jvm, sampling, &groups.items[i], is_brief);
		rest -= groups.items[i].bytes;
	}
	if (rest > 0)
		buffer_printf(out, "\n  %*s  at other sites\n", FRAME_INDENT - 4,
			      format_bytes(rest).text);
}
