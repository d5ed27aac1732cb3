/*
 * Writes lines to a descriptor whose reader may be slow or stuck. Its owner never waits: lines
 * queue up to a limit, and beyond it they are counted and dropped.
 */
#pragma once

#include <stdint.h>

#include "util/buffer.h"

struct line_queue;

struct line_queue_options {
	const char *name; /* for messages; borrowed */
	size_t limit;
	/* Appends the line that stands in the place of dropped ones. It runs on another thread. */
	void (*describe_loss)(struct buffer *out, int64_t count, int64_t since_ns);
};

/* It writes to a duplicate of `fd`. Logs its errors. */
int line_queue_new(const struct line_queue_options *options, int fd, struct line_queue **ret);
/* Gives the reader a moment to take what is queued. */
void line_queue_free(struct line_queue *queue);

void line_queue_put(struct line_queue *queue, const struct buffer *line);
/* Starts writing what has been put. */
void line_queue_push(struct line_queue *queue);
/* Later lines go to a duplicate of this descriptor. */
int line_queue_switch(struct line_queue *queue, int fd);
