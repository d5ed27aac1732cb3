#include "rules/blame.h"

#include "summary/sites.h"
#include "util/clock.h"
#include "util/text.h"

#define MAX_NAMED_GROUPS 3
/* Less than one part in so many is not worth a name, and explains little. */
#define SMALL_SHARE 20
#define MIN_NAMED_GAIN (1 << 20)
/* Twice what the probes take for a block. */
#define SLOWED_BLOCK_NS (16 * NS_PER_US)

#define ADVICE_FOR_SITE                                                \
	"Check that this code frees or closes what it allocates, on "  \
	"every path. A cache or pool that is still growing looks the " \
	"same as a leak. -Xmx does not limit this memory."
#define ADVICE_FOR_POOL                                                   \
	"Look for buffers that are never released to the pool. The code " \
	"that keeps them may not be the code shown. For Netty, "          \
	"-Dio.netty.leakDetection.level=advanced names them."
#define ADVICE_FOR_SEARCH                                                        \
	"To find who allocates it, watch for longer, or raise --malloc-budget. " \
	"jvmsnoop trace --malloc live follows every block, at a higher cost."
#define ADVICE_FOR_UNSEEN                                                       \
	"Most of it is in blocks that could not be tracked. See coverage-gap, " \
	"and the untracked calls in the table of native memory."

struct suspect {
	const struct site_group *group;
	int64_t bytes;
};

/* The largest few, and the bytes of all. */
struct suspects {
	struct suspect items[MAX_NAMED_GROUPS + 1];
	int64_t bytes;
};

static void add_suspect(struct suspects *suspects, const struct site_group *group, int64_t bytes)
{
	size_t at = MAX_NAMED_GROUPS;

	for (; at > 0 && suspects->items[at - 1].bytes < bytes; at--)
		suspects->items[at] = suspects->items[at - 1];
	suspects->items[at] = (struct suspect){group, bytes};
	suspects->bytes = summary_sum(suspects->bytes, bytes);
}

static bool is_named(const struct suspects *suspects, size_t index)
{
	return index < MAX_NAMED_GROUPS && suspects->items[index].group &&
	       (index == 0 || suspects->items[index].bytes >= suspects->bytes / SMALL_SHARE);
}

static struct formatted format_rate(double bytes_a_second)
{
	return format_bytes((int64_t)MIN(bytes_a_second, (double)SUMMARY_MAX_NUMBER));
}

static void begin_suspect(const struct jvm_summary *jvm, const struct suspects *suspects,
			  size_t index, struct verdict *verdict)
{
	struct buffer *out = &verdict->text;

	verdict->site = verdict->site ?: suspects->items[index].group->largest->culprit->text;
	buffer_append_string(out, index ? "; " : ". Not freed while watched: ");
	describe_site_owner(out, jvm, suspects->items[index].group->largest);
}

static void end_suspect(const struct site *site, struct buffer *out)
{
	buffer_printf(out, ", allocated at %s", site->culprit->text);
	if (site->traits.is_pool)
		buffer_append_string(
			out, " (this code grew the pool; other code may be keeping its buffers)");
}

static bool can_explain(const struct jvm_summary *jvm, const struct site *site, bool is_direct)
{
	bool are_told_apart = jvm->resident && jvm->resident->last.direct_bytes != UNKNOWN;

	return !are_told_apart || site->traits.is_byte_buffer == is_direct;
}

static bool is_site_of(const struct site *site, const struct memory_series *owner)
{
	if (owner->agent_id > 0)
		return site->agent_id == owner->agent_id;
	return site->allocator && text_equals(site->allocator->text, owner->name);
}

/* The first site that is named stands beside the growth, if that is its owner's or of its kind. */
static void keep_site(const struct jvm_summary *jvm, const struct suspects *suspects, double share,
		      struct verdict *verdict)
{
	struct growth_evidence *growth = &verdict->growth;
	const struct site *site = suspects->items[0].group->largest;
	bool is_direct = growth->area == AREA_DIRECT;
	bool is_allocated = is_direct || growth->area == AREA_MALLOC || growth->area == AREA_OTHER;

	if (growth->site)
		return;
	if (growth->owner ? is_site_of(site, growth->owner)
			  : is_allocated && can_explain(jvm, site, is_direct)) {
		growth->site = site;
		growth->site_share = share;
	}
}

static const char *advise(const struct suspects *suspects, const char *for_area)
{
	const struct site *site = suspects->items[0].group->largest;

	if (site->traits.is_pool)
		return ADVICE_FOR_POOL;
	return site->traits.is_byte_buffer && for_area ? for_area : ADVICE_FOR_SITE;
}

