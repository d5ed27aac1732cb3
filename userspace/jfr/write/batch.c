#include "jfr/write/batch.h"

#include <math.h>

#include "event/value.h"
#include "jfr/write/bytes.h"
#include "util/cleanup.h"
#include "util/hash.h"

#define MAX_DEPTH 32

void jfr_batch_deinit(struct jfr_batch *batch)
{
	buffer_deinit(&batch->events);
	buffer_deinit(&batch->scratch);
	buffer_deinit(&batch->pools);
	array_deinit(&batch->constants);
	key_counts_deinit(&batch->keys);
}

void jfr_batch_reset(struct jfr_batch *batch)
{
	if (batch->events.failed || batch->constants.count)
		jfr_batch_deinit(batch);
	batch->events.size = 0;
}

static bool is_new(struct key_counts *keys, uint64_t key, bool *failed)
{
	int64_t count = key_counts_add(keys, key);

	*failed |= count < 0;
	return count == 1;
}

/* The constant is what `pools` has gained since `start`. */
static void index_constant(struct jfr_batch *batch, uint64_t key, size_t start)
{
	const struct jfr_batch_constant constant = {key, batch->pools.size - start};

	batch->events.failed |= batch->pools.failed || array_push(&batch->constants, constant);
}

/*
 * Readers keep a key's meaning from chunk to chunk, and from file to concatenated file. A hash
 * of the value never gets a second one, and its high bit keeps it clear of a JVM's own keys.
 */
