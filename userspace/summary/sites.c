#include "summary/sites.h"

static bool belong_together(const struct site *a, const struct site *b)
{
	return a->culprit == b->culprit && a->allocator == b->allocator &&
	       a->agent_id == b->agent_id && a->traits.is_byte_buffer == b->traits.is_byte_buffer;
}

static void add_to_group(struct site_groups *groups, const struct site *site)
{
	struct site_group *group = groups->items, *end = group + groups->count;

	while (group < end && !belong_together(group->largest, site))
		group++;
	if (group == end)
		groups->items[groups->count++] = (struct site_group){site};
	if (site->bytes > group->largest->bytes)
		group->largest = site;
	group->count = summary_sum(group->count, site->count);
	group->bytes = summary_sum(group->bytes, site->bytes);
	/* Not their sum: they may all be from the same bursts. */
	group->bursts = MAX(group->bursts, site->bursts);
	for (int i = 0; i < MAX_PAST_REPORTS; i++)
		group->past_bytes[i] = summary_sum(group->past_bytes[i], site->past.bytes[i]);
}

static int compare_groups(const void *left, const void *right)
{
	const struct site_group *a = left, *b = right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes)
		       ?: (a->largest > b->largest) - (a->largest < b->largest);
}

void site_groups_find(const struct site_report *report, enum sampling sampling,
		      struct site_groups *ret)
{
	size_t kept = 0;

	ret->count = 0;
	array_for_each(site, &report->sites[sampling])
		if (site->culprit && site->bytes > 0)
			add_to_group(ret, site);
	for (size_t i = 0; i < ret->count; i++)
		if (sampling != SAMPLING_BURST || ret->items[i].bursts >= MIN_AGREEING_BURSTS)
			ret->items[kept++] = ret->items[i];
	ret->count = kept;
	qsort(ret->items, ret->count, sizeof(*ret->items), compare_groups);
}

int64_t site_report_bytes(const struct site_report *report, enum sampling sampling)
{
	int64_t bytes = report->left_out[sampling];

	array_for_each(site, &report->sites[sampling])
		bytes = summary_sum(bytes, site->bytes);
	return bytes;
}

void describe_site_owner(struct buffer *out, const struct jvm_summary *jvm, const struct site *site)
{
	const struct agent *agent = jvm_summary_agent_of(jvm, site->agent_id);

	if (agent)
		buffer_printf(out, "agent %s", agent->label);
	else if (site->traits.is_direct)
		buffer_append_string(out, "direct buffers");
	else if (site->traits.is_unsafe)
		buffer_append_string(out, "Unsafe.allocateMemory");
	else if (!site->allocator)
		buffer_append_string(out, "an unknown owner");
	else
		buffer_printf(out, "%s%s", site->traits.is_in_hotspot ? "HotSpot's " : "",
			      site->allocator->text);
}

const char *describe_sampling(enum sampling sampling)
{
	static const char *const sentences[] = {
		[SAMPLING_ALL] = "Blocks that were not freed while watched. Many are simply "
				 "in use; a leak is a stack that keeps growing.",
		[SAMPLING_BURST] =
			"Sampled blocks that were not freed while watched. The sizes are "
			"those of the samples, and a growing cache looks the same.",
		[SAMPLING_FIRST_TOUCH] =
			"Who first touched the sampled pages that are still resident. This is "
			"only a hint: malloc may since have given them to others.",
	};

	return sentences[sampling];
}
