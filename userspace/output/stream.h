/* A stage that writes a line per event to a descriptor, and passes each event on. */
#pragma once

#include "event/chain.h"
#include "util/buffer.h"

struct stream_options {
	int fd;
	const char *name; /* for messages, such as "standard output"; borrowed */
	/* NULL for a stream that has only what stream_write() gives it. */
	void (*append_event)(struct buffer *buffer, const struct jvmsnoop_type *type,
			     const struct jvmsnoop_value *values);
	/*
	 * Nothing else records the events, so a failed write stops the source; a closed pipe does
	 * so with -EPIPE and no message. Otherwise the stream falls silent, and its `flush` fails
	 * unless the cause was a closed pipe, or a person who did not read on when we stopped.
	 */
	bool is_essential;
	bool is_thinned; /* for a person who watches: see output/thinning.h */
};

int stream_stage_add(struct chain *chain, const struct stream_options *options);
/* Adds text between the lines of a stream's stage, or after its flush, and writes it out. */
int stream_write(struct jvmsnoop_stage *stage, const struct buffer *text);
