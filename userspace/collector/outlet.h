/*
 * Writes lines to a descriptor whose reader may be slow or stuck. Its owner never waits: lines
 * queue up to a limit, and beyond it they are counted and dropped.
 */
#pragma once

#include <stdint.h>

#include "util/buffer.h"

struct outlet;

struct outlet_options {
	const char *name; /* for messages; borrowed */
	size_t limit;
	/* Appends the line that stands in the place of dropped ones. It runs on another thread. */
	void (*describe_loss)(struct buffer *out, int64_t count, int64_t since_ns);
};

/* It writes to a duplicate of `fd`. */
int outlet_new(const struct outlet_options *options, int fd, struct outlet **ret);
/* Gives the reader a moment to take what is queued. */
void outlet_free(struct outlet *outlet);

void outlet_put(struct outlet *outlet, const struct buffer *line);
/* Starts writing what has been put. */
void outlet_push(struct outlet *outlet);
/* Later lines go to a duplicate of this descriptor. */
int outlet_switch(struct outlet *outlet, int fd);
