#include "memory/resident/breakdown.h"

#include "host/loader.h"
#include "host/memory_cache.h"
#include "hotspot/flags.h"
#include "hotspot/memory/gc_tables.h"
#include "hotspot/memory/perf_data.h"
#include "hotspot/memory/regions.h"
#include "hotspot/memory/system_libraries.h"
#include "memory/resident/chunk_walk.h"
#include "memory/resident/stacks.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/unknown.h"

#define STATICS_LIMIT (16 << 20)
#define LIBRARY_LIMIT 4096
/* A collector's tables rarely move, and seeking them is much of a reading's cost. */
#define READINGS_PER_TABLE_SEARCH 16

struct breakdown {
	const struct breakdown_request *request;
	struct landmarks *landmarks;
	const struct vm *vm;
	struct memory_cache cache;
	struct ledger ledger;
	struct range_list ranges; /* of the row that is being claimed */
	struct heap_list heaps;
	struct block_sizes sizes;
	struct region_search search;
	uint64_t *statics;
	struct resident_memory *memory;
	int64_t walk_ns;
};

static void breakdown_deinit(struct breakdown *breakdown)
{
	memory_cache_deinit(&breakdown->cache);
	ledger_deinit(&breakdown->ledger);
	array_deinit(&breakdown->ranges);
	array_deinit(&breakdown->heaps);
	block_sizes_deinit(&breakdown->sizes);
	free(breakdown->statics);
}

void breakdown_note(struct resident_memory *memory, const char *text)
{
	size_t length = strlen(memory->unsplit);

	snprintf(memory->unsplit + length, sizeof(memory->unsplit) - length, "%s%s",
		 length ? "; " : "", text);
}

void breakdown_add_up(struct resident_memory *memory)
{
	memory->total = 0;
	for (int row = 0; row < ROW_COUNT; row++)
		memory->total += MAX(memory->rows[row], 0);
}

/* Gives the ranges to the row, unless there was an error in finding them. */
static int claim(struct breakdown *breakdown, enum resident_row row, int error)
{
	int64_t *bytes = &breakdown->memory->rows[row];
	int64_t claimed = error ?: ledger_claim(&breakdown->ledger, &breakdown->ranges);

	breakdown->ranges.count = 0;
	if (claimed >= 0)
		*bytes = MAX(*bytes, 0) + claimed;
	return MIN(claimed, 0);
}

/* Likewise, for a row that every JVM has. */
static int claim_or_note(struct breakdown *breakdown, enum resident_row row, int error,
			 const char *note)
{
	if (error != -ENOENT && (error || breakdown->ranges.count))
		return claim(breakdown, row, error);
	breakdown->ranges.count = 0;
	breakdown_note(breakdown->memory, note);
	return 0;
}

/* ZGC may map its heap three times. A page counts once, however many of those have it. */
static int count_distinct_pages(struct breakdown *breakdown)
{
	const struct residency *residency = breakdown->request->residency;
	struct resident_memory *memory = breakdown->memory;
	_cleanup_array_ struct range_list in_file = {0};
	uint64_t distinct = 0, covered = 0;

	array_for_each(view, breakdown->request->maps) {
		if (!mapping_is_zgc_heap(view))
			continue;
		residency_for_each_run(run, residency, view->start, view->end)
			if (range_list_add(&in_file,
					   MAX(run->start, view->start) - view->start +
						   view->offset,
					   MIN(run->end, view->end) - view->start + view->offset))
				return -ENOMEM;
	}
	ranges_sort(&in_file);
	array_for_each(range, &in_file) {
		distinct += MAX(range->end, covered) - MAX(range->start, covered);
		covered = MAX(range->end, covered);
	}
	distinct = MIN(distinct, (uint64_t)memory->rows[ROW_JAVA_HEAP]);
	memory->multi_mapped = take_value(memory->rows[ROW_JAVA_HEAP], distinct) - distinct;
	return 0;
}

