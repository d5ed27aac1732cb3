/* The sink of a stage that looks at each event and passes it on unchanged. */
#pragma once

#include "event/schema.h"

/* Make it the first member of a larger struct to keep state per type. */
struct forward_sink {
	struct jvmsnoop_sink sink, *next;
	struct jvmsnoop_stage *stage;
	const struct jvmsnoop_type *type;
	int (*take)(struct forward_sink *sink, const struct jvmsnoop_value *values);
};

/* Allocates `size` zeroed bytes. The next stage gets each event even if `take` fails. */
int forward_sink_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      int (*take)(struct forward_sink *sink, const struct jvmsnoop_value *values),
		      size_t size, struct jvmsnoop_sink **ret);
/* Likewise, but `visit` gets the events as those of our table. Other types are only passed on. */
int bound_sink_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		    int (*visit)(struct jvmsnoop_stage *, enum event_id,
				 const struct jvmsnoop_value *),
		    struct jvmsnoop_sink **ret);
