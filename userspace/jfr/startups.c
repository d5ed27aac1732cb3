#include "jfr/startups.h"

void jfr_startups_deinit(struct jfr_startups *startups)
{
	key_counts_deinit(&startups->seen);
	startups->count = 0;
}

int64_t jfr_startups_add(struct jfr_startups *startups, bool is_java,
			 const struct native_agent_event *event)
{
	uint64_t agent = value_hash(value_hash(HASH_SEED, value_boolean(is_java)), event->name);
	uint64_t startup = value_hash(value_hash(agent, event->options), event->initializationTime);
	int64_t listings = key_counts_add(&startups->seen, startup);

	if (listings != 1)
		return listings < 0 ? listings : 0;
	startups->count++;
	return key_counts_add(&startups->seen, agent);
}
