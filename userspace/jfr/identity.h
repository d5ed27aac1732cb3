/* Which JVM a chunk of a JVM's own recording is from, by its jdk.JVMInformation. */
#pragma once

#include "event/schema.h"

struct jfr_identity {
	int64_t pid, start_ns;
};

#define JFR_IDENTITY_UNKNOWN ((struct jfr_identity){UNKNOWN, UNKNOWN})

/* Whether the event can be of this JVM. If so, what it adds is noted. */
static inline bool jfr_identity_match(struct jfr_identity *known,
				      const struct jvm_information_event *event)
{
	int64_t pid = value_as_integer(event->pid),
		start_ns = value_as_integer(event->jvmStartTime);

	/* A JVM that is still starting gives 0. */
	start_ns = start_ns > 0 ? start_ns : known->start_ns;
	if ((known->pid != UNKNOWN && known->pid != pid) ||
	    (known->start_ns != UNKNOWN && known->start_ns != start_ns))
		return false;
	*known = (struct jfr_identity){pid, start_ns};
	return true;
}
