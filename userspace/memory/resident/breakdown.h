/* Splits a JVM's resident memory into rows, by reading only. docs/internals.md says how. */
#pragma once

#include "event/resident.h"
#include "hotspot/memory/direct_buffers.h"
#include "hotspot/memory/metaspace.h"
#include "memory/resident/arenas.h"

#define KNOWN_TABLE_LIMIT 48

/* What is found once in a JVM, and makes later readings cheap. Zeroed at first. */
struct landmarks {
	struct vm vm;
	struct metaspace_lists metaspace;
	struct malloc_statics malloc;
	struct hidden_chunks hidden_chunks;
	struct direct_buffers direct_buffers;
	uint64_t zgc_heap_max;
	struct range gc_tables[KNOWN_TABLE_LIMIT];
	size_t gc_table_count;
	unsigned readings;
};

struct breakdown_request {
	const struct loaded_libjvm *libjvm;
	const struct memory *memory;
	const struct maps *maps; /* all of them */
	const struct residency *residency;
	int64_t walk_limit_ns;	   /* of our CPU time for malloc's chunks; 0 leaves them unwalked */
	struct range_list *native; /* if set, it gets the ranges of malloc and of the row `other` */
};

/*
 * Sets the rows, and what else the JVM's memory tells. -EAGAIN while the JVM is starting. Also
 * gives the CPU time that the walk took.
 */
int breakdown_read(const struct breakdown_request *request, struct landmarks *landmarks,
		   struct resident_memory *ret, int64_t *ret_walk_ns);
/* Adds a sentence to `unsplit`. */
void breakdown_note(struct resident_memory *memory, const char *text);
/* Sets `total`. */
void breakdown_add_up(struct resident_memory *memory);
