/* Finds functions by their symbols, or in libraries without any by what they use. */
#include <string.h>

#include "binary/function.h"

/* These bound the work on a file that was made to match everywhere. */
#define CANDIDATE_LIMIT 512
#define POINTER_LIMIT 16
#define USE_LIMIT 16384

int functions_by_symbol(struct elf_file *file, const char *const *prefixes, bool clones,
			struct address_list *list)
{
	_cleanup_array_ struct symbol_list symbols = {0};
	int error = 0;

	for (; !error && *prefixes; prefixes++)
		error = elf_file_symbols(file, *prefixes, &symbols);
	array_for_each(symbol, &symbols)
		if (!error && symbol->is_function && !!strchr(symbol->name, '.') == clones)
			error = address_list_add(list, symbol->address);
	return error;
}

/* What an instruction is to do: name an address, or store an immediate. */
struct use {
	uint64_t value;
	bool is_stored;
};

/* The next offset in .text whose bytes look like the use, or its size. */
static size_t scan(const struct elf_section *text, struct use use, size_t from)
{
	uint32_t immediate = use.value;

	if (!use.is_stored)
		return instruction_scan_for(text->bytes, text->size, text->address, use.value,
					    from);

	const uint8_t *found =
		memmem(text->bytes + from, text->size - from, &immediate, sizeof(immediate));

	return found ? (size_t)(found - text->bytes) : text->size;
}

/* Appends the functions around the bytes that look like the use. */
static int find_candidates(struct elf_file *file, struct use use, size_t limit,
			   struct address_list *list, size_t *unbounded)
{
	struct elf_section text;
	struct function bounds;
	int error = elf_file_contents(file, ".text", &text);

	for (size_t at = 0, tried = 0; !error && (at = scan(&text, use, at)) < text.size; at++) {
		if (++tried > limit || list->count > limit)
			return -E2BIG;
		if (function_bounds(file, text.address + at, &bounds) == 0)
			error = address_list_add(list, bounds.start);
		else
			++*unbounded;
	}
	return error;
}

static bool is_use(const struct instruction *instruction, struct use use)
{
	if (use.is_stored)
		return instruction->kind == INSTRUCTION_STORE_IMMEDIATE &&
		       instruction->immediate == (int64_t)use.value;
	return instruction->data == use.value || instruction->target == use.value;
}

/* Bytes that look right are only a hint: each function around them is decoded to be sure. */
static int find_users(struct elf_file *file, struct use use, struct address_list *list)
{
	_cleanup_array_ struct address_list candidates = {0};
	int error = find_candidates(file, use, CANDIDATE_LIMIT, &candidates, &(size_t){0});

	array_for_each(start, &candidates) {
		_cleanup_(function_deinit) struct function function = {0};

		if (error || function_decode(file, *start, &function) == -ENOMEM)
			return error ?: -ENOMEM;
		array_for_each(instruction, &function.instructions)
			if (!error && is_use(instruction, use))
				error = address_list_add(list, *start);
	}
	return error;
}

int functions_naming(struct elf_file *file, uint64_t address, struct address_list *list)
{
	return find_users(file, (struct use){address}, list);
}

int functions_storing(struct elf_file *file, uint32_t immediate, struct address_list *list)
{
	return find_users(file, (struct use){immediate, .is_stored = true}, list);
}

int functions_near_uses(struct elf_file *file, uint64_t address, struct address_list *list,
			size_t *unbounded)
{
	return find_candidates(file, (struct use){address}, USE_LIMIT, list, unbounded);
}

static int add_users(struct elf_file *file, uint64_t string, struct address_list *list)
{
	_cleanup_array_ struct address_list places = {0};
	int error =
		address_list_add(&places, string) ?: elf_file_pointers_to(file, string, &places);

	if (places.count > POINTER_LIMIT)
		return -E2BIG;
	array_for_each(place, &places)
		error = error ?: functions_naming(file, *place, list);
	return error;
}

int functions_using_string(struct elf_file *file, const char *suffix, bool whole,
			   struct address_list *list)
{
	_cleanup_array_ struct address_list strings = {0};
	int error = elf_file_find_string(file, suffix, !whole, &strings);

	array_for_each(string, &strings)
		error = error ?: add_users(file, *string, list);
	return error;
}
