/*
 * The functions through which HotSpot allocates. Which of them inline the others is the
 * compiler's choice, so those that call libc themselves are probed: each allocation passes one.
 */
#include "hotspot/locate.h"
#include "hotspot/memory/sites.h"

/* In a JNINativeMethod, after the name and the signature. */
#define NATIVE_FUNCTION_OFFSET (2 * sizeof(uint64_t))
#define NATIVE_DEPTH 2
#define REACH_LIMIT 128
/* NMT's record_malloc has a handful of callers, and any other common callee far more. */
#define FAMILY_LIMIT 12

static const char *const allocator_symbols[] = {
	"_ZN2os6mallocE", "_ZN2os7reallocE",	       "_ZN2os4freeE",
	"_ZN2os6strdupE", "_ZN2os16strdup_check_oomE", NULL};

/* The one function nearest to a native method of Unsafe that calls `import`, or 0. */
static uint64_t find_under_native(struct elf_file *file, const char *method, const char *import)
{
	_cleanup_array_ struct address_list entries = {0}, seen = {0};
	uint64_t found = 0;
	size_t next = 0;

	elf_file_pointers_to_string(file, method, &entries);
	array_for_each(entry, &entries)
		address_list_add(&seen, elf_file_pointer(file, *entry + NATIVE_FUNCTION_OFFSET));
	for (int depth = 0; !found && depth <= NATIVE_DEPTH; depth++) {
		for (size_t end = MIN(seen.count, REACH_LIMIT); next < end; next++) {
			uint64_t function = seen.items[next];

			if (depth && function_calls_import(file, function, import) &&
			    take_value(found, function))
				return 0;
			if (depth < NATIVE_DEPTH)
				function_callees(file, function, &seen);
		}
	}
	return found;
}

static bool is_family(struct elf_file *file, const struct address_list *callers, uint64_t realloc)
{
	if (callers->count > FAMILY_LIMIT || !address_list_has(callers, realloc))
		return false;
	array_for_each(caller, callers)
		if (!function_calls_import(file, *caller, "malloc") &&
		    !function_calls_import(file, *caller, "realloc"))
			return false;
	return true;
}

/* Unsafe leads to one of each kind, and the rest share their call of record_malloc. */
static int add_by_search(struct libjvm *libjvm, struct address_list *functions)
{
	_cleanup_array_ struct address_list callees = {0}, shared = {0};
	struct elf_file *file = libjvm->elf;
	bool is_bare = !release_has(libjvm->facts.major, RELEASE_UNSAFE_WRAPPERS);
	uint64_t malloc =
		find_under_native(file, is_bare ? "allocateMemory" : "allocateMemory0", "malloc");
	uint64_t realloc = find_under_native(
		file, is_bare ? "reallocateMemory" : "reallocateMemory0", "realloc");
	uint64_t free = find_under_native(file, is_bare ? "freeMemory" : "freeMemory0", "free");

	if (!malloc || !realloc || !free)
		return -ENOENT;

	int error = function_callees(file, malloc, &callees)
			    ?: function_callees(file, realloc, &shared);

	array_for_each(callee, &callees) {
		_cleanup_array_ struct address_list callers = {0};

		if (error || !address_list_has(&shared, *callee) ||
		    functions_naming(file, *callee, &callers) != 0 ||
		    !is_family(file, &callers, realloc))
			continue;
		/* JDK 8's os::split_path has a copy of os::malloc, but not its arguments. */
		array_for_each(caller, &callers)
			if (!error && !function_calls_import(file, *caller, "strchr"))
				error = address_list_add(functions, *caller);
	}
	return error ?: functions->count ? address_list_add(functions, free) : -ENOENT;
}

static bool calls_any_allocator(struct elf_file *file, uint64_t function,
				const struct address_list *functions)
{
	_cleanup_array_ struct address_list callees = {0};

	function_callees(file, function, &callees);
	array_for_each(callee, &callees)
		if (address_list_has(functions, *callee) &&
		    function_calls_import(file, *callee, "malloc"))
			return true;
	return false;
}

static enum malloc_call classify(struct elf_file *file, uint64_t function,
				 const struct address_list *functions)
{
	if (function_calls_import(file, function, "realloc"))
		return calls_any_allocator(file, function, functions) ? CALL_OS_REALLOC_OF_BLOCK
								      : CALL_OS_REALLOC;
	if (function_calls_import(file, function, "malloc"))
		return function_calls_import(file, function, "strlen") ? CALL_OS_STRDUP
								       : CALL_OS_MALLOC;
	return function_calls_import(file, function, "free") ? CALL_FREE : CALL_NONE;
}

int malloc_sites_add_hotspot(struct malloc_sites *sites, struct libjvm *libjvm,
			     struct reason *reason)
{
	_cleanup_array_ struct address_list functions = {0};
	_cleanup_(locator_deinit) struct locator locator = {.libjvm = libjvm};
	struct elf_file *file = libjvm->elf;
	int error = functions_by_symbol(file, allocator_symbols, false, &functions);
	uint32_t found = 0;

	if (!error && !functions.count)
		error = add_by_search(libjvm, &functions);
	array_for_each(function, &functions) {
		enum malloc_call call = classify(file, *function, &functions);

		found |= 1 << call;
		if (!error && call != CALL_NONE)
			error = malloc_sites_add_function(sites, file, *function, call);
	}
	if (error || !(found & 1 << CALL_OS_MALLOC) || !(found & 1 << CALL_FREE) ||
	    !(found & (1 << CALL_OS_REALLOC | 1 << CALL_OS_REALLOC_OF_BLOCK)))
		return reason_set(reason, error ?: -ENOENT,
				  "os::malloc and its kin were not found");

	const struct address_list *allocates = locate_all(&locator, HOTSPOT_ALLOCATE);

	sites->missed += !allocates->count;
	array_for_each(allocate, allocates)
		sites->missed +=
			malloc_sites_add_function(sites, file, *allocate, CALL_JVMTI_ALLOCATE) != 0;
	return 0;
}
