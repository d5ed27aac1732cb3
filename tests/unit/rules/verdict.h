/* What the tests of several rules have in common. */
#pragma once

#include "summary/story.h"
#include "util/array.h"
#include "util/text.h"

#define assert_verdict(story, rule, start)                                         \
	do {                                                                       \
		const char *verdict_ = story_verdict(story, rule);                 \
		if (!text_after(verdict_, start))                                  \
			fail_msg("%s: \"%s\", not \"%s\"", rule, verdict_, start); \
	} while (0)

static inline void tell_exit(struct story *s)
{
	tell(s, jvm_exit, .exitCode = N(0), .orderly = YES);
}

static inline void tell_library(struct story *s, int64_t unload_calls, const char *function,
				bool is_resident)
{
	tell(s, agent_library, .libraryId = N(1), .name = S("/a.so"), .path = S("/a.so"),
	     .unloadRegistered = YES, .unloadCalls = N(unload_calls), .unloadFunction = S(function),
	     .resident = value_boolean(is_resident));
}
