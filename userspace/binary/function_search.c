/* Finds functions by their symbols, or in libraries without any by what they use. */
#include <string.h>

#include "binary/function.h"

/* These bound the work on a file that was made to match everywhere. */
#define CANDIDATE_LIMIT 512
#define STRING_LIMIT 16
#define USE_LIMIT 16384

int functions_by_symbol(struct elf_file *file, const char *prefix, bool clones,
			struct address_list *list)
{
	_cleanup_array_ struct symbol_list symbols = {0};
	int error = elf_file_symbols(file, prefix, &symbols);

	array_for_each(symbol, &symbols)
		if (!error && symbol->is_function && !!strchr(symbol->name, '.') == clones)
			error = address_list_add(list, symbol->address);
	return error;
}

static int load_bytes(struct elf_file *file, const char *name, struct elf_section *ret)
{
	int error = elf_file_section(file, name, ret);

	return error ?: ret->bytes ? 0 : -ENOENT;
}

static bool names_address(const struct instruction *instruction, uint64_t address)
{
	return instruction->data == address || instruction->target == address;
}

static bool stores_immediate(const struct instruction *instruction, uint64_t immediate)
{
	return instruction->kind == INSTRUCTION_STORE_IMMEDIATE &&
	       instruction->immediate == (int64_t)immediate;
}

/* Bytes that look right are only a hint: the function around them is decoded to be sure. */
static int confirm(struct elf_file *file, uint64_t hint,
		   bool (*matches)(const struct instruction *, uint64_t), uint64_t wanted,
		   struct address_list *list)
{
	_cleanup_(function_deinit) struct function function = {0};

	if (function_bounds(file, hint, &function) != 0 || address_list_has(list, function.start))
		return 0;

	int error = function_decode(file, function.start, &function);

	array_for_each(instruction, &function.instructions)
		if (matches(instruction, wanted))
			return address_list_add(list, function.start);
	return error == -ENOMEM ? error : 0;
}

int functions_naming(struct elf_file *file, uint64_t address, struct address_list *list)
{
	struct elf_section text;
	int error = load_bytes(file, ".text", &text);

	for (size_t at = 0, tried = 0; !error; at++) {
		at = instruction_scan_for(text.bytes, text.size, text.address, address, at);
		if (at == text.size)
			break;
		if (++tried > CANDIDATE_LIMIT)
			return -E2BIG;
		error = confirm(file, text.address + at, names_address, address, list);
	}
	return error;
}

int functions_near_uses(struct elf_file *file, uint64_t address, struct address_list *list,
			size_t *unbounded)
{
	struct elf_section text;
	struct function bounds;
	int error = load_bytes(file, ".text", &text);

	for (size_t at = 0, tried = 0; !error; at++) {
		at = instruction_scan_for(text.bytes, text.size, text.address, address, at);
		if (at == text.size)
			break;
		if (++tried > USE_LIMIT || list->count > USE_LIMIT)
			return -E2BIG;
		if (function_bounds(file, text.address + at, &bounds) == 0)
			error = address_list_add(list, bounds.start);
		else
			++*unbounded;
	}
	return error;
}

int functions_storing(struct elf_file *file, uint32_t immediate, struct address_list *list)
{
	struct elf_section text;
	int error = load_bytes(file, ".text", &text);

	for (size_t at = 0, tried = 0; !error; at++) {
		const uint8_t *found =
			memmem(text.bytes + at, text.size - at, &immediate, sizeof(immediate));

		if (!found)
			break;
		if (++tried > CANDIDATE_LIMIT)
			return -E2BIG;
		at = found - text.bytes;
		error = confirm(file, text.address + at, stores_immediate, immediate, list);
	}
	return error;
}

static int add_users(struct elf_file *file, uint64_t string, struct address_list *list)
{
	_cleanup_array_ struct address_list places = {0};
	int error =
		address_list_add(&places, string) ?: elf_file_pointers_to(file, string, &places);

	if (places.count > STRING_LIMIT)
		return -E2BIG;
	array_for_each(place, &places)
		error = error ?: functions_naming(file, *place, list);
	return error;
}

int functions_using_string(struct elf_file *file, const char *suffix, bool whole,
			   struct address_list *list)
{
	struct elf_section rodata;
	int error = load_bytes(file, ".rodata", &rodata);
	size_t size = strlen(suffix) + 1;

	for (size_t at = 0, tried = 0; !error;) {
		const uint8_t *found = memmem(rodata.bytes + at, rodata.size - at, suffix, size);

		if (!found)
			break;
		if (++tried > STRING_LIMIT)
			return -E2BIG;
		at = found - rodata.bytes + size;
		/* The linker may keep a whole string as the tail of a longer one. */
		while (!whole && found > rodata.bytes && found[-1])
			found--;
		error = add_users(file, rodata.address + (found - rodata.bytes), list);
	}
	return error;
}
