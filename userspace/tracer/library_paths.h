/* The path of each dlopen handle. The model tells libraries apart by it, so it must not vary. */
#pragma once

#include "tracer/jvm.h"
#include "tracer/records/text.h"

struct library_paths {
	struct jvm *jvm;
	struct known_library *libraries;
};

/* The path of the file at `address`: the one that BPF walked, if whole, or that in the maps. */
char *mapped_path_resolve(const struct process *process, const struct walked_path *walked,
			  uint64_t address);
/* The path that the library was first given, however it is seen now. */
const char *library_paths_get(struct library_paths *paths, uint64_t handle, const char *loader_name,
			      const struct walked_path *walked, uint64_t address);
void library_paths_remember(struct library_paths *paths, uint64_t handle, const char *path);
void library_paths_forget(struct library_paths *paths, uint64_t handle);
void library_paths_clear(struct library_paths *paths);
