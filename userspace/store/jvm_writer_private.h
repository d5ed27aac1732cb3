/* What jvm_writer.c and pending_write.c share. */
#pragma once

#include "store/jvm_writer.h"

/* An event of the JVM's current state. */
struct state_entry {
	UT_hash_handle hh;
	struct state_change change;
	char *event;
	uint32_t size, type_offset;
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
	int64_t history_count, history_start_ns, reported_loss;
};

#define for_each_entry(entry, writer)                               \
	for (struct state_entry *entry = (writer)->entries, *next_; \
	     entry && (next_ = entry->hh.next, true); entry = next_)

void jvm_writer_count_queued(struct jvm_writer *writer, ssize_t size);
void jvm_writer_remove_entry(struct jvm_writer *writer, struct state_entry *entry);
void pending_write_free(struct pending_write *pending);
size_t jvm_writer_skip_varint(const char *bytes, size_t offset);
void jvm_writer_note_loss(struct jvm_writer *writer, int64_t count, int64_t start_ns);
/* The event lasts until the next call. NULL without memory. */
const struct buffer *jvm_writer_encode(struct jvm_writer_context *context, enum event_id id,
				       const struct jvmsnoop_value *values);
