/* What the two halves of a track share. */
#pragma once

#include "store/track.h"

/* A standing event. */
struct track_entry {
	UT_hash_handle hh;
	struct standing standing;
	char *record;
	uint32_t size, type_offset;
	uint32_t offset;	/* of its type id in the growing chunk; 0 if it is not there */
	uint32_t flight_offset; /* the same, once the write under way is done */
	uint64_t batch;		/* of a fact: the one whose history holds it */
	bool is_unwritten, was_unwritten; /* now, and before the write under way */
	bool is_leaving;		  /* it stands only until it has been written */
};

struct track_flight {
	struct chunk_write write;
	struct jfr_growing_chunk chunk;
	uint64_t opening_size, batch;
	size_t superseded_count; /* before it */
	uint32_t gap_offset;
	int64_t history_count, history_start_ns, reported_loss;
};

#define for_each_entry(entry, track)                               \
	for (struct track_entry *entry = (track)->entries, *next_; \
	     entry && (next_ = entry->hh.next, true); entry = next_)

void track_count_queued(struct track *track, ssize_t size);
void track_remove_entry(struct track *track, struct track_entry *entry);
void track_flight_free(struct track_flight *flight);
size_t track_skip_varint(const char *bytes, size_t offset);
void track_note_loss(struct track *track, int64_t count, int64_t start_ns);
/* The record lasts until the next call. NULL without memory. */
const struct buffer *track_encode(struct track_context *context, enum event_id id,
				  const struct jvmsnoop_value *values);
