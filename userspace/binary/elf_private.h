/* The state behind elf_file.h, shared by the files that implement it. */
#pragma once

#include <libelf.h>

#include "binary/elf_file.h"

struct symbol_table {
	bool loaded;
	const Elf64_Sym *symbols;
	size_t count;
	const char *names;
	size_t names_size;
	uint16_t *keys; /* a hash of the start of each name, to search by prefix quickly */
};

struct elf_file {
	int fd;
	Elf *elf;
	const Elf64_Phdr *segments;
	size_t segment_count;
	struct elf_section rodata;
	struct symbol_table local, dynamic;
	struct elf_file *debug;
	bool relocations_loaded;
	struct relocation_table {
		Elf64_Rela *items; /* the sorted run first, and then the rest */
		size_t count, sorted_count;
	} relocations[2];
};

/* A section's bytes, or NULL if they are too many, compressed or not all there. */
Elf_Data *elf_section_data(Elf_Scn *section);

const struct symbol_table *elf_file_dynamic_symbols(struct elf_file *file);
const char *symbol_table_name(const struct symbol_table *table, size_t index);
