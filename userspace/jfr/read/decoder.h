/*
 * Turns the bytes of an event into values. A constant is decoded when an event first leads to it,
 * and kept in a cache of bounded size. The values form a finite tree: where constants refer to
 * each other in a ring, the reference that closes it is unset.
 */
#pragma once

#include "jfr/header.h"
#include "jfr/read/pools.h"

struct jfr_decoder {
	const struct jfr_header *header;
	const struct jfr_pools *pools;
	struct arena event, cache;
	uint32_t generation; /* of the cache */

	/* About the event under way. */
	struct arena *arena; /* one of the two above */
	size_t expanded;
	int deepest;
};

/* A thread has one decoder at a time. */
void jfr_decoder_init(struct jfr_decoder *decoder, const struct jfr_header *header,
		      const struct jfr_pools *pools);
void jfr_decoder_deinit(struct jfr_decoder *decoder);
/* `scan` stands after the event's size and type. The values last until the next call. */
int jfr_decode_event(struct jfr_decoder *decoder, const struct jfr_class *class,
		     struct jfr_scan *scan, const struct jvmsnoop_value **ret,
		     struct reason *reason);