static int claim_zgc_heap(struct breakdown *breakdown)
{
	const struct loaded_libjvm *libjvm = breakdown->request->libjvm;
	uint64_t *most = &breakdown->landmarks->zgc_heap_max, flag = 0;

	if (!*most && flag_find(&libjvm->facts, breakdown->vm->memory, libjvm->load_bias,
				"MaxHeapSize", &flag) == 0)
		*most = vm_word(breakdown->vm, flag) % RESIDENT_NUMBER_LIMIT;
	breakdown->memory->heap_max = *most ? (int64_t)*most : UNKNOWN;

	int error = claim(breakdown, ROW_JAVA_HEAP, 0) ?: count_distinct_pages(breakdown);

	return error
		       ?: claim(breakdown, ROW_GC_TABLES,
				regions_add_fixed_mark_stacks(breakdown->request->maps,
							      &breakdown->ranges));
}

static int claim_heap(struct breakdown *breakdown)
{
	const struct range heap = regions_heap(breakdown->vm);

	array_for_each(mapping, breakdown->request->maps)
		if (mapping_is_zgc_heap(mapping) &&
		    range_list_add(&breakdown->ranges, mapping->start, mapping->end) != 0)
			return -ENOMEM;
	if (breakdown->ranges.count)
		return claim_zgc_heap(breakdown);
	breakdown->memory->heap_start = heap.start;
	if (heap.start < heap.end)
		breakdown->memory->heap_max = (heap.end - heap.start) % RESIDENT_NUMBER_LIMIT;
	return claim_or_note(breakdown, ROW_JAVA_HEAP,
			     range_list_add(&breakdown->ranges, heap.start, heap.end),
			     "the Java heap was not found");
}

static int claim_stacks(struct breakdown *breakdown)
{
	_cleanup_array_ struct address_list pthreads = {0};
	struct range_list *ranges = &breakdown->ranges;
	int error = regions_add_pthreads(breakdown->vm, &pthreads) ?: -ENOENT;

	array_for_each(pthread, &pthreads)
		if (error == -ENOENT)
			error = stacks_add_all(breakdown->vm->memory, *pthread, ranges);
	if (error == -ENOENT) {
		breakdown_note(breakdown->memory, "only the Java threads' stacks were found");
		error = regions_add_stacks(breakdown->vm, STACK_LIMIT, ranges);
	}
	array_for_each(mapping, breakdown->request->maps)
		if (!error && text_equals(mapping->path, "[stack]"))
			error = range_list_add(ranges, mapping->start, mapping->end);
	return claim(breakdown, ROW_THREAD_STACKS, error);
}

/* The loader maps the part of a library's .bss that is beyond its file as anonymous memory. */
static int add_statics(struct breakdown *breakdown, const struct mapping *last)
{
	const struct maps *maps = breakdown->request->maps;
	const struct mapping *next = maps_find(maps, last->end);
	uint64_t end = 0;
	struct image image;

	if (!last->writable || !next || !mapping_is_anonymous(next))
		return 0;
	image_read(breakdown->vm->memory, maps_file_start(maps, last)->start, &image);
	for (size_t i = 0; i < image.count; i++)
		if (image.headers[i].p_type == PT_LOAD)
			end = image.bias + image.headers[i].p_vaddr + image.headers[i].p_memsz;
	return range_list_add(
		&breakdown->ranges, last->end,
		MIN(roundup(end, memory_page_size(breakdown->vm->memory)), next->end));
}

/* A library is a run of mappings of one file, with code among them. */
static int claim_libraries(struct breakdown *breakdown)
{
	const struct maps *maps = breakdown->request->maps;
	int error = 0, libraries = 0;

	for (size_t first = 0, end = 0; !error && first < maps->count; first = end) {
		const struct mapping *start = &maps->items[first];
		bool has_code = false;

		do
			has_code |= maps->items[end++].executable;
		while (end < maps->count && start->inode &&
		       mapping_same_file(start, &maps->items[end]));
		if (text_after(start->path, "[v"))
			error = range_list_add(&breakdown->ranges, start->start, start->end);
		else if (has_code && !mapping_is_anonymous(start) && libraries++ < LIBRARY_LIMIT)
			error = range_list_add(&breakdown->ranges, start->start,
					       maps->items[end - 1].end)
					?: add_statics(breakdown, &maps->items[end - 1]);
	}
	return claim(breakdown, ROW_LIBRARIES, error);
}

