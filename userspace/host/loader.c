#include "host/loader.h"

#include <limits.h>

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

const Elf64_Phdr *image_header(const struct image *image, uint32_t type)
{
	for (size_t i = 0; i < image->count; i++)
		if (image->headers[i].p_type == type)
			return &image->headers[i];
	return NULL;
}

void image_read(const struct memory *memory, uint64_t start, struct image *image)
{
	Elf64_Ehdr file;

	image->count = 0;
	if (memory_read(memory, start, &file, sizeof(file)) == 0 &&
	    memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 && file.e_phnum <= IMAGE_HEADER_LIMIT &&
	    memory_read(memory, start + file.e_phoff, image->headers,
			file.e_phnum * sizeof(*image->headers)) == 0)
		image->count = file.e_phnum;

	const Elf64_Phdr *first = image_header(image, PT_LOAD);

	image->bias = start - (first ? first->p_vaddr - first->p_offset : 0);
}

/* The address of the unwind table of the library that begins with this mapping, or 0. */
static uint64_t find_unwind_table(const struct memory *memory, const struct mapping *first)
{
	struct image image;

	image_read(memory, first->start, &image);

	const Elf64_Phdr *table = first->offset ? NULL : image_header(&image, PT_GNU_EH_FRAME);

	return table ? image.bias + table->p_vaddr : 0;
}

bool loader_refutes_function(const struct memory *memory, const struct maps *maps,
			     const struct mapping *code, uint64_t address)
{
	uint64_t table = find_unwind_table(memory, maps_file_start(maps, code));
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
