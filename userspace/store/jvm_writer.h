/*
 * Turns one JVM's events into chunks, with no I/O. It makes a chunk_write of what has come since
 * the last one, and is told how that went. History that cannot be stored is counted and dropped;
 * the JVM's current state is kept, and written when it can be.
 */
#pragma once

#include "jfr/write/chunk.h"
#include "store/chunk_file.h"
#include "store/last_ids.h"
#include "store/state_change.h"
#include "util/table.h"

/* What all writers share. */
struct jvm_writer_context {
	struct jfr_schema *schema;
	const struct jfr_schema_class *classes[EVENT_COUNT];
	struct jfr_batch event; /* the one that is being added */
	size_t queued_size;	/* of all history that waits for a write */
	int64_t dropped_events;
	uint64_t chunk_size;
	int64_t chunk_age_ns;
	int64_t opened_ns; /* so that no first chunk seems older than an earlier collector's */
};

struct jvm_writer {
	UT_hash_handle hh;
	struct jvm_writer_context *context;
	int64_t pid;
	struct last_ids last_ids;
	bool is_closing, has_ended; /* the next write is its last */
	bool is_done;
	bool has_news; /* since the store last looked */

	struct chunk_ref ref; /* of the growing chunk; without one, only its id and number count */
	struct jfr_growing_chunk chunk;
	struct key_counts constants; /* that it has, as jfr_chunk_put_batch() keeps them */
	uint64_t opening_size;	     /* of what the chunk repeats */
	int64_t history_ns;	     /* when it was first given more than that; or 0 */
	struct offset_list superseded;
	int64_t removed_ns; /* the start of a chunk that someone removed, until a gap says so; or 0
			     */

	struct state_entry *entries;
	bool has_unwritten_entries;
	struct jfr_batch history;
	size_t queued_size;
	int64_t history_count, history_start_ns;
	uint64_t batch; /* counts writes; the history in hand is of this one */

	struct write_loss {
		int64_t count, start_ns;
		int error; /* of the last write, if that failed */
		int64_t retry_ns;
		size_t reserve_used;
		uint32_t gap_offset; /* of the Gap in the reserve */
	} loss;

	/* While a write is under way. */
	struct pending_write *pending;
};

int jvm_writer_context_init(struct jvm_writer_context *context);
void jvm_writer_context_deinit(struct jvm_writer_context *context);

struct jvm_writer *jvm_writer_new(struct jvm_writer_context *context, const char *jvm_id);
void jvm_writer_free(struct jvm_writer *writer);

int jvm_writer_add(struct jvm_writer *writer, enum event_id id, const struct jvmsnoop_value *values,
		   enum event_origin origin);

bool jvm_writer_has_work(const struct jvm_writer *writer, int64_t now_ns);
/* NULL if nothing is to be written now. It is the writer's until jvm_writer_conclude(). */
struct chunk_write *jvm_writer_prepare(struct jvm_writer *writer, int64_t now_ns);
void jvm_writer_conclude(struct jvm_writer *writer, int64_t now_ns);
/* Someone has removed the growing chunk. The next one has the current state, and a gap. */
void jvm_writer_forget_chunk(struct jvm_writer *writer);
