#include "util/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_BLOCK_SIZE ((size_t)64 << 10)

struct arena_block {
	struct arena_block *older;
	size_t size;
	char bytes[];
};

static size_t usual_size(const struct arena *arena)
{
	return arena->block_size ?: DEFAULT_BLOCK_SIZE;
}

void arena_deinit(struct arena *arena)
{
	arena_reset(arena);
	free(arena->blocks);
	*arena = (struct arena){.limit = arena->limit, .block_size = arena->block_size};
}

void arena_reset(struct arena *arena)
{
	struct arena_block *kept = NULL;

	for (struct arena_block *block = arena->blocks, *older; block; block = older) {
		older = block->older;
		/* The oldest is the one whose pages are surely in use already. */
		if (block->size == usual_size(arena)) {
			free(kept);
			kept = block;
		} else {
			free(block);
		}
	}
	*arena = (struct arena){
		.blocks = kept, .limit = arena->limit, .block_size = arena->block_size};
	if (kept) {
		kept->older = NULL;
		arena->next = kept->bytes;
		arena->left = arena->size = usual_size(arena);
	}
}

bool arena_holds(const struct arena *arena, const void *address)
{
	for (const struct arena_block *block = arena->blocks; block; block = block->older)
		if ((uintptr_t)address - (uintptr_t)block->bytes < block->size)
			return true;
	return false;
}

void *arena_alloc_block(struct arena *arena, size_t size)
{
	/* A large allocation gets a block of its own, so that the current one is not wasted. */
	size_t block_size = size > usual_size(arena) / 4 ? size : usual_size(arena);

	if (size > SIZE_MAX / 4 || (arena->limit && arena->size + block_size > arena->limit))
		return NULL;

	struct arena_block *block = malloc(sizeof(*block) + block_size);

	if (!block)
		return NULL;
	*block = (struct arena_block){.older = arena->blocks, .size = block_size};
	arena->blocks = block;
	arena->size += block_size;
	if (block_size == size)
		return block->bytes;
	arena->next = block->bytes;
	arena->left = block_size;
	return arena_alloc(arena, size);
}

void *arena_calloc(struct arena *arena, size_t count, size_t item_size)
{
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size))
		return NULL;

	void *items = arena_alloc(arena, size);

	return items ? memset(items, 0, size) : NULL;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = arena_alloc(arena, size + 1);

	if (!copy)
		return NULL;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}
