/* The path of each dlopen handle. The model tells libraries apart by it, so it must not vary. */
#include "tracer/internal.h"

#define LIBRARY_LIMIT 4096

struct known_library {
	uint64_t handle;
	char *loader_name; /* link_map's l_name; NULL if it was recovered, and so is never closed */
	char *path;
	UT_hash_handle hh;
};

static struct known_library *find(const struct jvm *jvm, uint64_t handle)
{
	struct known_library *library;

	HASH_FIND(hh, jvm->libraries, &handle, sizeof(handle), library);
	return library;
}

static void library_free(struct known_library *library)
{
	free(library->loader_name);
	free(library->path);
	free(library);
}

void library_forget(struct jvm *jvm, uint64_t handle)
{
	struct known_library *library = find(jvm, handle);

	if (!library)
		return;
	HASH_DELETE(hh, jvm->libraries, library);
	library_free(library);
}

void libraries_forget(struct jvm *jvm)
{
	table_free_all(jvm->libraries, library_free);
}

static const char *add(struct jvm *jvm, uint64_t handle, const char *loader_name, const char *path)
{
	struct known_library *library = calloc(1, sizeof(*library));

	library_forget(jvm, handle);
	if (HASH_COUNT(jvm->libraries) >= LIBRARY_LIMIT)
		libraries_forget(jvm);
	if (library && !text_replace(&library->loader_name, loader_name) &&
	    !text_replace(&library->path, path)) {
		library->handle = handle;
		HASH_ADD(hh, jvm->libraries, handle, sizeof(handle), library);
		if (table_added(library))
			return library->path;
	}
	if (library)
		library_free(library);
	tracer_check(jvm->tracer, -ENOMEM);
	return NULL;
}

void library_remember(struct jvm *jvm, uint64_t handle, const char *path)
{
	if (path && !find(jvm, handle))
		add(jvm, handle, NULL, path);
}

const char *library_path(struct jvm *jvm, uint64_t handle, const char *loader_name,
			 const struct walked_path *walked, uint64_t address)
{
	const struct known_library *known = find(jvm, handle);

	if (known && (!known->loader_name || text_equals(known->loader_name, loader_name)))
		return known->path;

	/* Without a name from BPF, the maps could show a library that came after this one. */
	bool can_check = walked->path[0] || loader_name[0] != '/';
	_cleanup_free_ char *path = can_check ? jvm_resolve_path(jvm, walked, address) : NULL;

	return add(jvm, handle, loader_name, path ?: loader_name);
}
