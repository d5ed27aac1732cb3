#include "s3/archive.h"

#include <sys/mman.h>

#include "s3/chunk_key.h"
#include "s3/client.h"
#include "util/file.h"
#include "util/text.h"
#include "util/unknown.h"

/* Far beyond any chunk that a collector writes. */
#define CHUNK_LIMIT (256 << 20)

struct object {
	struct chunk_ref ref;
	const char *folder;
};

struct remote {
	struct archive archive;
	struct s3_bucket bucket;
	struct s3_client client;
	struct s3_visitor visitor;
	struct buffer start; /* of the keys to list */
	ARRAY(struct object) objects;
	struct arena folders;
	bool is_down; /* so that not every chunk waits for it anew */
};

static struct remote *remote_of(struct archive *archive)
{
	return container_of(archive, struct remote, archive);
}

static int compare_objects(const void *left, const void *right)
{
	const struct chunk_ref *a = &((const struct object *)left)->ref;
	const struct chunk_ref *b = &((const struct object *)right)->ref;

	return chunk_ref_compare(a, b) ?: a->is_last - b->is_last;
}

/* A key is only ever parsed: what is fetched and shown is made anew from the result. */
static int note_object(struct s3_visitor *visitor, const char *key, int64_t size,
		       struct reason *reason)
{
	struct remote *remote = container_of(visitor, struct remote, visitor);
	size_t count = remote->objects.count;
	struct object object = {.folder = count ? remote->objects.items[count - 1].folder : NULL};
	struct host_folder folder;

	if (chunk_key_parse(key, &folder, &object.ref))
		return 0;
	object.ref.disk_size = MIN(size, CHUNK_LIMIT);
	if (!text_equals(object.folder, folder.text))
		object.folder = arena_copy(&remote->folders, folder.text, strlen(folder.text));
	if (!object.folder || array_push(&remote->objects, object))
		return reason_set(reason, -ENOMEM, "out of memory");
	return 0;
}

static int remote_list(struct archive *archive, struct chunk_list *list)
{
	struct remote *remote = remote_of(archive);
	struct reason reason;

	remote->objects.count = 0;

	int error = s3_list(&remote->client, remote->start.data, &remote->visitor, &reason);

	if (error)
		return log_error(error, "cannot list %s: %s", archive->name, reason.text);
	if (remote->objects.count > 0)
		qsort(remote->objects.items, remote->objects.count, sizeof(struct object),
		      compare_objects);
	array_for_each(object, &remote->objects)
		if (array_push(list, object->ref))
			return log_error(-ENOMEM, "out of memory");
	return 0;
}

static int hold_in_memory(const struct buffer *content)
{
	_cleanup_close_ int fd = memfd_create("chunk", MFD_CLOEXEC);
	int error = fd < 0 ? -errno : file_write_all(fd, content->data, content->size);

	if (error)
		return error;
	return lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(fd);
}

static int remote_open(struct archive *archive, const struct chunk_ref *ref)
{
	struct remote *remote = remote_of(archive);
	const struct object *object =
		bsearch(&(struct object){*ref}, remote->objects.items, remote->objects.count,
			sizeof(*object), compare_objects);
	_cleanup_(buffer_deinit) struct buffer content = {0};
	struct reason reason;

	if (!object || remote->is_down)
		return object ? -EHOSTDOWN : -ENOENT;

	int error = s3_get(&remote->client, chunk_key_of(object->folder, ref).text, CHUNK_LIMIT,
			   &content, &reason);

	if (error && error != -ENOENT)
		log_message("cannot download from %s: %s", archive->name, reason.text);
	remote->is_down = error == -EAGAIN;
	return remote->is_down ? -EHOSTDOWN : error ?: hold_in_memory(&content);
}

static void remote_free(struct archive *archive)
{
	struct remote *remote = remote_of(archive);

	s3_client_deinit(&remote->client);
	s3_bucket_deinit(&remote->bucket);
	buffer_deinit(&remote->start);
	array_deinit(&remote->objects);
	arena_deinit(&remote->folders);
	free(remote);
}

int archive_open_s3(const char *url, const char *host, struct archive **ret)
{
	struct remote *remote = calloc(1, sizeof(*remote));
	struct reason reason;

	if (!remote)
		return log_error(-ENOMEM, "out of memory");

	_cleanup_(archive_freep) struct archive *archive = &remote->archive;

	*archive = (struct archive){remote_list, remote_open, remote_free, .heartbeat_ns = UNKNOWN};
	remote->visitor.visit = note_object;
	if (host)
		buffer_printf(&remote->start, "%s/", host_folder_of(host).text);
	if (!buffer_string(&remote->start))
		return log_error(-ENOMEM, "out of memory");

	int error = s3_bucket_init(&remote->bucket, url, &reason);

	error = error ?: s3_client_init(&remote->client, &remote->bucket, &reason);
	if (error)
		return log_error(error, "cannot read from S3: %s", reason.text);
	archive->name = remote->bucket.url;
	*ret = take_ptr(archive);
	return 0;
}
