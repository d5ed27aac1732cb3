/* Agent libraries: which is which, and what each is due at lookup and at shutdown. */
#include "event/instrument.h"
#include "model/internal.h"
#include "util/text.h"

struct name_part {
	const char *start;
	size_t size;
};

/* "foo" from "/dir/libfoo.so". Only a file name has a prefix: -agentlib:liberty is "liberty". */
static struct name_part normalized_name(const char *name)
{
	const char *start = text_basename(name ?: "");
	bool has_suffix = text_ends_with(start, ".so");

	if (name && (has_suffix || start != name))
		start = text_after(start, "lib") ?: start;
	return (struct name_part){start, strlen(start) - (has_suffix ? strlen(".so") : 0)};
}

bool library_ref_is_instrument(const struct library_ref *ref)
{
	/* One that is linked in has no file, but may be named by a path. */
	if (ref->statically_linked)
		return library_is_instrument(ref->name, ref->name);
	return library_is_instrument(ref->path ? NULL : ref->name, ref->path);
}

struct library *libraries_find_by_path(const struct model *model, const char *path)
{
	struct library *library = NULL;

	if (path)
		HASH_FIND_STR(model->libraries_by_path, path, library);
	return library;
}

static struct library *find_by_handle(const struct model *model, uint64_t handle)
{
	struct library *library;

	HASH_FIND(handle_hh, model->libraries_by_handle, &handle, sizeof(handle), library);
	return library;
}

static struct library *find_static(const struct model *model, const char *given_name)
{
	struct name_part name = normalized_name(given_name);
	struct library *library;

	HASH_FIND(hh, model->libraries_by_static_name, name.start, name.size, library);
	return library;
}

/*
 * Memory and probes may spell one path in two ways, as through a symbolic link. But the JVM never
 * closes a library that it lists, so there the handle alone decides.
 */
static bool is_same_load(const struct library *holder, const struct library_ref *ref,
			 enum evidence evidence)
{
	return !ref->path || text_equals(holder->path, ref->path) ||
	       holder->evidence == EVIDENCE_RECOVERED ||
	       (evidence == EVIDENCE_RECOVERED && holder->succeeded);
}

static struct library *find(const struct model *model, const struct library_ref *ref,
			    enum evidence evidence)
{
	struct library *library;

	if (ref->statically_linked)
		return find_static(model, ref->name);
	library = find_by_handle(model, ref->handle);
	if (library && is_same_load(library, ref, evidence))
		return library;
	library = libraries_find_by_path(model, ref->path);
	/* If it is surely still loaded under another handle, the path has held two files. */
	if (library && library->handle && ref->handle && library->losses == model->losses)
		return NULL;
	return library;
}

static void library_free(struct library *library)
{
	free(library->name);
	free(library->path);
	free(library->static_name);
	free(library);
}

static int library_name(struct library *library, const struct library_ref *ref)
{
	struct name_part name = normalized_name(ref->name);

	if (text_replace(&library->name, ref->name))
		return -ENOMEM;
	if (!ref->statically_linked)
		return text_replace(&library->path, ref->path);
	library->static_name = strndup(name.start, name.size);
	return library->static_name ? 0 : -ENOMEM;
}

/* A path leads to the latest library that was loaded from it. */
static void index_by_name(struct model *model, struct library *library)
{
	struct library **table =
		library->static_name ? &model->libraries_by_static_name : &model->libraries_by_path;
	struct library *earlier = libraries_find_by_path(model, library->path);
	const char *key = library->static_name ?: library->path;

	if (!key)
		return;
	if (earlier)
		HASH_DEL(*table, earlier);
	HASH_ADD_KEYPTR(hh, *table, key, strlen(key), library);
	if (!table_added(library))
		model_fail(model, -ENOMEM);
}

static struct library *add(struct model *model, const struct library_ref *ref)
{
	struct library *library;