/* By the library that HotSpot's own calls of malloc go to. One that is merely loaded is not it. */
static const char *other_allocator(const struct breakdown *breakdown)
{
	const struct loaded_libjvm *libjvm = breakdown->request->libjvm;
	const struct mapping *library =
		maps_find(breakdown->request->maps,
			  vm_word(breakdown->vm, libjvm->load_bias + libjvm->layout.malloc_slot));

	return library ? system_library_allocator(library->path) : NULL;
}

static int claim_arenas(struct breakdown *breakdown)
{
	const struct memory *source = breakdown->vm->memory;
	struct malloc_statics *statics = &breakdown->landmarks->malloc;
	struct resident_memory *memory = breakdown->memory;
	const char *other = other_allocator(breakdown);
	int error = other || statics->main_arena
			    ? 0
			    : arenas_find(source, breakdown->request->maps, statics);
	char note[128];

	if (other || error == -ENOENT) {
		snprintf(memory->allocator, sizeof(memory->allocator), "%s", other ?: "");
		snprintf(note, sizeof(note), "%s%s heap is part of other, used and freed alike",
			 other ?: "glibc's arenas were not found, so malloc", "'s");
		breakdown_note(memory, note);
		return 0;
	}
	strcpy(memory->allocator, "glibc");
	if (!statics->main_start)
		breakdown_note(memory, "malloc's main arena was not found");
	error = error
			?: arenas_add_heaps(source, breakdown->request->maps, statics,
					    &breakdown->heaps);
	memory->arena_bytes = memory->rows[ROW_MALLOC_FREE] = memory->rows[ROW_MALLOC_USED] = 0;
	array_for_each(heap, &breakdown->heaps) {
		uint64_t end = MIN(arenas_heap_end(source, statics, heap), heap->end);

		memory->arena_bytes += MAX(end, heap->start) - heap->start;
		error = error ?: range_list_add(&breakdown->ranges, heap->start, heap->end);
	}
	return claim(breakdown, ROW_MALLOC_UNWALKED, error);
}

/* HotSpot's objects are in malloc's heaps; under another allocator, in memory without an owner. */
static bool may_hold_object(const struct region_search *search, uint64_t address)
{
	const struct breakdown *breakdown = container_of(search, struct breakdown, search);

	return address >> 16 && address % sizeof(uint64_t) == 0 && !(address >> 56) &&
	       (breakdown->heaps.count ? ranges_find(&breakdown->heaps, address) != NULL
				       : ledger_is_unowned(&breakdown->ledger,
							   (struct range){address, address + 1}));
}

static bool is_unowned(const struct region_search *search, struct range range)
{
	const struct breakdown *breakdown = container_of(search, struct breakdown, search);

	return ledger_is_unowned(&breakdown->ledger, range) &&
	       !(residency_bytes(breakdown->request->residency, range.start, range.start + 1) &&
		 arenas_mapped_chunk_at(search->vm->memory, range.start));
}

