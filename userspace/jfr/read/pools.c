#include "jfr/read/pools.h"

#include <inttypes.h>

#include "jfr/read/limits.h"
#include "util/array.h"
#include "util/clock.h"

int jfr_pools_init(struct jfr_pools *pools, const struct jfr_metadata *metadata)
{
	*pools = (struct jfr_pools){.metadata = metadata, .seed = clock_monotonic_ns()};
	pools->pools = calloc(metadata->class_count + 1, sizeof(*pools->pools));
	return pools->pools ? 0 : -ENOMEM;
}

void jfr_pools_deinit(struct jfr_pools *pools)
{
	for (uint32_t i = 0; pools->pools && i < pools->metadata->class_count; i++)
		free(pools->pools[i].slots);
	free(pools->pools);
	*pools = (struct jfr_pools){0};
}

static struct jfr_pool *pool_of(struct jfr_pools *pools, const struct jfr_class *class)
{
	return &pools->pools[class - pools->metadata->classes];
}

int jfr_pools_want(struct jfr_pools *pools, const struct jfr_class *event)
{
	ARRAY(const struct jfr_class *) pending = {0};
	int error = array_push(&pending, event);

	while (!error && pending.count > 0) {
		const struct jfr_class *class = pending.items[--pending.count];

		for (uint32_t i = 0; !error && i < class->type.field_count; i++) {
			struct jfr_pool *pool = pool_of(pools, class->fields[i].class);

			if (!pool->wanted)
				error = array_push(&pending, class->fields[i].class);
			pool->wanted = true;
		}
	}
	array_deinit(&pending);
	return error;
}

static int skip_value(struct jfr_scan *scan, const struct jfr_class *class, int depth);

static int skip_field(struct jfr_scan *scan, const struct jfr_field *field, int depth)
{
	uint64_t count = field->array ? jfr_scan_count(scan) : 1;
	uint32_t varints = field->pooled ? 1 : field->class->varints;
	int error = 0;

	if (varints && !scan->fixed_width)
		jfr_skip_varints(scan, count * varints);
	else if (field->pooled)
		cursor_take(&scan->cursor, count * 8);
	else
		for (uint64_t i = 0; !error && i < count; i++)
			error = skip_value(scan, field->class, depth);
	return error;
}

/* Pools state no lengths, so the way to the next one leads through every value. */
static int skip_value(struct jfr_scan *scan, const struct jfr_class *class, int depth)
{
	int error = 0;

	if (depth > JFR_MAX_NESTING)
		return -ELOOP;
	switch (class->storage) {
	case JFR_STORED_STRUCT:
	case JFR_STORED_WRAPPER:
		for (uint32_t i = 0; !error && i < class->type.field_count; i++)
			error = skip_field(scan, &class->fields[i], depth + 1);
		break;
	case JFR_STORED_BOOLEAN:
	case JFR_STORED_BYTE:
		cursor_take(&scan->cursor, 1);
		break;
	case JFR_STORED_CHAR:
	case JFR_STORED_SHORT:
		jfr_scan_integer(scan, 2);
		break;
	case JFR_STORED_INT:
	case JFR_STORED_LONG:
		jfr_scan_integer(scan, class->storage == JFR_STORED_INT ? 4 : 8);
		break;
	case JFR_STORED_FLOAT:
	case JFR_STORED_DOUBLE:
		cursor_take(&scan->cursor, class->storage == JFR_STORED_FLOAT ? 4 : 8);
		break;
	case JFR_STORED_STRING:
		error = jfr_skip_string(scan) ? 0 : -EBADMSG;
		break;
	case JFR_STORED_NOTHING:
		return -EBADMSG;
	}
	return scan->cursor.failed ? -EBADMSG : error;
}

static int pool_grow(struct jfr_pools *pools, struct jfr_pool *pool)
{
	struct jfr_pool grown = *pool;

	grown.capacity = MAX(pool->capacity * 2, 16);

	size_t added = (grown.capacity - pool->capacity) * sizeof(*grown.slots);

	if (pools->size + added > JFR_MAX_POOLS)
		return -ENOMEM;
	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (uint32_t i = 0; i < pool->capacity; i++)
		if (pool->slots[i].bytes)
			*jfr_pool_slot(&grown, pools->seed, pool->slots[i].key) = pool->slots[i];
	free(pool->slots);
	*pool = grown;
	pools->size += added;
	return 0;
}

static int pool_put(struct jfr_pools *pools, struct jfr_pool *pool, struct jfr_constant constant)
{
	if (pool->count >= pool->capacity / 4 * 3 && pool_grow(pools, pool))
		return -ENOMEM;

	struct jfr_constant *slot = jfr_pool_slot(pool, pools->seed, constant.key);

	pool->count += !slot->bytes;
	*slot = constant;
	return 0;
}

static int add_pool(struct jfr_pools *pools, const struct jfr_class *class, struct jfr_scan *scan)
{
	struct jfr_pool *pool = pool_of(pools, class);
	int error = 0;

	for (uint32_t left = jfr_scan_count(scan); !error && left > 0; left--) {
		uint64_t key = jfr_scan_long(scan);
		size_t start = scan->cursor.offset;

		error = skip_value(scan, class, 1);
		if (!error && pool->wanted)
			error = pool_put(pools, pool,
					 (struct jfr_constant){key, scan->cursor.data + start,
							       scan->cursor.offset - start});
	}
	return scan->cursor.failed ? -EBADMSG : error;
}

int jfr_pools_add(struct jfr_pools *pools, struct jfr_scan *scan, struct reason *reason)
{
	pools->size += scan->cursor.size;
	for (uint32_t left = jfr_scan_count(scan); left > 0 && !scan->cursor.failed; left--) {
		uint64_t id = jfr_scan_long(scan);
		const struct jfr_class *class = jfr_metadata_class(pools->metadata, id);

		if (!class)
			return reason_set(reason, -EBADMSG,
					  "it has a pool of the undeclared type %" PRIu64, id);

		int error = add_pool(pools, class, scan);

		if (error == -ELOOP)
			return reason_set(reason, error, "a %s nests deeper than the limit of %d",
					  class->name, JFR_MAX_NESTING);
		if (error == -ENOMEM)
			return reason_set(reason, error,
					  "the pools do not fit in memory, whose limit is %zu MiB",
					  JFR_MAX_POOLS / MIB);
		if (error)
			return reason_set(reason, error, "its pool of %s is malformed",
					  class->name);
	}
	return scan->cursor.failed ? reason_set(reason, -EBADMSG, "it is malformed") : 0;
}
