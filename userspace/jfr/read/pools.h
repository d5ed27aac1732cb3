/* Finds the constants of one chunk by type and key. It decodes none of them. */
#pragma once

#include "jfr/read/class.h"

struct jfr_constant {
	uint64_t key;
	const uint8_t *bytes; /* NULL in a free slot */
	uint32_t size;
	/* For the decoder. */
	uint32_t generation;
	struct jfr_decoded *decoded;
};

struct jfr_pool {
	struct jfr_constant *slots;
	uint32_t count, capacity;
	bool wanted;
};

struct jfr_pools {
	const struct jfr_metadata *metadata;
	struct jfr_pool *pools; /* one per class, in the same order */
	uint64_t seed;
	size_t size; /* of the checkpoints and the slots */
};

int jfr_pools_init(struct jfr_pools *pools, const struct jfr_metadata *metadata);
void jfr_pools_deinit(struct jfr_pools *pools);
/* Only the pools that the wanted events can lead to are indexed. Returns 0 or -ENOMEM. */
int jfr_pools_want(struct jfr_pools *pools, const struct jfr_class *event);
/*
 * Indexes a checkpoint, from its count of pools on; the bytes must outlast `pools`. A key that is
 * there already gets the new value. After a failure, the constants before the fault are kept.
 */
int jfr_pools_add(struct jfr_pools *pools, struct jfr_scan *scan, struct reason *reason);

/* The seed keeps a file from choosing keys that collide. No result depends on it. */
static inline uint32_t jfr_hash(uint64_t seed, uint64_t key)
{
	const uint64_t golden = 0x9e3779b97f4a7c15ULL;
	uint64_t hash = (key ^ seed) * golden;

	return (hash ^ hash >> 32) * golden >> 32;
}

/* The key's slot, or the free one where it belongs. The pool must have slots. */
static inline struct jfr_constant *jfr_pool_slot(const struct jfr_pool *pool, uint64_t seed,
						 uint64_t key)
{
	for (uint64_t i = jfr_hash(seed, key);; i++) {
		struct jfr_constant *slot = &pool->slots[i & (pool->capacity - 1)];

		if (slot->key == key || !slot->bytes)
			return slot;
	}
}

/* NULL if the chunk has no such constant, which is how JFR spells null. */
static inline struct jfr_constant *jfr_pools_find(const struct jfr_pools *pools,
						  const struct jfr_class *class, uint64_t key)
{
	const struct jfr_pool *pool = &pools->pools[class - pools->metadata->classes];
	struct jfr_constant *slot = pool->count ? jfr_pool_slot(pool, pools->seed, key) : NULL;

	return slot && slot->bytes ? slot : NULL;
}
