/* How native memory is counted. */
#pragma once

#include <stdint.h>

#include "util/array.h"

enum malloc_mode {
	MALLOC_GOVERNED,
	MALLOC_OFF,
	MALLOC_EXACT,
	MALLOC_LIVE,
};

/* A glob with a slash is matched against a library's path, and any other against its name. */
struct allocator_rule {
	char *name;
	const char *glob; /* within the name's allocation */
};

struct malloc_options {
	enum malloc_mode mode;
	double budget; /* a fraction of each JVM's CPU time */
	uint32_t live_blocks;
	int64_t interval_ns;
	ARRAY(struct allocator_rule) allocators;
};
