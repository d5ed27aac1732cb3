/*
 * The last stage of a chain that joins our events of one JVM to that JVM's own recording. It takes
 * the events of any JVMs from any source, and writes at `flush`: the recording's chunks, then ours.
 */
#pragma once

#include "event/redact/redact.h"
#include "util/staged_file.h"

struct jfr_merge_options {
	int fd; /* of the recording: a regular file, which is read twice */
	const char *name, *output_name;
	struct staged_file *output; /* published by a `flush` that succeeds */
	enum redact_mode redact;    /* for the JVM's events; ours come redacted */
	bool *is_partial;	    /* set if a part of the recording is left out */
};

/* Borrows all that `options` points to. The stage logs any error but -ENOMEM. */
int jfr_merge_stage_add(struct chain *chain, const struct jfr_merge_options *options);
