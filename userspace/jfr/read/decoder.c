#include "jfr/read/decoder.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "event/text_cache.h"
#include "event/value.h"
#include "jfr/read/limits.h"

/* Decoded stack traces take some 15 times their stored size, so they cannot all be kept. */
#define CACHE_SIZE (4 * MIB)

/* A cached constant, with what it adds to each event that uses it. */
struct jfr_decoded {
	struct jvmsnoop_value value;
	size_t expanded;
	int height;
};

static int decode_value(struct jfr_decoder *decoder, const struct jfr_class *class,
			struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret);

void jfr_decoder_init(struct jfr_decoder *decoder, const struct jfr_header *header,
		      const struct jfr_pools *pools)
{
	*decoder = (struct jfr_decoder){
		.header = header, .pools = pools, .cache.block_size = CACHE_SIZE, .generation = 1};
	text_cache_lend_arena(&decoder->cache);
}

void jfr_decoder_deinit(struct jfr_decoder *decoder)
{
	text_cache_lend_arena(NULL);
	arena_deinit(&decoder->event);
	arena_deinit(&decoder->cache);
}

static int charge(struct jfr_decoder *decoder, size_t size, int depth)
{
	decoder->expanded += size;
	decoder->deepest = MAX(decoder->deepest, depth);
	return decoder->expanded > JFR_MAX_EXPANDED ? -E2BIG : depth > JFR_MAX_NESTING ? -ELOOP : 0;
}

static int decode_constant(struct jfr_decoder *decoder, const struct jfr_class *class,
			   struct jfr_constant *constant, int depth, struct jvmsnoop_value *ret)
{
	struct jfr_scan scan = {cursor_over(constant->bytes, constant->size),
				decoder->header->fixed_width};
	struct jfr_decoded *decoded = arena_calloc(&decoder->cache, 1, sizeof(*decoded));
	struct arena *outer_arena = decoder->arena;
	size_t expanded_before = decoder->expanded;
	int outer_deepest = decoder->deepest;

	if (!decoded)
		return -ENOMEM;
	/* While it is being decoded, a reference back to it finds an unset value. */
	constant->decoded = decoded;
	constant->generation = decoder->generation;
	decoder->arena = &decoder->cache;
	decoder->deepest = depth;

	/* A pooled string may name another, which takes a level that no struct accounts for. */
	int inner = depth + (class->storage == JFR_STORED_STRING);
	int error = charge(decoder, 0, inner) ?: decode_value(decoder, class, &scan, inner, ret);

	if (error)
		return error;
	if (ret->kind == JVMSNOOP_STRUCT)
		text_cache_allow(ret->items);
	*decoded = (struct jfr_decoded){*ret, decoder->expanded - expanded_before,
					decoder->deepest - depth};
	decoder->arena = outer_arena;
	decoder->deepest = MAX(decoder->deepest, outer_deepest);
	return 0;
}

static inline int decode_reference(struct jfr_decoder *decoder, const struct jfr_class *class,
				   struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	struct jfr_constant *constant = jfr_pools_find(decoder->pools, class, jfr_scan_long(scan));

	if (!constant) {
		*ret = (struct jvmsnoop_value){0};
		return 0;
	}
	if (constant->generation != decoder->generation)
		return decode_constant(decoder, class, constant, depth, ret);
	*ret = constant->decoded->value;
	return charge(decoder, constant->decoded->expanded, depth + constant->decoded->height);
}

static struct jvmsnoop_value interpret(const struct jfr_header *header,
				       const struct jfr_field *field, int64_t stored)
{
	int64_t number = (int64_t)(stored & field->mask), scaled;
	bool is_time = field->kind == JVMSNOOP_TIME;

	if (stored == field->missing)
		return (struct jvmsnoop_value){0};
	if (field->kind == JVMSNOOP_INTEGER)
		return value_integer(number);
	if (field->unit_ns == 0)
		scaled = is_time ? jfr_ticks_to_wall_ns(header, number)
				 : jfr_ticks_to_span_ns(header, number);
	else if (__builtin_mul_overflow(number, field->unit_ns, &scaled))
		scaled = is_time ? UNKNOWN : number < 0 ? -INT64_MAX : INT64_MAX;
	return value_of_kind(field->kind, scaled);
}

/* An integer is left as stored, for the outermost field to interpret. */
static inline int decode_stored(struct jfr_decoder *decoder, const struct jfr_field *field,
				struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	return field->pooled ? decode_reference(decoder, field->class, scan, depth, ret)
			     : decode_value(decoder, field->class, scan, depth, ret);
}

static inline int decode_item(struct jfr_decoder *decoder, const struct jfr_field *field,
			      struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	int error = decode_stored(decoder, field, scan, depth, ret);

	if (!error && ret->kind == JVMSNOOP_INTEGER)
		*ret = interpret(decoder->header, field, ret->integer);
	return error ?: scan->cursor.failed ? -EBADMSG : 0;
}

static int allocate_items(struct jfr_decoder *decoder, size_t count, int depth,
			  struct jvmsnoop_value **ret)
{
	int error = charge(decoder, count * sizeof(**ret), depth);

	if (error)
		return error;
	*ret = text_cache_alloc_items(decoder->arena, count);
	return *ret ? 0 : -ENOMEM;
}

