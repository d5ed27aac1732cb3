/*
 * Lets one output keep its text for a struct that many events share, such as a thread or a method.
 *
 * A source keeps such structs in an arena, unchanged, and lends it to its thread. Each run of items
 * there has a hidden slot before it, which leads to the text. Whether items have a slot is told by
 * their address, so no stage in between can make a text stale: what it changes, it has copied.
 */
#pragma once

#include "event/extension.h"
#include "util/arena.h"

struct cached_text {
	const struct jvmsnoop_type *type;
	size_t size;
	char text[];
};

/* For the source. NULL ends the loan. Resetting the arena forgets the texts. */
void text_cache_lend_arena(struct arena *arena);
/* Every struct and array in the arena must come from here. NULL without memory. */
struct jvmsnoop_value *text_cache_alloc_items(struct arena *arena, size_t count);
/* Says that the text of these items of the lent arena is worth keeping. */
void text_cache_allow(const struct jvmsnoop_value *items);

/* For the output; either takes the items of any struct. NULL if none is kept. */
const struct cached_text *text_cache_find(const struct jvmsnoop_type *type,
					  const struct jvmsnoop_value *items);
void text_cache_offer(const struct jvmsnoop_type *type, const struct jvmsnoop_value *items,
		      const char *text, size_t size);
