/* What jvm_writer.c and pending_write.c share. */
#pragma once

#include "store/jvm_writer.h"

/* An event of the JVM's current state. */
struct state_entry {
	UT_hash_handle hh;
	struct state_change change;
	struct jfr_batch event;	 /* with its constants, which each chunk needs anew */
	uint32_t offset;	 /* of its type id in the growing chunk; 0 if it is not there */
	uint32_t pending_offset; /* the same, once the write under way is done */
	uint64_t batch;		 /* of a fact: the one whose history holds it */
	bool is_unwritten, was_unwritten; /* now, and before the write under way */
	bool is_leaving;		  /* it is kept only until it has been written */
};

struct pending_write {
	struct chunk_write write;
	struct jfr_growing_chunk chunk;
	uint64_t opening_size, batch;
	size_t superseded_count; /* before it */
	uint32_t gap_offset;
	struct jfr_batch history; /* for another chunk, if this one proves to be gone */
	int64_t history_count, history_start_ns, reported_loss;
};

#define for_each_entry(entry, writer)                               \
	for (struct state_entry *entry = (writer)->entries, *next_; \
	     entry && (next_ = entry->hh.next, true); entry = next_)

void jvm_writer_count_queued(struct jvm_writer *writer, ssize_t size);
void jvm_writer_remove_entry(struct jvm_writer *writer, struct state_entry *entry);
void pending_write_free(struct pending_write *pending);
void jvm_writer_note_loss(struct jvm_writer *writer, int64_t count, int64_t start_ns);

/* Where an encoded event's next number starts. Its size comes first, then its type and its time. */
static inline size_t skip_varint(const struct jfr_batch *event, size_t offset)
{
	for (int i = 0; i < 8 && event->events.data[offset] & 0x80; i++)
		offset++;
	return offset + 1;
}