static int prepare_search(struct breakdown *breakdown)
{
	const struct loaded_libjvm *libjvm = breakdown->request->libjvm;
	uint64_t start = roundup(libjvm->layout.statics_start, sizeof(uint64_t));
	size_t size = MIN(libjvm->layout.statics_end - start, STATICS_LIMIT);
	const struct memory *memory = breakdown->request->memory;

	if (breakdown->statics)
		return 0;
	breakdown->statics = calloc(1, size + 1);
	if (!breakdown->statics)
		return -ENOMEM;
	start += libjvm->load_bias;
	residency_for_each_run(run, breakdown->request->residency, start, start + size) {
		uint64_t from = MAX(run->start, start);

		memory->read(memory, from, (char *)breakdown->statics + (from - start),
			     MIN(run->end, start + size) - from);
	}
	breakdown->search =
		(struct region_search){breakdown->vm,		breakdown->statics,
				       size / sizeof(uint64_t), breakdown->heaps.count > 0,
				       may_hold_object,		is_unowned};
	return 0;
}

static int claim_metaspace(struct breakdown *breakdown)
{
	struct landmarks *landmarks = breakdown->landmarks;
	struct metaspace_lists *lists = &landmarks->metaspace;
	/* A JVM may have only one list. But a list that grows as it is read does not add up. */
	int tries =
		lists->count == 0 || landmarks->readings % READINGS_PER_TABLE_SEARCH == 1 ? 2 : 0;
	int error = 0;

	for (; !error && tries && lists->count < 2; tries--) {
		error = prepare_search(breakdown);
		if (!error)
			metaspace_find(&breakdown->search, lists);
		if (lists->count < 2)
			memory_cache_clear(&breakdown->cache);
	}
	return claim_or_note(
		breakdown, ROW_METASPACE,
		error ?: metaspace_add_ranges(breakdown->vm, lists, &breakdown->ranges),
		"metaspace was not found");
}

static int claim_gc_tables(struct breakdown *breakdown)
{
	struct landmarks *landmarks = breakdown->landmarks;
	struct range_list *ranges = &breakdown->ranges;
	int error = 0;

	if (landmarks->gc_table_count && landmarks->readings % READINGS_PER_TABLE_SEARCH) {
		for (size_t i = 0; !error && i < landmarks->gc_table_count; i++)
			error = array_push(ranges, landmarks->gc_tables[i]);
		return claim(breakdown, ROW_GC_TABLES, error);
	}
	error = prepare_search(breakdown)
			?: gc_tables_find(&breakdown->search, MAX(breakdown->memory->heap_max, 0),
					  ranges);
	landmarks->gc_table_count = ranges->count <= KNOWN_TABLE_LIMIT ? ranges->count : 0;
	for (size_t i = 0; i < landmarks->gc_table_count; i++)
		landmarks->gc_tables[i] = ranges->items[i];
	return claim(breakdown, ROW_GC_TABLES, error);
}

static int claim_mapped_chunks(struct breakdown *breakdown)
{
	if (!breakdown->heaps.count)
		return 0;

	int error = arenas_add_mapped_chunks(
		breakdown->request->memory, &breakdown->landmarks->malloc, &breakdown->ledger,
		&breakdown->landmarks->hidden_chunks, &breakdown->ranges);

	array_for_each(chunk, &breakdown->ranges)
		error = error ?: block_sizes_add(&breakdown->sizes, chunk->end - chunk->start);
	return claim(breakdown, ROW_MALLOC_USED, error);
}

static int walk_arenas(struct breakdown *breakdown)
{
	const struct breakdown_request *request = breakdown->request;
	const struct walk_request walk = {request->memory,    breakdown->vm->memory,
					  request->residency, &breakdown->landmarks->malloc,
					  &breakdown->heaps,  request->walk_limit_ns,
					  &breakdown->sizes};
	struct resident_memory *memory = breakdown->memory;
	int64_t *rows = memory->rows, start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct walk_totals totals;

	if (!request->walk_limit_ns || !breakdown->heaps.count)
		return 0;

	int error = chunks_walk(&walk, &totals);

	if (error)
		return error;

	/* A damaged arena may name memory that is another row's. */
	int64_t all = rows[ROW_MALLOC_UNWALKED];

	rows[ROW_MALLOC_FREE] = MIN(totals.free, all);
	rows[ROW_MALLOC_UNWALKED] = MIN(totals.unwalked, all - rows[ROW_MALLOC_FREE]);
	rows[ROW_MALLOC_USED] += all - rows[ROW_MALLOC_FREE] - rows[ROW_MALLOC_UNWALKED];
	breakdown->walk_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	if (totals.is_cut_short) {
		breakdown_note(memory,
			       "there was no time to split all malloc memory into used and freed");
		return 0;
	}
	memory->trimmable = MIN(totals.trimmable, rows[ROW_MALLOC_FREE]);
	memory->arena_free = totals.all_free;
	block_sizes_rank(&breakdown->sizes, memory->sizes);
	return 0;
}