static int decode_array(struct jfr_decoder *decoder, const struct jfr_field *field,
			struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	struct jvmsnoop_value *items = NULL;
	uint32_t count = jfr_scan_count(scan);
	int error = scan->cursor.failed ? -EBADMSG : allocate_items(decoder, count, depth, &items);

	for (uint32_t i = 0; !error && i < count; i++)
		error = decode_item(decoder, field, scan, depth, &items[i]);
	*ret = (struct jvmsnoop_value){.kind = JVMSNOOP_ARRAY, .size = count, .items = items};
	return error;
}

static int decode_struct(struct jfr_decoder *decoder, const struct jfr_class *class,
			 struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	struct jvmsnoop_value *items = NULL;
	uint32_t count = class->type.field_count;
	int error = allocate_items(decoder, count, depth, &items);

	for (uint32_t i = 0; !error && i < count; i++) {
		const struct jfr_field *field = &class->fields[i];

		error = field->array ? decode_array(decoder, field, scan, depth + 1, &items[i])
				     : decode_item(decoder, field, scan, depth, &items[i]);
	}
	*ret = (struct jvmsnoop_value){.kind = JVMSNOOP_STRUCT, .size = count, .items = items};
	return error;
}

static int decode_string(struct jfr_decoder *decoder, const struct jfr_class *class,
			 struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	uint8_t tag = jfr_scan_byte(scan);

	if (tag == JFR_STRING_POOLED)
		return decode_reference(decoder, class, scan, depth, ret);
	return jfr_scan_string(scan, tag, decoder->arena, ret) ?: charge(decoder, ret->size, depth);
}

static struct jvmsnoop_value decode_real(struct jfr_scan *scan, bool is_float)
{
	union {
		uint64_t bits;
		double real;
	} wide = {cursor_big_endian(&scan->cursor, is_float ? 4 : 8)};
	union {
		uint32_t bits;
		float real;
	} narrow = {wide.bits};
	double real = is_float ? narrow.real : wide.real;

	/* The JDK shows both as N/A. */
	return isnan(real) || real == -INFINITY ? (struct jvmsnoop_value){0} : value_real(real);
}

static int set_integer(int64_t number, struct jvmsnoop_value *ret)
{
	*ret = (struct jvmsnoop_value){.kind = JVMSNOOP_INTEGER, .integer = number};
	return 0;
}

static int decode_value(struct jfr_decoder *decoder, const struct jfr_class *class,
			struct jfr_scan *scan, int depth, struct jvmsnoop_value *ret)
{
	switch (class->storage) {
	case JFR_STORED_STRUCT:
		return decode_struct(decoder, class, scan, depth + 1, ret);
	case JFR_STORED_WRAPPER:
		return decode_stored(decoder, &class->fields[0], scan, depth, ret);
	case JFR_STORED_BOOLEAN:
		*ret = value_boolean(jfr_scan_byte(scan));
		return 0;
	case JFR_STORED_BYTE:
		return set_integer((int8_t)jfr_scan_byte(scan), ret);
	case JFR_STORED_CHAR:
		return jfr_scan_char(scan, decoder->arena, ret);
	case JFR_STORED_SHORT:
		return set_integer((int16_t)jfr_scan_integer(scan, 2), ret);
	case JFR_STORED_INT:
		return set_integer((int32_t)jfr_scan_integer(scan, 4), ret);
	case JFR_STORED_LONG:
		return set_integer((int64_t)jfr_scan_long(scan), ret);
	case JFR_STORED_FLOAT:
	case JFR_STORED_DOUBLE:
		*ret = decode_real(scan, class->storage == JFR_STORED_FLOAT);
		return 0;
	case JFR_STORED_STRING:
		return decode_string(decoder, class, scan, depth, ret);
	case JFR_STORED_NOTHING:
		break;
	}
	return -EBADMSG;
}

static void empty_cache(struct jfr_decoder *decoder)
{
	arena_reset(&decoder->cache);
	decoder->generation++;
}

static int explain(int error, struct reason *reason)
{
	if (error == -E2BIG)
		return reason_set(reason, error, "expands past the limit of %zu MiB",
				  JFR_MAX_EXPANDED / MIB);
	if (error == -ELOOP)
		return reason_set(reason, error, "nests deeper than the limit of %d",
				  JFR_MAX_NESTING);
	return reason_set(reason, error,
			  error == -ENOMEM ? "does not fit in memory" : "is malformed");
}

int jfr_decode_event(struct jfr_decoder *decoder, const struct jfr_class *class,
		     struct jfr_scan *scan, const struct jvmsnoop_value **ret,
		     struct reason *reason)
{
	struct jvmsnoop_value event;

	if (decoder->cache.size > CACHE_SIZE)
		empty_cache(decoder);
	arena_reset(&decoder->event);
	decoder->arena = &decoder->event;
	decoder->expanded = 0;
	decoder->deepest = 0;

	int error = decode_struct(decoder, class, scan, 1, &event);

	if (error) {
		/* It may hold constants that were begun and not finished. */
		empty_cache(decoder);
		return explain(error, reason);
	}
	*ret = event.items;
	return 0;
}
