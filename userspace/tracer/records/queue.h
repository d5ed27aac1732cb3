/* Records that were taken from the ring. They can be read ahead before they are handled. */
#pragma once

#include "record.h"
#include "tracer/jvm.h"
#include "util/buffer.h"
#include "util/cursor.h"

struct record_queue {
	struct reporter *reporter;
	struct ring_buffer *ring;
	struct buffer bytes;
};

int record_queue_init(struct record_queue *queue, int ring_fd, struct reporter *reporter);
void record_queue_deinit(struct record_queue *queue);
/* Appends the ring's records, which may move those before. Returns whether the ring is empty. */
bool record_queue_fetch(struct record_queue *queue);
/* Adds a copy of another queue's record. A zeroed queue, which has no ring, serves for that. */
int record_queue_append(struct record_queue *queue, const struct record *record);
/* Walks the records, from NULL to NULL. */
const struct record *record_queue_next(const struct record_queue *queue,
				       const struct record *previous);
struct cursor record_queue_texts(const struct record *record);
void record_queue_clear(struct record_queue *queue);