/* Anonymous memory that is still unclaimed is malloc's singly mapped chunks, and the row `other`.
 */
static int list_native(const struct breakdown *breakdown)
{
	struct range_list *native = breakdown->request->native;
	int error = 0;

	if (!native)
		return 0;
	array_for_each(heap, &breakdown->heaps)
		error = error ?: range_list_add(native, heap->start, heap->end);
	array_for_each(piece, &breakdown->ledger.pieces)
		if (piece->is_anonymous)
			error = error ?: range_list_add(native, piece->start, piece->end);
	ranges_sort(native);
	return error;
}

/* The first claim wins. Archived objects lie in the heap, and the searches need the rest claimed.
 */
static int claim_all(struct breakdown *breakdown)
{
	const struct vm *vm = breakdown->vm;
	struct range_list *ranges = &breakdown->ranges;
	int error = claim_heap(breakdown);

	error = error
			?: claim_or_note(breakdown, ROW_CODE_CACHE, regions_add_code(vm, ranges),
					 "the code cache was not found");
	error = error
			?: claim(breakdown, ROW_CDS,
				 regions_add_shared_classes(vm, breakdown->request->maps, ranges));
	error = error ?: claim_stacks(breakdown) ?: claim_libraries(breakdown);
	error = error ?: claim_arenas(breakdown) ?: claim_metaspace(breakdown);
	return error ?: claim_gc_tables(breakdown) ?: list_native(breakdown) ?: claim_mapped_chunks(breakdown);
}

static int read_rows(struct breakdown *breakdown)
{
	const struct breakdown_request *request = breakdown->request;
	struct resident_memory *memory = breakdown->memory;
	int error = ledger_init(&breakdown->ledger, request->maps, request->residency)
			    ?: claim_all(breakdown);

	if (error)
		return error;

	struct direct_totals direct =
		direct_buffers_read(&breakdown->landmarks->direct_buffers, breakdown->vm,
				    request->maps, request->residency);

	memory->direct_bytes = direct.bytes;
	memory->direct_count = direct.count;
	memory->classes = perf_data_classes(breakdown->vm);
	memory->rows[ROW_MAPPED_FILES] = ledger_unclaimed_bytes(&breakdown->ledger, false);
	memory->rows[ROW_OTHER] = ledger_unclaimed_bytes(&breakdown->ledger, true);
	return walk_arenas(breakdown);
}

int breakdown_read(const struct breakdown_request *request, struct landmarks *landmarks,
		   struct resident_memory *ret, int64_t *ret_walk_ns)
{
	_cleanup_(breakdown_deinit) struct breakdown breakdown = {request, landmarks,
								  &landmarks->vm, .memory = ret};
	const struct memory *cached = &breakdown.cache.memory;
	int error = memory_cache_init(&breakdown.cache, request->memory);

	if (!error && !landmarks->readings)
		error = vm_init(&landmarks->vm, &request->libjvm->layout, cached,
				request->libjvm->load_bias);
	landmarks->vm.memory = cached;
	resident_memory_init(ret);
	error = error ?: regions_are_ready(&landmarks->vm) ? read_rows(&breakdown) : -EAGAIN;
	landmarks->vm.memory = NULL;
	if (error)
		return error;
	landmarks->readings++;
	breakdown_add_up(ret);
	*ret_walk_ns = breakdown.walk_ns;
	return 0;
}