	if (!model_within(model, BOUND_LIBRARIES, model->libraries.count < MODEL_MAX_LIBRARIES) ||
	    !(library = model_allocated(model, calloc(1, sizeof(*library)))))
		return NULL;
	if (model_fail(model, library_name(library, ref)) ||
	    model_fail(model, array_push(&model->libraries, library))) {
		library_free(library);
		return NULL;
	}
	library->id = model->libraries.count;
	index_by_name(model, library);
	return library;
}

void libraries_observe_unmapped(struct model *model, uint64_t handle)
{
	struct library *library = find_by_handle(model, handle);

	if (!model->libraries_by_handle || !library)
		return;
	HASH_DELETE(handle_hh, model->libraries_by_handle, library);
	library->handle = 0;
	library->resident = false;
}

/* Whichever library had the handle is no longer loaded. `library` may be NULL. */
static void take_handle(struct model *model, struct library *library, uint64_t handle)
{
	libraries_observe_unmapped(model, handle);
	if (!library)
		return;
	libraries_observe_unmapped(model, library->handle);
	library->handle = handle;
	library->losses = model->losses;
	HASH_ADD(handle_hh, model->libraries_by_handle, handle, sizeof(handle), library);
	if (!library->handle_hh.tbl) {
		library->handle = 0;
		model_fail(model, -ENOMEM);
	}
}

struct library *libraries_obtain(struct model *model, const struct library_ref *ref,
				 enum evidence evidence)
{
	struct library *library;

	if (!ref->statically_linked && !ref->handle && !ref->path)
		return NULL;
	library = find(model, ref, evidence) ?: add(model, ref);
	/* Statically linked libraries all share the program's handle. */
	if (!ref->statically_linked && ref->handle)
		take_handle(model, library, ref->handle);
	if (!library)
		return NULL;
	library->resident = true;
	return library;
}

void libraries_note_return(struct model *model, struct library *library, enum entry_point entry,
			   bool succeeded)
{
	library->succeeded |= succeeded;
	if (entry == ENTRY_JVM_ON_LOAD)
		return;
	library->unload_registered = true;
	if (succeeded && !library->prev)
		DL_APPEND(model->lookup_order, library);
}

void libraries_look_up_first(struct model *model, struct library *library)
{
	if (!library->prev)
		return;
	DL_DELETE(model->lookup_order, library);
	DL_PREPEND(model->lookup_order, library);
}

int64_t libraries_note_unload_call(struct library *library)
{
	library->unload_function = "defined";
	return ++library->unload_calls;
}

void libraries_observe_unload_function(struct model *model, const struct library_ref *ref,
				       bool defined)
{
	struct library *library = find(model, ref, EVIDENCE_OBSERVED);

	if (library)
		library->unload_function = defined ? "defined" : "absent";
}

static void emit_library(struct model *model, const struct library *library)
{
	model_emit(model, agent_library, model->now_ns, .libraryId = value_library_id(library),
		   .name = value_string(library->name), .path = value_string(library->path),
		   .staticallyLinked = value_boolean(library->static_name),
		   .startups = value_integer(library->startups),
		   .lookupOrder = value_integer(library->lookup_order),
		   .unloadRegistered = value_boolean(library->unload_registered),
		   .unloadCalls = value_integer(library->unload_calls),
		   .resident = value_boolean(library->resident),
		   .unloadFunction = value_string(library->unload_function),
		   .evidence = value_evidence(library->evidence));
}

void libraries_emit_pending(struct model *model)
{
	int64_t order = 0;

	for (struct library *library = model->lookup_order; library; library = library->next)
		library->lookup_order = ++order;
	array_for_each(library, &model->libraries)
		emit_library(model, *library);
}

void libraries_deinit(struct model *model)
{
	HASH_CLEAR(hh, model->libraries_by_path);
	HASH_CLEAR(hh, model->libraries_by_static_name);
	HASH_CLEAR(handle_hh, model->libraries_by_handle);
	array_for_each(library, &model->libraries)
		library_free(*library);
	array_deinit(&model->libraries);
}
