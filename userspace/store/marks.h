/*
 * The highest ids that a JVM has been given, which a later collector must not give again. A chunk
 * has those of its predecessors right after its metadata, in a record that other readers skip.
 */
#pragma once

#include "event/schema.h"
#include "jfr/header.h"
#include "util/buffer.h"

struct marks {
	int64_t agent_id, attach_id;
};

void marks_note(struct marks *marks, enum event_id id, const struct jvmsnoop_value *values);
void marks_put(const struct marks *marks, struct buffer *out);
/* Raises `marks` to those of the chunk, if it has any. */
void marks_read(struct marks *marks, int fd, const struct jfr_header *header);
