#include "host/loader.h"

#include <elf.h>
#include <limits.h>

#define SEGMENT_LIMIT 32

/* The public start of glibc's link_map, which musl's handles share. */
struct link_head {
	uint64_t bias, name, dynamic, next, previous;
};

/* .eh_frame_hdr as linkers write it. Pairs of offsets from its start follow, sorted. */
struct unwind_head {
	uint8_t form[4];
	int32_t frames;
	uint32_t count;
};

static const uint8_t usual_unwind_form[] = {1, 0x1b, 0x03, 0x3b};

int loader_find_mapping(const struct memory *memory, const struct maps *maps, uint64_t handle,
			const struct mapping **ret)
{
	struct link_head link, previous = {.next = handle};
	int error = handle % 8 ? -EBADMSG : memory_read(memory, handle, &link, sizeof(link));

	if (!error && link.previous)
		error = memory_read(memory, link.previous, &previous, sizeof(previous));
	if (error == -ESRCH)
		return error;
	if (error || previous.next != handle || !link.dynamic)
		return -EBADMSG;

	const struct mapping *mapping = maps_find(maps, link.dynamic);

	if (!mapping)
		return -ENOENT;
	*ret = mapping;
	return 0;
}

int loader_read_name(const struct memory *memory, uint64_t handle, struct buffer *name)
{
	struct link_head link;

	return memory_read(memory, handle, &link, sizeof(link))
		       ?: memory_read_string(memory, link.name, PATH_MAX, name);
}

/* The address of the unwind table of the library that `mapping` is part of, or 0. */
static uint64_t find_unwind_table(const struct memory *memory, const struct maps *maps,
				  const struct mapping *mapping)
{
	Elf64_Phdr segments[SEGMENT_LIMIT];
	Elf64_Ehdr header;
	uint64_t lowest = UINT64_MAX, table = 0;

	while (mapping->offset && mapping > maps->items && mapping_same_file(mapping, mapping - 1))
		mapping--;
	if (mapping->offset || memory_read(memory, mapping->start, &header, sizeof(header)) != 0 ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > SEGMENT_LIMIT ||
	    memory_read(memory, mapping->start + header.e_phoff, segments,
			header.e_phnum * sizeof(*segments)) != 0)
		return 0;
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD)
			lowest = MIN(lowest, segments[i].p_vaddr - segments[i].p_offset);
		else if (segments[i].p_type == PT_GNU_EH_FRAME)
			table = segments[i].p_vaddr;
	}
	return table ? mapping->start - lowest + table : 0;
}

bool loader_refutes_function(const struct memory *memory, const struct maps *maps,
			     const struct mapping *code, uint64_t address)
{
	uint64_t table = find_unwind_table(memory, maps, code);
	struct unwind_head head;

	if (!table || memory_read(memory, table, &head, sizeof(head)) != 0 ||
	    memcmp(head.form, usual_unwind_form, sizeof(head.form)) != 0)
		return false;
	for (uint64_t low = 0, high = head.count; low < high;) {
		uint64_t middle = (low + high) / 2;
		int32_t pair[2];

		if (memory_read(memory, table + sizeof(head) + middle * sizeof(pair), pair,
				sizeof(pair)) != 0 ||
		    table + pair[0] == address)
			return false;
		if (table + pair[0] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return true;
}
