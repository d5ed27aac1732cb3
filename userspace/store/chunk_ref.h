/* What a chunk's name says of it. The name is unique in a fleet. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/array.h"

#define STORE_ID_SIZE 17

struct chunk_ref {
	char jvm_id[STORE_ID_SIZE];
	uint64_t number; /* counts the JVM's chunks from 1 */
	int64_t start_ns;
	bool is_growing; /* or it was, when its collector died */
	bool is_last;	 /* the JVM has ended */
	/* Not in the name; a listing fills them in. */
	int64_t disk_size, modified_ns;
};

DEFINE_ARRAY(chunk_list, struct chunk_ref);

struct chunk_path {
	char text[96];
};

bool store_id_is_valid(const char *text);
/* JVMID/JVMID-NUMBER-START, then .part, .jfr or -last.jfr */
struct chunk_path chunk_ref_path(const struct chunk_ref *ref);
/* Takes a path as chunk_ref_path() makes it. Anything else is -EINVAL. */
int chunk_ref_parse(const char *path, struct chunk_ref *ret);

/* Orders by JVM and number; for qsort(). */
int chunk_ref_compare(const void *left, const void *right);
/* By JVM, and oldest first. A chunk that was listed under two of its names is kept once. */
void chunk_list_sort(struct chunk_list *list);
/* How many chunks of a sorted list, from `first` on, are of the same JVM. */
size_t chunk_list_run(const struct chunk_list *list, size_t first);
