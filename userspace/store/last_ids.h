/*
 * The highest ids that a JVM has been given, which a later collector must not give again. A chunk
 * has those of its predecessors right after its metadata, in an event that other readers skip.
 */
#pragma once

#include "event/schema.h"
#include "jfr/header.h"
#include "util/buffer.h"

struct last_ids {
	int64_t agent_id, attach_id;
};

void last_ids_note(struct last_ids *last_ids, enum event_id id,
		   const struct jvmsnoop_value *values);
void last_ids_put(const struct last_ids *last_ids, struct buffer *out);
/* Raises `last_ids` to those of the chunk, if it has any. */
void last_ids_read(struct last_ids *last_ids, int fd, const struct jfr_header *header);
