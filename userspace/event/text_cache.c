#include "event/text_cache.h"

#include <string.h>

/* A longer text is made of parts that are kept on their own. */
#define MAX_TEXT_SIZE 2048
/* No value has this kind. */
#define KIND_SHARED UINT32_MAX

union slot {
	struct jvmsnoop_value value;
	struct {
		uint32_t kind;
		struct cached_text *cached;
	};
};

static _Thread_local struct arena *lent;

void text_cache_lend_arena(struct arena *arena)
{
	lent = arena;
}

struct jvmsnoop_value *text_cache_alloc_items(struct arena *arena, size_t count)
{
	union slot *slot = arena_alloc(arena, (count + 1) * sizeof(*slot));

	if (!slot)
		return NULL;
	*slot = (union slot){0};
	return &slot[1].value;
}

void text_cache_allow(const struct jvmsnoop_value *items)
{
	((union slot *)items)[-1].kind = KIND_SHARED;
}

static union slot *slot_of(const struct jvmsnoop_value *items)
{
	if (!lent || !arena_holds(lent, items))
		return NULL;

	union slot *slot = (union slot *)items - 1;

	return slot->kind == KIND_SHARED ? slot : NULL;
}

const struct cached_text *text_cache_find(const struct jvmsnoop_type *type,
					  const struct jvmsnoop_value *items)
{
	const union slot *slot = slot_of(items);

	return slot && slot->cached && slot->cached->type == type ? slot->cached : NULL;
}

void text_cache_offer(const struct jvmsnoop_type *type, const struct jvmsnoop_value *items,
		      const char *text, size_t size)
{
	union slot *slot = size <= MAX_TEXT_SIZE ? slot_of(items) : NULL;

	if (!slot || !(slot->cached = arena_alloc(lent, sizeof(*slot->cached) + size)))
		return;
	*slot->cached = (struct cached_text){type, size};
	memcpy(slot->cached->text, text, size);
}
