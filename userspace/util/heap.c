#include "util/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "util/cleanup.h"

#define HUGE_PAGE_SIZE (2 << 20)
/* The most that glibc accepts. */
#define MMAP_THRESHOLD (32 << 20)

void heap_expect(size_t size)
{
	/* A helper would otherwise allocate from an arena of its own. */
	mallopt(M_ARENA_MAX, 1);
	/* Large blocks are to come from the heap, and the heap is to keep what is freed. */
	if (size < HUGE_PAGE_SIZE || !mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD) ||
	    !mallopt(M_TRIM_THRESHOLD, 2 * size))
		return;

	_cleanup_free_ char *block = malloc(size);
	size_t skip = -(uintptr_t)block % HUGE_PAGE_SIZE;

	if (block)
		madvise(block + skip, size - skip, MADV_HUGEPAGE);
}
