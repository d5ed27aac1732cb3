/*
 * Keeps collections from drowning a terminal's other lines: it shows only those that stop the
 * world for the whole heap or were asked for, and only so many of them at a time.
 */
#pragma once

#include "event/extension.h"
#include "util/buffer.h"

/* Zeroed, it has shown nothing. */
struct thinning {
	int64_t window_start_ns;
	int count;
};

/* Whether the event gets a line. On first holding one back, it appends a line that says so. */
bool thinning_admits(struct thinning *thinning, const struct jvmsnoop_type *type,
		     const struct jvmsnoop_value *values, struct buffer *text);
