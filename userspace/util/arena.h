/* Many small allocations that are freed together. A zeroed arena is empty and has no limit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
	size_t size;	   /* of all blocks */
	size_t limit;	   /* on `size`; 0 for none */
	size_t block_size; /* 0 for the default */
};

void arena_deinit(struct arena *arena);
/* Frees all allocations, but keeps one block for those to come. */
void arena_reset(struct arena *arena);
/* Whether the address is within an allocation. It looks at each block. */
bool arena_holds(const struct arena *arena, const void *address);
void *arena_alloc_block(struct arena *arena, size_t size);
/* Zeroed. NULL past the limit, or without memory. */
void *arena_calloc(struct arena *arena, size_t count, size_t item_size);
/* A copy with a NUL after it, or NULL. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);

/* Aligned to 8 bytes, and not zeroed. NULL past the limit, or without memory. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
	if (size >= arena->left)
		return arena_alloc_block(arena, size);

	void *start = arena->next;

	size = (size + 7) & ~(size_t)7;
	arena->next += size;
	arena->left -= size;
	return start;
}
