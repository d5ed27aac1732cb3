/* The libraries that a process's dynamic loader has loaded, as its memory shows them. */
#pragma once

#include <elf.h>

#include "host/maps.h"
#include "host/memory.h"

#define IMAGE_HEADER_LIMIT 32

/* A loaded file's program headers. */
struct image {
	uint64_t bias;
	Elf64_Phdr headers[IMAGE_HEADER_LIMIT];
	size_t count; /* 0 if they could not be read */
};

/* From the file's first page, which is mapped at `start`. */
void image_read(const struct memory *memory, uint64_t start, struct image *image);
/* The first of this type, or NULL. */
const Elf64_Phdr *image_header(const struct image *image, uint32_t type);

/*
 * A mapping of the library behind a dlopen handle. -EBADMSG if it is no handle, and -ENOENT if it
 * is one but `maps` lacks its library, as when they were read before it was loaded.
 */
int loader_find_mapping(const struct memory *memory, const struct maps *maps, uint64_t handle,
			const struct mapping **ret);
/* Appends the name under which the library was opened. */
int loader_read_name(const struct memory *memory, uint64_t handle, struct buffer *name);

/*
 * Whether the unwind table of the library with this `code` shows that no function starts at
 * `address`. That exposes most pointers which outlived an earlier library in the same place.
 */
bool loader_refutes_function(const struct memory *memory, const struct maps *maps,
			     const struct mapping *code, uint64_t address);
