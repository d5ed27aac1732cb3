/* A breakdown of one JVM's resident memory: the rows of jvmsnoop.ResidentMemory, and what is
 * beside. */
#pragma once

#include <stdint.h>

/* R(id, field, name in metrics, label) */
#define RESIDENT_ROWS(R)                                                               \
	R(JAVA_HEAP, javaHeap, "java_heap", "Java heap")                               \
	R(GC_TABLES, gcTables, "gc_tables", "GC tables")                               \
	R(METASPACE, metaspace, "metaspace", "Metaspace")                              \
	R(CDS, cds, "cds", "Shared classes (CDS)")                                     \
	R(CODE_CACHE, codeCache, "code_cache", "Code cache")                           \
	R(THREAD_STACKS, threadStacks, "thread_stacks", "Thread stacks")               \
	R(MALLOC_USED, mallocUsed, "malloc_used", "malloc, in use")                    \
	R(MALLOC_FREE, mallocFree, "malloc_free", "malloc, freed but kept")            \
	R(MALLOC_UNWALKED, mallocUnwalked, "malloc_unwalked", "malloc, used or freed") \
	R(LIBRARIES, libraries, "libraries", "Libraries")                              \
	R(MAPPED_FILES, mappedFiles, "mapped_files", "Mapped files")                   \
	R(OTHER, other, "other", "Other")

/* N(member, field): the numbers that are no part of the sum. */
#define RESIDENT_NUMBERS(N)                \
	N(swapped, swapped)                \
	N(direct_bytes, directBuffers)     \
	N(trimmable, trimmable)            \
	N(limit, limit)                    \
	N(cgroup_usage, cgroupUsage)       \
	N(threads, threads)                \
	N(classes, classes)                \
	N(direct_count, directBufferCount) \
	N(cgroup_cache, cgroupCache)       \
	N(heap_max, heapMax)               \
	N(heap_unmapped, heapUnmapped)     \
	N(multi_mapped, multiMapped)       \
	N(huge_pages, hugePages)           \
	N(arena_bytes, arenaSize)          \
	N(arena_free, arenaFree)

enum resident_row {
#define DECLARE_ROW(id, ...) ROW_##id,
	RESIDENT_ROWS(DECLARE_ROW)
#undef DECLARE_ROW
	ROW_COUNT
};

/* A larger number in a recording is taken as unknown, so that no sum or percentage overflows. */
#define RESIDENT_NUMBER_LIMIT (1LL << 50)
#define COMMON_SIZES 5

/* The blocks in use that have one size, with malloc's header. */
struct block_size {
	int64_t size, count;
};

/* The fields say what each number means. What is not known is UNKNOWN, a row too, or empty. */
struct resident_memory {
	int64_t total, rows[ROW_COUNT];
#define DECLARE_NUMBER(member, field) int64_t member;
	RESIDENT_NUMBERS(DECLARE_NUMBER)
#undef DECLARE_NUMBER
	struct block_size sizes[COMMON_SIZES]; /* most bytes first; unused ones have no count */
	uint64_t heap_start;		       /* 0 if not known, as under ZGC; no event has it */
	char allocator[16];
	char unsplit[256];
};

struct resident_memory_event;

/* Everything is unknown. */
void resident_memory_init(struct resident_memory *memory);
/* The text of the field mallocSizes. */
struct block_sizes_text {
	char text[COMMON_SIZES * 42];
};

/* Sets all but the time and the JVM's identity. The event borrows from `memory` and `sizes`. */
void resident_memory_to_event(const struct resident_memory *memory, struct block_sizes_text *sizes,
			      struct resident_memory_event *ret);
void resident_memory_from_event(const struct resident_memory_event *event,
				struct resident_memory *ret);
