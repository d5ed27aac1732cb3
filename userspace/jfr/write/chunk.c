#include "jfr/write/chunk.h"

#include "jfr/write/bytes.h"
#include "util/cleanup.h"

#define CHECKPOINT_ENDS_FLUSH 1

int jfr_chunk_put_batch(struct jfr_growing_chunk *chunk, struct key_counts *constants,
			const struct jfr_schema *schema, struct jfr_batch *batch, int64_t now_ns,
			struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer events = {0}, checkpoint = {0};
	uint64_t base = chunk->size ?: JFR_HEADER_SIZE, previous = chunk->checkpoint_offset;
	bool is_new = chunk->size == 0;

	if (is_new)
		key_counts_deinit(constants);
	/* Never empty, so that the next chunk can start at its end and still be told from it. */
	chunk->end_ns = MAX(MAX(chunk->end_ns, now_ns), chunk->start_ns + 1);
	if (chunk->schema_id != jfr_schema_id(schema)) {
		chunk->schema_id = jfr_schema_id(schema);
		chunk->metadata_offset = base;
		jfr_schema_put_metadata(schema, chunk->end_ns, &events);
	}
	jfr_put_buffer(&events, &batch->events);
	chunk->checkpoint_offset = base + events.size;
	jfr_put_varint(&checkpoint, JFR_EVENT_CHECKPOINT);
	jfr_put_varint(&checkpoint, jfr_wall_ns_to_ticks(jfr_schema_clock(schema), chunk->end_ns));
	jfr_put_varint(&checkpoint, 0); /* duration */
	jfr_put_varint(&checkpoint, is_new ? 0 : previous - chunk->checkpoint_offset);
	buffer_append_char(&checkpoint, CHECKPOINT_ENDS_FLUSH);
	jfr_batch_put_pools(batch, constants, &checkpoint);
	jfr_put_event(&events, &checkpoint);
	chunk->size = base + events.size;
	jfr_batch_deinit(batch);
	if (is_new)
		buffer_append(out, jfr_chunk_header(chunk, schema).bytes, JFR_HEADER_SIZE);
	jfr_put_buffer(out, &events);
	return out->failed ? -ENOMEM : 0;
}

struct jfr_header_bytes jfr_chunk_header(const struct jfr_growing_chunk *chunk,
					 const struct jfr_schema *schema)
{
	struct jfr_header header = *jfr_schema_clock(schema);

	header.size = chunk->size;
	header.checkpoint_offset = chunk->checkpoint_offset;
	header.metadata_offset = chunk->metadata_offset;
	header.start_ticks = jfr_wall_ns_to_ticks(&header, chunk->start_ns);
	header.start_ns = chunk->start_ns;
	header.duration_ns = chunk->end_ns - chunk->start_ns;
	return jfr_header_encode(&header);
}
