/* The options that say how native memory is counted. tracing.h lists them. */
#pragma once

#include "memory/options.h"
#include "util/clock.h"
#include "util/log.h"

#define MALLOC_DEFAULTS                                                               \
	{                                                                             \
		.budget = 0.005, .live_blocks = 1 << 20, .interval_ns = 10 * NS_PER_S \
	}

enum {
	OPTION_MALLOC = 0x1300,
	OPTION_MALLOC_ALLOCATOR,
	OPTION_MALLOC_BUDGET,
	OPTION_MALLOC_LIVE_BLOCKS,
};

/* -ENOSYS for any other option. */
int malloc_flags_take(struct malloc_options *options, int option, const char *value,
		      struct reason *reason);
void malloc_flags_deinit(struct malloc_options *options);
