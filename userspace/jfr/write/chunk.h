/*
 * The bytes of a JFR chunk, with no I/O. A chunk is a header and then batches, each followed by a
 * checkpoint with the constants that are new to the chunk. After each batch, the header is written
 * anew and the chunk is whole.
 */
#pragma once

#include "jfr/write/batch.h"

/* A plain value, so a caller whose write fails can go on from a copy. Set only `start_ns`. */
struct jfr_growing_chunk {
	int64_t start_ns, end_ns;
	uint64_t size, checkpoint_offset, metadata_offset, schema_id;
};

/*
 * Empties the batch into `out`, as the bytes that follow the chunk's present end: metadata if the
 * schema is new to it, the events, and a checkpoint. A new chunk's bytes start with its header.
 *
 * `constants` has the keys of those in the chunk. If the bytes are not stored after all, the caller
 * must empty it, which costs no more than that some are written twice.
 */
int jfr_chunk_put_batch(struct jfr_growing_chunk *chunk, struct key_counts *constants,
			const struct jfr_schema *schema, struct jfr_batch *batch, int64_t now_ns,
			struct buffer *out);
struct jfr_header_bytes jfr_chunk_header(const struct jfr_growing_chunk *chunk,
					 const struct jfr_schema *schema);
