#include "jfr/write/chunk.h"

#include <math.h>

#include "event/value.h"
#include "jfr/write/bytes.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/table.h"

#define MAX_DEPTH 32
#define FLAG_VARINTS 1
#define CHECKPOINT_ENDS_FLUSH 1

struct jfr_batch_constant {
	UT_hash_handle hh;
	uint64_t key, class_id;
	size_t size;
	char bytes[];
};

static void put_fields(struct jfr_batch *batch, const struct jfr_schema_class *class,
		       const struct jvmsnoop_value *values, int depth, struct buffer *out);

/*
 * Readers keep a key's meaning from chunk to chunk, and from file to concatenated file. A hash
 * of the value never gets a second one. Key 0 is in no pool, and so reads as null.
 */
static uint64_t add_constant(struct jfr_batch *batch, const struct jfr_schema_class *class,
			     const struct jvmsnoop_value *values, int depth)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	struct jfr_batch_constant *constant;

	put_fields(batch, class, values, depth, &bytes);
	batch->events.failed |= bytes.failed;

	uint64_t key = hash_bytes(HASH_SEED + class->id, bytes.data, bytes.size) >> 1 | 1;

	HASH_FIND(hh, batch->constants, &key, sizeof(key), constant);
	if (constant)
		return key;
	constant = malloc(sizeof(*constant) + bytes.size);
	if (constant) {
		*constant = (struct jfr_batch_constant){
			.key = key, .class_id = class->id, .size = bytes.size};
		if (bytes.size > 0)
			memcpy(constant->bytes, bytes.data, bytes.size);
		HASH_ADD(hh, batch->constants, key, sizeof(key), constant);
	}
	if (!constant || !table_added(constant)) {
		free(constant);
		batch->events.failed = true;
	}
	batch->constant_bytes += sizeof(*constant) + bytes.size;
	return key;
}

static void put_real(struct buffer *out, double number, bool narrow)
{
	union {
		double wide;
		float narrow;
		uint64_t wide_bits;
		uint32_t narrow_bits;
	} real = {number};

	if (narrow)
		real.narrow = (float)number;
	jfr_put_big_endian(out, narrow ? real.narrow_bits : real.wide_bits, narrow ? 4 : 8);
}

static void put_scalar(struct jfr_batch *batch, const struct jfr_schema_field *field,
		       const struct jvmsnoop_value *value, int depth, struct buffer *out)
{
	bool is_set = value->kind == field->kind, narrow = field->flags & JVMSNOOP_FIELD_INT32;
	bool millis = field->flags & JVMSNOOP_FIELD_MILLIS && field->kind != JVMSNOOP_INTEGER;

	switch (field->kind) {
	case JVMSNOOP_BOOLEAN:
		buffer_append_char(out, is_set && value->integer);
		break;
	case JVMSNOOP_REAL:
		put_real(out, is_set ? value->real : NAN, narrow);
		break;
	case JVMSNOOP_STRING:
		jfr_put_string(out, is_set ? value->string : NULL, value->size);
		break;
	case JVMSNOOP_STRUCT:
		is_set &= depth < MAX_DEPTH;
		jfr_put_varint(out,
			       is_set ? add_constant(batch, field->class, value->items, depth + 1)
				      : 0);
		break;
	default:
		if (narrow)
			jfr_put_varint(out, (uint32_t)(is_set ? value->integer : INT32_MIN));
		else
			jfr_put_varint(out, is_set ? value->integer / (millis ? NS_PER_MS : 1)
						   : UNKNOWN);
	}
}

/* The JDK can read an array of structs only if they are inline, and those cannot be null. */
static bool is_stored_item(const struct jfr_schema_field *field, const struct jvmsnoop_value *item,
			   int depth)
{
	return field->kind != JVMSNOOP_STRUCT ||
	       (item->kind == JVMSNOOP_STRUCT && depth < MAX_DEPTH);
}

static void put_field(struct jfr_batch *batch, const struct jfr_schema_field *field,
		      const struct jvmsnoop_value *value, int depth, struct buffer *out)
{
	if (!(field->flags & JVMSNOOP_FIELD_ARRAY)) {
		put_scalar(batch, field, value, depth, out);
		return;
	}

	uint32_t count = value->kind == JVMSNOOP_ARRAY ? value->size : 0, stored = 0;

	for (uint32_t i = 0; i < count; i++)
		stored += is_stored_item(field, &value->items[i], depth);
	jfr_put_varint(out, stored);
	for (uint32_t i = 0; i < count; i++)
		if (field->kind != JVMSNOOP_STRUCT)
			put_scalar(batch, field, &value->items[i], depth, out);
		else if (is_stored_item(field, &value->items[i], depth))
			put_fields(batch, field->class, value->items[i].items, depth + 1, out);
}

