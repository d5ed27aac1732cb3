/* The state behind merge.h, shared by the files that implement it. */
#pragma once

#include "event/schema.h"
#include "jfr/identity.h"
#include "jfr/merge/merge.h"
#include "jfr/read/events.h"
#include "jfr/startups.h"
#include "util/array.h"
#include "util/cleanup.h"

static inline bool is_agent_event(int id)
{
	return id == EVENT_java_agent || id == EVENT_native_agent;
}

struct listed_collection {
	int64_t gc_id, start_ns, end_ns;
	enum event_id id;
};

/* What the JVM's recording holds, as far as the merge depends on it. */
struct recording {
	const struct jfr_merge_options *options;
	/* The first chunk's header. JDK 25 reads a whole file by this clock. */
	struct jfr_header clock;
	int64_t begin_ns, end_ns;
	struct jfr_metadata *metadata; /* the last chunk's, as a JVM only adds types */
	struct jfr_identity jvm;       /* unknown without jdk.JVMInformation */
	char *version, *java_arguments;
	bool has_several_jvms;
	bool has_event[EVENT_COUNT];
	ARRAY(struct listed_collection) collections; /* by type and gcId */
};

int recording_survey(struct recording *recording, const struct jfr_merge_options *options);
void recording_deinit(struct recording *recording);
/* Calls `visit` with each chunk, whole in memory. `fault` tells why any rest was not read. */
int recording_each_chunk(const struct recording *recording, const char *what,
			 int (*visit)(struct jfr_chunk *chunk, void *context), void *context,
			 struct reason *fault);
/* Whether the recording has its own event for this one of ours. */
bool recording_holds(const struct recording *recording, enum event_id id,
		     const struct jvmsnoop_value *values);

/* The agents that we have events for. Zeroed, it has none. */
struct known_agents {
	ARRAY(struct known_agent) agents;
	struct key_counts aliases;
	struct jfr_startups listed; /* by the JVM */
	struct arena arena;
};

void known_agents_deinit(struct known_agents *known);
/* Takes each of our events, before any of the JVM's. */
int known_agents_note(struct known_agents *known, enum event_id id,
		      const struct jvmsnoop_value *values);
/* 1 if the JVM's event is of an instance that the output lacks, else 0; or -ENOMEM. */
int known_agents_admit(struct known_agents *known, bool is_java,
		       const struct native_agent_event *event);

/* Appends the recording's chunks to the output, redacted and less the repeated agent events. */
int recording_copy(const struct recording *recording, struct known_agents *known);
