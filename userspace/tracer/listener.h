/* The receiver of all that the tracer observes. */
#pragma once

#include "host/process.h"
#include "model/observation.h"

struct jvm_identity {
	pid_t pid;
	char id[JVM_ID_SIZE];
	void *context; /* the listener's; NULL at first */
};

/* An error from any of these ends the tracing. */
struct tracer_listener {
	/* `jvm` is NULL for a gap that belongs to no known JVM. */
	int (*observe)(struct tracer_listener *listener, struct jvm_identity *jvm,
		       const struct observation *observation);
	/* Nothing more will come of this JVM: it has ended, or watching has. */
	int (*release)(struct tracer_listener *listener, struct jvm_identity *jvm, bool has_ended);
	/* Nothing more has come for now. */
	int (*idle)(struct tracer_listener *listener);
};
