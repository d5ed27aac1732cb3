/* Reads one chunk of an archive as events of our own table. */
#pragma once

#include "store/archive.h"
#include "store/last_ids.h"

/* Embed it, and set `visit`. */
struct chunk_reader {
	/* There are EVENT_MAX_FIELDS values, which last for the call. An error ends the reading. */
	int (*visit)(struct chunk_reader *reader, enum event_id id,
		     const struct jvmsnoop_value *values);
	bool is_quiet; /* damage is not logged */
	/* Of the chunks that were read so far. */
	struct last_ids last_ids;
	int64_t end_ns;
	/* Of the last one. */
	enum {
		CHUNK_WHOLE,
		CHUNK_DAMAGED, /* that has been logged, and what could be read was visited */
		CHUNK_REMOVED,
		CHUNK_EMPTY,
	} outcome;
};

/* Fails only if `visit` does, or without memory. */
int chunk_read(struct chunk_reader *reader, struct archive *archive, const struct chunk_ref *ref);
