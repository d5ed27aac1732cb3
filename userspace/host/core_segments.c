#include "host/core.h"

static int compare_address(const void *address, const void *item)
{
	const struct core_segment *segment = item;
	uint64_t wanted = *(const uint64_t *)address;

	return (wanted >= segment->end) - (wanted < segment->start);
}

const struct core_segment *core_find_segment(const struct core *core, uint64_t address)
{
	if (core->segments.count == 0)
		return NULL;
	return bsearch(&address, core->segments.items, core->segments.count,
		       sizeof(*core->segments.items), compare_address);
}
