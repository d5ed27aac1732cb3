/*
 * The bytes of a JFR chunk, with no I/O. A chunk is a header and then batches of events; after
 * each batch, the header is written anew and the chunk is whole. A tick is a nanosecond since 1970.
 */
#pragma once

#include "jfr/write/schema.h"
#include "util/array.h"

#define JFR_WRITER_HEADER_SIZE 68

/* Events that are encoded and in no chunk yet, with the constants they use. Zeroed, it is empty. */
struct jfr_batch {
	struct buffer events, scratch;
	size_t event_count, constant_bytes;
	struct jfr_batch_constant *constants;
	int64_t last_time_ns;
};

/* A plain value, so a caller whose write fails can go on from a copy. Set only `start_ns`. */
struct jfr_growing_chunk {
	int64_t start_ns, end_ns;
	uint64_t size, checkpoint_offset, metadata_offset, schema_id;
};

/* A value that is not of its field's kind is stored as unset; an array drops unset structs. */
void jfr_batch_add(struct jfr_batch *batch, const struct jfr_schema_class *class,
		   const struct jvmsnoop_value *values);
void jfr_batch_deinit(struct jfr_batch *batch);

static inline size_t jfr_batch_size(const struct jfr_batch *batch)
{
	return batch->events.size + batch->constant_bytes;
}

/*
 * Empties the batch into `out`, as the bytes that follow the chunk's present end: metadata if the
 * schema is new to it, the events, and a checkpoint. A new chunk's bytes start with its header.
 */
int jfr_chunk_put_batch(struct jfr_growing_chunk *chunk, const struct jfr_schema *schema,
			struct jfr_batch *batch, int64_t now_ns, struct buffer *out);
/* `state` is 0 for a finished chunk, or the count of flushes, 1 to 254, for those who follow it. */
void jfr_chunk_put_header(const struct jfr_growing_chunk *chunk, uint8_t state, struct buffer *out);
