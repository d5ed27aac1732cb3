/*
 * The bytes of one chunk, event by event. They are in memory, or in a file that is read through
 * a small window, so that a chunk of any size takes the same memory.
 */
#pragma once

#include "jfr/header.h"
#include "jfr/read/metadata.h"
#include "util/buffer.h"

struct jfr_chunk {
	struct jfr_header header;
	uint64_t offset; /* of the chunk in its file or stream */
	uint64_t size;	 /* less than the header's, if the chunk was cut short */
	int fd;		 /* borrowed; -1 if `window` holds the whole chunk */
	struct buffer window;
	uint64_t window_offset; /* from the chunk's start, like all offsets below */
};

struct jfr_event {
	uint64_t offset, size, type;
	uint64_t head_size; /* of the size and the type */
};

/* The most that an event's size and type can take. */
#define JFR_EVENT_HEAD_MAX_SIZE (2 * (size_t)JFR_VARINT_MAX_SIZE)

void jfr_chunk_deinit(struct jfr_chunk *chunk);
int jfr_chunk_event_slowly(struct jfr_chunk *chunk, uint64_t offset, struct jfr_event *ret,
			   struct reason *reason);
/* What follows an event's size and type. It lasts until the next call on a chunk in a file. */
int jfr_chunk_payload(struct jfr_chunk *chunk, const struct jfr_event *event, struct jfr_scan *ret,
		      struct reason *reason);
/* Parses the metadata event that the header names. */
int jfr_chunk_metadata(struct jfr_chunk *chunk, struct jfr_metadata **ret, struct reason *reason);
/* For a chunk that was cut short: ends it at its last whole event, and corrects its offsets. */
void jfr_chunk_salvage(struct jfr_chunk *chunk);

/* The size and type of the event at `offset`, which must lie whole within the chunk. */
static inline int jfr_chunk_event(struct jfr_chunk *chunk, uint64_t offset, struct jfr_event *ret,
				  struct reason *reason)
{
	uint64_t start = offset - chunk->window_offset;

	if (offset >= chunk->window_offset && offset < chunk->size &&
	    start + JFR_EVENT_HEAD_MAX_SIZE <= chunk->window.size) {
		struct cursor head =
			cursor_over(chunk->window.data + start, JFR_EVENT_HEAD_MAX_SIZE);
		uint64_t size = jfr_scan_varint(&head);
		uint64_t type = jfr_scan_varint(&head);

		if (!chunk->header.fixed_width && size >= head.offset &&
		    size <= chunk->size - offset) {
			*ret = (struct jfr_event){offset, size, type, head.offset};
			return 0;
		}
	}
	return jfr_chunk_event_slowly(chunk, offset, ret, reason);
}