static void put_fields(struct jfr_batch *batch, const struct jfr_schema_class *class,
		       const struct jvmsnoop_value *values, int depth, struct buffer *out)
{
	for (uint32_t i = 0; i < class->field_count; i++)
		put_field(batch, &class->fields[i], &values[class->fields[i].source], depth, out);
}

void jfr_batch_add(struct jfr_batch *batch, const struct jfr_schema_class *class,
		   const struct jvmsnoop_value *values)
{
	struct jfr_schema_class rest = {class->id, class->fields + 1, class->field_count - 1};
	int start = class->fields[0].source;

	/* JFR has no event without a time: one that lacks it gets that of the event before. */
	if (start >= 0 && values[start].kind == JVMSNOOP_TIME)
		batch->last_time_ns = values[start].integer;
	batch->scratch.size = 0;
	jfr_put_varint(&batch->scratch, class->id);
	jfr_put_varint(&batch->scratch, batch->last_time_ns);
	put_fields(batch, &rest, values, 0, &batch->scratch);
	jfr_put_event(&batch->events, &batch->scratch);
	batch->event_count++;
}

void jfr_batch_deinit(struct jfr_batch *batch)
{
	table_free_all(batch->constants, free);
	buffer_deinit(&batch->events);
	buffer_deinit(&batch->scratch);
	*batch = (struct jfr_batch){.last_time_ns = batch->last_time_ns};
}

static int compare_classes(const struct jfr_batch_constant *a, const struct jfr_batch_constant *b)
{
	return (a->class_id > b->class_id) - (a->class_id < b->class_id);
}

static void put_pools(struct jfr_batch *batch, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer pools = {0};
	size_t pool_count = 0;

	HASH_SORT(batch->constants, compare_classes);
	for (struct jfr_batch_constant *first = batch->constants, *end; first; pool_count++) {
		size_t count = 0;

		for (end = first; end && end->class_id == first->class_id; end = end->hh.next)
			count++;
		jfr_put_varint(&pools, first->class_id);
		jfr_put_varint(&pools, count);
		for (; first && first != end; first = first->hh.next) {
			jfr_put_varint(&pools, first->key);
			buffer_append(&pools, first->bytes, first->size);
		}
	}
	jfr_put_varint(out, pool_count);
	jfr_put_buffer(out, &pools);
}

static void put_checkpoint(struct jfr_batch *batch, int64_t time_ns, uint64_t delta,
			   struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {0};

	jfr_put_varint(&body, JFR_EVENT_CHECKPOINT);
	jfr_put_varint(&body, time_ns);
	jfr_put_varint(&body, 0);
	jfr_put_varint(&body, delta);
	buffer_append_char(&body, CHECKPOINT_ENDS_FLUSH);
	put_pools(batch, &body);
	jfr_put_event(out, &body);
}

int jfr_chunk_put_batch(struct jfr_growing_chunk *chunk, const struct jfr_schema *schema,
			struct jfr_batch *batch, int64_t now_ns, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer events = {0};
	uint64_t base = chunk->size ?: JFR_WRITER_HEADER_SIZE, previous = chunk->checkpoint_offset;
	bool is_new = chunk->size == 0;

	/* Never empty, so that the next chunk can start at its end and still be told from it. */
	chunk->end_ns = MAX(MAX(chunk->end_ns, now_ns), chunk->start_ns + 1);
	if (chunk->schema_id != jfr_schema_id(schema)) {
		chunk->schema_id = jfr_schema_id(schema);
		chunk->metadata_offset = base;
		jfr_schema_put_metadata(schema, chunk->end_ns, &events);
	}
	jfr_put_buffer(&events, &batch->events);
	chunk->checkpoint_offset = base + events.size;
	put_checkpoint(batch, chunk->end_ns, is_new ? 0 : previous - chunk->checkpoint_offset,
		       &events);
	chunk->size = base + events.size;
	jfr_batch_deinit(batch);
	if (is_new)
		jfr_chunk_put_header(chunk, 0, out);
	jfr_put_buffer(out, &events);
	return out->failed ? -ENOMEM : 0;
}

void jfr_chunk_put_header(const struct jfr_growing_chunk *chunk, uint8_t state, struct buffer *out)
{
	const uint64_t numbers[] = {
		chunk->size,	 chunk->checkpoint_offset,	  chunk->metadata_offset,
		chunk->start_ns, chunk->end_ns - chunk->start_ns, chunk->start_ns,
		NS_PER_S,
	};

	buffer_append(out, "FLR\0\0\2\0\1", 8);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		jfr_put_big_endian(out, numbers[i], 8);
	buffer_append(out, (uint8_t[]){state, 0, 0, FLAG_VARINTS}, 4);
}
