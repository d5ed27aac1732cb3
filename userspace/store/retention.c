#include "store/retention.h"

#include <fcntl.h>
#include <string.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/log.h"

#define DIRECTORY_SIZE 4096
/* A JVM that holds more than this part of the limit loses its own chunks before any other does. */
#define FAIR_PARTS 8
/* A tenth is freed at once, so that a full repository is not listed for every chunk. */
#define HEADROOM_PARTS 10

/* One JVM's chunks, of which those from `next` to `removable_end` can still go. */
struct jvm_chunks {
	size_t next, removable_end, end;
	int64_t size;
};

struct choice {
	const struct chunk_list *list;
	ARRAY(struct jvm_chunks) jvms;
	bool *expired;
	int64_t size;
};

static int group_by_jvm(struct choice *choice)
{
	const struct chunk_list *list = choice->list;

	for (size_t first = 0, end; first < list->count; first = end) {
		end = first + chunk_list_run(list, first);

		struct jvm_chunks jvm = {first, end - list->items[end - 1].is_growing, end,
					 DIRECTORY_SIZE};

		for (size_t i = first; i < end; i++)
			jvm.size += list->items[i].disk_size;
		choice->size += jvm.size;
		if (array_push(&choice->jvms, jvm))
			return -ENOMEM;
	}
	return 0;
}

static const struct chunk_ref *oldest_of(const struct choice *choice, const struct jvm_chunks *jvm)
{
	return jvm->next < jvm->removable_end ? &choice->list->items[jvm->next] : NULL;
}

static void expire_oldest(struct choice *choice, struct jvm_chunks *jvm)
{
	int64_t size = oldest_of(choice, jvm)->disk_size;

	choice->expired[jvm->next++] = true;
	size += jvm->next == jvm->end ? DIRECTORY_SIZE : 0;
	jvm->size -= size;
	choice->size -= size;
}

static struct jvm_chunks *next_to_shrink(struct choice *choice, int64_t fair_size)
{
	struct jvm_chunks *largest = NULL, *oldest = NULL;

	array_for_each(jvm, &choice->jvms) {
		const struct chunk_ref *ref = oldest_of(choice, jvm);

		if (ref && jvm->size > (largest ? largest->size : fair_size))
			largest = jvm;
		if (ref && (!oldest || ref->modified_ns < oldest_of(choice, oldest)->modified_ns))
			oldest = jvm;
	}
	return largest ?: oldest;
}

int retention_choose(const struct chunk_list *list, const struct store_limits *limits,
		     int64_t now_ns, bool *expired, struct retention_result *ret)
{
	struct choice choice = {.list = list, .expired = expired};
	int64_t goal = limits->max_size - limits->max_size / HEADROOM_PARTS;
	const struct chunk_ref *ref;
	int error = group_by_jvm(&choice);

	array_for_each(jvm, &choice.jvms)
		while ((ref = oldest_of(&choice, jvm)) &&
		       ref->modified_ns <= now_ns - limits->max_age_ns)
			expire_oldest(&choice, jvm);
	if (choice.size > limits->max_size)
		for (struct jvm_chunks *jvm;
		     choice.size > goal &&
		     (jvm = next_to_shrink(&choice, limits->max_size / FAIR_PARTS));)
			expire_oldest(&choice, jvm);
	*ret = (struct retention_result){choice.size, INT64_MAX};
	array_for_each(jvm, &choice.jvms)
		if ((ref = oldest_of(&choice, jvm)))
			ret->expiry_ns = MIN(ret->expiry_ns, ref->modified_ns + limits->max_age_ns);
	array_deinit(&choice.jvms);
	return error;
}

static int remove_chunk(const struct repository *repository, const struct chunk_list *list,
			size_t index)
{
	const struct chunk_ref *ref = &list->items[index];

	if (unlinkat(repository->fd, chunk_ref_path(ref).text, 0) < 0 && errno != ENOENT)
		return -errno;
	if (index + 1 == list->count || strcmp(ref[1].jvm_id, ref->jvm_id) != 0)
		unlinkat(repository->fd, ref->jvm_id, AT_REMOVEDIR);
	return 0;
}

int retention_apply(const struct repository *repository, const struct store_limits *limits,
		    struct retention_result *ret)
{
	_cleanup_array_ struct chunk_list list = {0};
	int error = repository_list(repository, &list), first_failure = 0;

	chunk_list_sort(&list);

	_cleanup_free_ bool *expired = calloc(list.count + 1, sizeof(*expired));

	if (!error)
		error = expired ? retention_choose(&list, limits, clock_wall_ns(), expired, ret)
				: -ENOMEM;
	for (size_t i = 0; !error && i < list.count; i++) {
		int failure = expired[i] ? remove_chunk(repository, &list, i) : 0;

		first_failure = first_failure ?: failure;
	}
	error = error ?: first_failure;
	if (error)
		log_message("cannot remove old chunks from %s: %s", repository->path,
			    strerror(-error));
	return error;
}
