/*
 * The two steps of hotspot/agent_file.h, each in a helper. The first is urgent, as the JVM may end
 * or the file go. So it has a queue of its own, and never waits for a hash.
 */
#pragma once

#include "hotspot/agent_file.h"
#include "tracer/jvm.h"

/* Those of one JVM. */
struct agent_file_jobs {
	struct jvm *jvm;
	struct helper_queue opening, reading;
	int64_t hashed_bytes;
	bool has_reported_stall;
};

/* Takes over the request, which may be NULL without memory. `*ret` is set when all is known. */
int agent_file_jobs_submit(struct agent_file_jobs *jobs, struct agent_request *request,
			   struct agent_file **ret);
void agent_file_jobs_cancel(struct agent_file_jobs *jobs);
