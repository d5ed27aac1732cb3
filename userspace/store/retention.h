/* Which chunks make way. A JVM's growing chunk never does. */
#pragma once

#include "store/repository.h"

struct store_limits {
	int64_t max_size, max_age_ns;
};

struct retention_result {
	int64_t size;	   /* of what is left */
	int64_t expiry_ns; /* when the next finished chunk is too old; INT64_MAX if there is none */
};

/* Sets `expired[i]` for each chunk of the sorted list that must go. Returns 0 or -ENOMEM. */
int retention_choose(const struct chunk_list *list, const struct store_limits *limits,
		     int64_t now_ns, bool *expired, struct retention_result *ret);
/* Removes them. Logs its errors. */
int retention_apply(const struct repository *repository, const struct store_limits *limits,
		    struct retention_result *ret);
