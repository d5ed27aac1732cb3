/*
 * What the agent events of a JVM's own recording mean. From JDK 21 it writes a jdk.JavaAgent or
 * jdk.NativeAgent for each startup that succeeded, and all of them again in each chunk. It knows
 * nothing of envs, so which startups made an instance is inferred.
 */
#pragma once

#include "event/schema.h"
#include "util/key_counts.h"

/*
 * The startups that were listed so far. Zeroed, it has none. Times tell startups apart, so the
 * events must all be read by one chunk's clock.
 */
struct jfr_startups {
	struct key_counts seen;
	size_t count;
};

void jfr_startups_deinit(struct jfr_startups *startups);
/*
 * Returns 0 for a startup that was listed before, else its number among its agent's, from 1; or
 * -ENOMEM. An agent is known by its name alone: the JVM gives some native ones the path of another.
 */
int64_t jfr_startups_add(struct jfr_startups *startups, bool is_java,
			 const struct native_agent_event *event);

/* A native library's later startups are taken for commands, as they most often are. */
static inline bool jfr_startup_makes_instance(bool is_java, int64_t number)
{
	return is_java || number == 1;
}
