#include "event/memo.h"

#include <string.h>

/* A longer text is made of parts that have memos of their own. */
#define MAX_TEXT_SIZE 2048
/* No value has this kind. */
#define KIND_SHARED UINT32_MAX

union slot {
	struct jvmsnoop_value value;
	struct {
		uint32_t kind;
		struct memo *memo;
	};
};

static _Thread_local struct arena *lent;

void memo_lend_arena(struct arena *arena)
{
	lent = arena;
}

struct jvmsnoop_value *memo_alloc_items(struct arena *arena, size_t count)
{
	union slot *slot = arena_alloc(arena, (count + 1) * sizeof(*slot));

	if (!slot)
		return NULL;
	*slot = (union slot){0};
	return &slot[1].value;
}

void memo_mark_shared(const struct jvmsnoop_value *items)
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

const struct memo *memo_find(const struct jvmsnoop_type *type, const struct jvmsnoop_value *items)
{
	const union slot *slot = slot_of(items);

	return slot && slot->memo && slot->memo->type == type ? slot->memo : NULL;
}

void memo_offer(const struct jvmsnoop_type *type, const struct jvmsnoop_value *items,
		const char *text, size_t size)
{
	union slot *slot = size <= MAX_TEXT_SIZE ? slot_of(items) : NULL;

	if (!slot || !(slot->memo = arena_alloc(lent, sizeof(*slot->memo) + size)))
		return;
	*slot->memo = (struct memo){type, size};
	memcpy(slot->memo->text, text, size);
}