static uint64_t add_constant(struct jfr_batch *batch, uint64_t pool_id, const struct buffer *value)
{
	uint64_t seed = hash_bytes(HASH_SEED, &pool_id, sizeof(pool_id));
	uint64_t key = hash_bytes(seed, value->data, value->size) >> 1 | 1ULL << 62;
	size_t start = batch->pools.size;

	batch->events.failed |= value->failed;
	if (!is_new(&batch->keys, key, &batch->events.failed))
		return key;
	jfr_put_varint(&batch->pools, pool_id);
	jfr_put_varint(&batch->pools, 1);
	jfr_put_varint(&batch->pools, key);
	jfr_put_buffer(&batch->pools, value);
	index_constant(batch, key, start);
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

static int64_t stored_integer(const struct jfr_header *clock, const struct jfr_schema_field *field,
			      const struct jvmsnoop_value *value)
{
	if (value->kind != field->kind)
		return field->missing;
	if (field->kind == JVMSNOOP_INTEGER)
		return value->integer;
	if (field->unit_ns)
		return value->integer / field->unit_ns;
	return field->kind == JVMSNOOP_TIME ? jfr_wall_ns_to_ticks(clock, value->integer)
					    : jfr_span_ns_to_ticks(clock, value->integer);
}

static bool is_null_struct(const struct jfr_schema_field *field, const struct jvmsnoop_value *value,
			   int depth)
{
	return field->storage == JFR_STORED_NOTHING ||
	       (field->storage == JFR_STORED_STRUCT &&
		(value->kind != JVMSNOOP_STRUCT || depth >= MAX_DEPTH ||
		 field->class->unwritable_field));
}

static void put_fields(struct jfr_batch *batch, const struct jfr_schema_class *class,
		       uint32_t first, const struct jvmsnoop_value *values, int depth,
		       struct buffer *out);

static void put_value(struct jfr_batch *batch, const struct jfr_header *clock,
		      const struct jfr_schema_field *field, const struct jvmsnoop_value *value,
		      int depth, struct buffer *out)
{
	bool is_set = value->kind == field->kind;

	switch (field->storage) {
	case JFR_STORED_BOOLEAN:
		buffer_append_char(out, is_set && value->integer);
		break;
	case JFR_STORED_FLOAT:
	case JFR_STORED_DOUBLE:
		put_real(out, is_set ? value->real : NAN, field->storage == JFR_STORED_FLOAT);
		break;
	case JFR_STORED_STRING:
		/* No key is null in a JVM's pools of names: 0 is a collector, and a cause. */
		if (!is_set && field->pool_id)
			jfr_put_string(out, "N/A", strlen("N/A"));
		else
			jfr_put_string(out, is_set ? value->string : NULL, value->size);
		break;
	case JFR_STORED_STRUCT:
		put_fields(batch, field->class, 0, value->items, depth + 1, out);
		break;
	case JFR_STORED_INT:
		jfr_put_varint(out, (uint32_t)stored_integer(clock, field, value));
		break;
	default:
		jfr_put_varint(out, stored_integer(clock, field, value));
	}
}

/* The value itself, or its key. Key 0 is in no pool of structs, and so reads as null. */
static void put_item(struct jfr_batch *batch, const struct jfr_header *clock,
		     const struct jfr_schema_field *field, const struct jvmsnoop_value *value,
		     int depth, struct buffer *out)
{
	if (is_null_struct(field, value, depth)) {
		jfr_put_varint(out, 0);
	} else if (field->pool_id) {
		_cleanup_(buffer_deinit) struct buffer constant = {0};

		put_value(batch, clock, field, value, depth, &constant);
		jfr_put_varint(out, add_constant(batch, field->pool_id, &constant));
	} else {
		put_value(batch, clock, field, value, depth, out);
	}
}

static void put_field(struct jfr_batch *batch, const struct jfr_header *clock,
		      const struct jfr_schema_field *field, const struct jvmsnoop_value *value,
		      int depth, struct buffer *out)
{
	if (!(field->flags & JVMSNOOP_FIELD_ARRAY)) {
		put_item(batch, clock, field, value, depth, out);
		return;
	}

	uint32_t count = value->kind == JVMSNOOP_ARRAY ? value->size : 0, stored = 0;

	/* The structs of an array are inline, and so cannot be null. */
	for (uint32_t i = 0; i < count; i++)
		stored += !is_null_struct(field, &value->items[i], depth);
	jfr_put_varint(out, stored);
	for (uint32_t i = 0; i < count; i++)
		if (!is_null_struct(field, &value->items[i], depth))
			put_item(batch, clock, field, &value->items[i], depth, out);
}

static void put_fields(struct jfr_batch *batch, const struct jfr_schema_class *class,
		       uint32_t first, const struct jvmsnoop_value *values, int depth,
		       struct buffer *out)
{
	static const struct jvmsnoop_value unset;

	for (uint32_t i = first; i < class->field_count; i++) {
		const struct jfr_schema_field *field = &class->fields[i];

		put_field(batch, class->clock, field,
			  field->source < 0 ? &unset : &values[field->source], depth, out);
	}
}

void jfr_batch_add(struct jfr_batch *batch, const struct jfr_schema_class *class,
		   const struct jvmsnoop_value *values)
{
	if (class->unwritable_field || class->field_count == 0)
		return;

	const struct jfr_schema_field *start = &class->fields[0];

	if (start->source >= 0 && values[start->source].kind == JVMSNOOP_TIME)
		batch->last_time_ns = values[start->source].integer;

	const struct jvmsnoop_value time = value_time(batch->last_time_ns);

	batch->scratch.size = 0;
	jfr_put_varint(&batch->scratch, class->id);
	put_field(batch, class->clock, start, &time, 0, &batch->scratch);
	put_fields(batch, class, 1, values, 0, &batch->scratch);
	jfr_put_event(&batch->events, &batch->scratch);
}

void jfr_batch_append(struct jfr_batch *batch, const struct jfr_batch *from)
{
	const char *bytes = from->pools.data;

	jfr_put_buffer(&batch->events, &from->events);
	array_for_each(constant, &from->constants) {
		size_t start = batch->pools.size;

		if (is_new(&batch->keys, constant->key, &batch->events.failed)) {
			buffer_append(&batch->pools, bytes, constant->size);
			index_constant(batch, constant->key, start);
		}
		bytes += constant->size;
	}
}

void jfr_batch_put_pools(const struct jfr_batch *batch, struct key_counts *written,
			 struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer pools = {0};
	const char *bytes = batch->pools.data;
	size_t count = 0;

	array_for_each(constant, &batch->constants) {
		if (is_new(written, constant->key, &pools.failed)) {
			buffer_append(&pools, bytes, constant->size);
			count++;
		}
		bytes += constant->size;
	}
	jfr_put_varint(out, count);
	jfr_put_buffer(out, &pools);
}
