#include "hotspot/core_libjvm.h"

#include <elf.h>

#include "util/root.h"

/* What is compared at a time. A core that has a file's first page has this much of it. */
#define PIECE SMALLEST_PAGE
#define OPEN_LIMIT 64
/* So many equal pointers identify a build, if the core lacks the first page. */
#define CONVINCING_POINTERS 1024

const struct mapping *core_libjvm_find(const struct core *core, int root_fd)
{
	const struct mapping *named = NULL;
	int opens = 0;

	array_for_each(mapping, &core->maps)
		if (libjvm_is_named(mapping->path) &&
		    (!named || mapping->end - mapping->start > named->end - named->start))
			named = mapping;
	/* A small libjvm.so may be a shim that has loaded the real one under another name. */
	if (named && libjvm_is_large_enough(named->end - named->start))
		return maps_file_start(&core->maps, named);
	array_for_each(mapping, &core->maps) {
		if (!mapping->executable ||
		    !libjvm_is_large_enough(mapping->end - mapping->start) || ++opens > OPEN_LIMIT)
			continue;

		_cleanup_close_ int fd = root_open_regular(root_fd, mapping->path);

		if (fd >= 0 && libjvm_is_hotspot(fd))
			return maps_file_start(&core->maps, mapping);
	}
	return named ? maps_file_start(&core->maps, named) : NULL;
}

/* Stripping changes nothing else in the first page, and a copy with symbols is welcome. */
static void forget_sections(Elf64_Ehdr *header)
{
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
}

static int compare_first_page(const struct core *core, const struct mapping *mapping, int fd)
{
	union {
		Elf64_Ehdr header;
		char bytes[PIECE];
	} dumped, stored;

	if (mapping->offset || memory_read(&core->memory, mapping->start, &dumped, PIECE) != 0)
		return -ENODATA;
	if (pread(fd, &stored, PIECE, 0) != PIECE)
		return -ESTALE;
	forget_sections(&dumped.header);
	forget_sections(&stored.header);
	return memcmp(dumped.bytes, stored.bytes, PIECE) == 0 ? 0 : -ESTALE;
}

/* Cores of JDK 11 and later hold them. Code is not compared, as probes and debuggers change it. */
static bool constants_differ(const struct core *core, struct elf_file *file, uint64_t load_bias)
{
	struct elf_section section;
	char dumped[PIECE];

	if (elf_file_contents(file, ".rodata", &section) != 0)
		return false;
	for (uint64_t at = 0; at < section.size; at += PIECE) {
		size_t size = MIN(PIECE, section.size - at);

		if (memory_read(&core->memory, load_bias + section.address + at, dumped, size) ==
			    0 &&
		    memcmp(dumped, section.bytes + at, size) != 0)
			return true;
	}
	return false;
}

/* Every core holds the relocated tables, whose pointers move with any change to the code. */
static int compare_pointers(const struct core *core, struct elf_file *file, uint64_t load_bias)
{
	uint64_t dumped[PIECE / sizeof(uint64_t)], extent = elf_file_extent(file), equal = 0;
	struct elf_section section = {0};

	elf_file_section(file, ".data.rel.ro", &section);
	for (uint64_t at = 0; section.bytes && at + PIECE <= section.size; at += PIECE) {
		uint64_t address = section.address + at;

		if (memory_read(&core->memory, load_bias + address, dumped, PIECE) != 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(dumped); i++) {
			uint64_t stored = elf_file_pointer(file, address + i * sizeof(*dumped));

			/* One that leads out of the library may have been hooked by an agent. */
			if (!stored || dumped[i] - load_bias >= extent)
				continue;
			if (dumped[i] - load_bias != stored)
				return -ESTALE;
			equal++;
		}
	}
	return equal >= CONVINCING_POINTERS ? 0 : -ENODATA;
}

static int compare(const struct core *core, const struct mapping *mapping, struct elf_file *file,
		   uint64_t *ret_load_bias)
{
	int page = compare_first_page(core, mapping, elf_file_fd(file));
	uint64_t address;

	if (page == -ESTALE || elf_file_address_of(file, mapping->offset, &address) != 0)
		return -ESTALE;
	*ret_load_bias = mapping->start - address;
	if (constants_differ(core, file, *ret_load_bias))
		return -ESTALE;

	int pointers = compare_pointers(core, file, *ret_load_bias);

	return pointers == -ENODATA ? page : pointers;
}

int core_libjvm_analyse(const struct core *core, const struct mapping *mapping, int root_fd,
			struct reason *reason, struct libjvm_analysis *analysis,
			uint64_t *ret_load_bias)
{
	_cleanup_(elf_file_freep) struct elf_file *file = NULL;
	_cleanup_close_ int fd = root_open_regular(root_fd, mapping->path);
	const struct analysis_request request = {fd, mapping->path, ANALYSIS_NMT | ANALYSIS_FIELDS};

	if (fd < 0)
		return reason_set(reason, fd, "it cannot be opened: %s",
				  fd == -EMEDIUMTYPE ? "it is not a regular file" : strerror(-fd));

	int error = libjvm_analyse(analysis, &request, root_fd, reason)
			    ?: elf_file_open(fd, reason, &file);

	if (error)
		return error;
	error = compare(core, mapping, file, ret_load_bias);
	if (error == -ESTALE)
		return reason_set(
			reason, error,
			"it does not match the core: the JVM ran another build than this %s",
			analysis->facts.short_version);
	if (error)
		return reason_set(
			reason, error,
			"the core holds too little of it to show that it is the same build");
	return 0;
}
