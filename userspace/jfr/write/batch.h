/*
 * Events that are encoded and in no chunk yet, with the constants that they refer to. A constant's
 * key is a hash of its value, so a batch can go into any chunk of its schema, and into several.
 */
#pragma once

#include "jfr/write/schema.h"
#include "util/array.h"
#include "util/key_counts.h"

struct jfr_batch_constant {
	uint64_t key;
	size_t size;
};

/* Zeroed, it is empty. Running out of memory sets `events.failed`. */
struct jfr_batch {
	struct buffer events, scratch;
	struct buffer pools; /* as in a checkpoint: a pool per constant */
	ARRAY(struct jfr_batch_constant) constants;
	struct key_counts keys;
	int64_t last_time_ns; /* JFR has no event without a time: one that lacks it gets this */
};

/* Empties it, but for `last_time_ns`. */
void jfr_batch_deinit(struct jfr_batch *batch);
/* Likewise, but it keeps its memory for the next events. */
void jfr_batch_reset(struct jfr_batch *batch);
/* A value that is not of its field's kind is stored as unset; an array drops unset structs. */
void jfr_batch_add(struct jfr_batch *batch, const struct jfr_schema_class *class,
		   const struct jvmsnoop_value *values);
/* Adds the events of `from`, and those of its constants that are new. */
void jfr_batch_append(struct jfr_batch *batch, const struct jfr_batch *from);
/* Appends the count and the pools of those constants that `written` lacks, and adds them to it. */
void jfr_batch_put_pools(const struct jfr_batch *batch, struct key_counts *written,
			 struct buffer *out);

/* What it adds to a chunk that has none of its constants. */
static inline size_t jfr_batch_size(const struct jfr_batch *batch)
{
	return batch->events.size + batch->pools.size;
}