/* What it has gained since a past report, if it rose more than once and never fell by much. */
static int64_t steady_gain(const struct site_report *report, const struct site_group *group,
			   int first)
{
	int64_t gain = group->bytes - group->past_bytes[first];
	int steps = report->past_count - first, rises = 0;

	for (int i = first; gain > 0 && i < report->past_count; i++) {
		int64_t next = i + 1 < report->past_count ? group->past_bytes[i + 1] : group->bytes;

		if (group->past_bytes[i] - next > gain / 4)
			return 0;
		rises += next - group->past_bytes[i] > gain / (4L * steps);
	}
	return rises >= MIN(steps, 2) ? gain : 0;
}

/* Growth that began and ended between two reports shows as one step, or in the first report. */
static bool name_step(const struct jvm_summary *jvm, const struct site_groups *groups,
		      const struct blamed_growth *growth, int first, struct verdict *verdict)
{
	bool has_base = jvm->sites->past_count > 0 && jvm->sites->past_ns[first] <= growth->from_ns;
	struct suspects suspects = {0};

	for (const struct site_group *at = groups->items; at < groups->items + groups->count; at++)
		add_suspect(&suspects, at,
			    MAX(at->bytes - (has_base ? at->past_bytes[first] : 0), 0));
	if (!suspects.items->group || suspects.items->bytes <= growth->bytes / 2)
		return false;
	keep_site(jvm, &suspects, 0, verdict);
	begin_suspect(jvm, &suspects, 0, verdict);
	buffer_printf(&verdict->text, ", %s (in one step, as far as was seen)",
		      format_bytes(suspects.items->bytes).text);
	end_suspect(suspects.items->group->largest, &verdict->text);
	verdict->advice = advise(&suspects, verdict->advice);
	return true;
}

static void blame_live_blocks(const struct jvm_summary *jvm, const struct blamed_growth *growth,
			      struct verdict *verdict)
{
	const struct site_report *report = jvm->sites;
	struct suspects suspects = {0};
	struct site_groups groups;
	int first = 0;

	site_groups_find(report, SAMPLING_ALL, &groups);
	while (first + 2 < report->past_count && report->past_ns[first + 1] <= growth->from_ns)
		first++;
	for (size_t i = 0; i < groups.count && report->past_count > 0; i++)
		add_suspect(&suspects, &groups.items[i],
			    steady_gain(report, &groups.items[i], first));

	bool is_little = suspects.bytes <= growth->bytes / SMALL_SHARE;

	if (is_little && name_step(jvm, &groups, growth, first, verdict))
		return;
	if (!is_named(&suspects, 0) || (is_little && suspects.bytes < MIN_NAMED_GAIN)) {
		buffer_append_string(&verdict->text,
				     ". No tracked code was seen to keep much more memory");
		verdict->advice = ADVICE_FOR_UNSEEN;
		return;
	}

	int64_t span_ns = report->time_ns - report->past_ns[first];

	if (!is_little)
		keep_site(jvm, &suspects, 0, verdict);
	for (size_t i = 0; is_named(&suspects, i); i++) {
		int64_t bytes = suspects.items[i].bytes;

		begin_suspect(jvm, &suspects, i, verdict);
		buffer_printf(&verdict->text, ", %s/s (%s more in %s)",
			      format_rate((double)bytes * NS_PER_S / (double)span_ns).text,
			      format_bytes(bytes).text, format_span(span_ns).text);
		end_suspect(suspects.items[i].group->largest, &verdict->text);
	}
	if (is_little)
		buffer_append_string(&verdict->text,
				     ". These places explain only a little of the growth");
	verdict->advice = is_little ? ADVICE_FOR_UNSEEN : advise(&suspects, verdict->advice);
}

static struct suspects find_suspects(const struct jvm_summary *jvm, enum sampling sampling,
				     bool is_direct, struct site_groups *groups)
{
	struct suspects suspects = {0};

	site_groups_find(jvm->sites, sampling, groups);
	for (size_t i = 0; i < groups->count; i++)
		if (can_explain(jvm, groups->items[i].largest, is_direct))
			add_suspect(&suspects, &groups->items[i], groups->items[i].bytes);
	return suspects;
}

/* Probes slow a hot loop, so the samples give each site's share, and the growth gives the rate. */
static void name_sampled(const struct jvm_summary *jvm, const struct suspects *suspects,
			 const struct blamed_growth *growth, struct verdict *verdict)
{
	struct buffer *out = &verdict->text;

	for (size_t i = 0; is_named(suspects, i); i++) {
		const struct site_group *group = suspects->items[i].group;
		double share = (double)group->bytes / (double)suspects->bytes;

		begin_suspect(jvm, suspects, i, verdict);
		buffer_printf(out, ", an estimated %s/s", format_rate(share * growth->rate).text);
		buffer_printf(out,
			      " (%.0f%% of the unfreed samples, in %" PRId64 " bursts of sampling)",
			      share * 100, group->bursts);
		end_suspect(group->largest, out);
	}
}

static void describe_search(const struct leak_search *search, struct buffer *out)
{
	buffer_printf(out, ". The search for who allocates it %s",
		      search->has_ended ? "ended without an answer" : "has no answer yet");
	if (search->bursts == 0)
		buffer_append_string(out, ", with no allocation sampled");
	else
		buffer_printf(out,
			      ", after %" PRId64 " burst%s of sampling, with %" PRId64
			      " block%s in %" PRId64 " librar%s",
			      search->bursts, format_plural(search->bursts), search->blocks,
			      format_plural(search->blocks), search->libraries,
			      search->libraries == 1 ? "y" : "ies");
	if (search->detail)
		buffer_printf(out, " (%s)", search->detail);
}

static void name_first_touch(const struct jvm_summary *jvm, bool is_direct, struct buffer *out)
{
	struct site_groups groups;
	struct suspects suspects = find_suspects(jvm, SAMPLING_FIRST_TOUCH, is_direct, &groups);

	if (!is_named(&suspects, 0))
		return;
	buffer_printf(
		out,
		". A hint, not proof: %.0f%% of the sampled new pages were first touched by %s",
		100.0 * (double)suspects.items->bytes /
			(double)site_report_bytes(jvm->sites, SAMPLING_FIRST_TOUCH),
		suspects.items->group->largest->culprit->text);
}

/* Returns the advice, or NULL if the report has nothing to say of this growth. */
static const char *blame_samples(const struct jvm_summary *jvm, const struct blamed_growth *growth,
				 bool is_direct, struct verdict *verdict)
{
	const struct leak_search *search = &jvm->sites->search;
	struct site_groups groups;

	if (growth->bytes == 0 || jvm->sites->time_ns < growth->from_ns)
		return NULL;

	struct suspects suspects = find_suspects(jvm, SAMPLING_BURST, is_direct, &groups);
	/* Where the probes took much of the time, the samples' own rate says nothing. */
	bool is_little = search->sampled_ns / SLOWED_BLOCK_NS > search->blocks &&
			 (double)suspects.bytes * NS_PER_S / (double)search->sampled_ns <
				 growth->rate / SMALL_SHARE;

	/* Every JVM keeps a few blocks, as for compiled code, and those are not the leak. */
	if (is_named(&suspects, 0) && !is_little) {
		keep_site(jvm, &suspects, (double)suspects.items->bytes / (double)suspects.bytes,
			  verdict);
		name_sampled(jvm, &suspects, growth, verdict);
		return advise(&suspects, verdict->advice);
	}
	if (search->is_known)
		describe_search(search, &verdict->text);
	if (is_named(&suspects, 0))
		buffer_append_string(&verdict->text,
				     ". The unfreed samples explain only a little of the growth");
	name_first_touch(jvm, is_direct, &verdict->text);
	if (search->missed)
		buffer_printf(&verdict->text, ". Not searched: %s", search->missed);
	return ADVICE_FOR_SEARCH;
}

void blame_sites(const struct jvm_summary *jvm, const struct blame *blame, struct verdict *verdict)
{
	bool is_direct = blame->direct.bytes > blame->rest.bytes;
	const struct blamed_growth *larger = is_direct ? &blame->direct : &blame->rest;
	const struct blamed_growth *smaller = is_direct ? &blame->rest : &blame->direct;

	if (!jvm->sites || larger->bytes == 0)
		return;
	if (jvm->sites->sites[SAMPLING_ALL].count > 0) {
		blame_live_blocks(jvm, larger, verdict);
		return;
	}

	const char *advice = blame_samples(jvm, larger, is_direct, verdict);

	/* Once is enough to say how far the search got. */
	if (find_suspects(jvm, SAMPLING_BURST, !is_direct, &(struct site_groups){0}).bytes > 0)
		blame_samples(jvm, smaller, !is_direct, verdict);
	verdict->advice = advice ?: verdict->advice;
}
