#include "s3/archive.h"

#include <sys/mman.h>

#include "s3/downloads.h"
#include "util/file.h"
#include "util/format.h"
#include "util/unknown.h"

struct remote {
	struct archive archive;
	struct s3_archive_options options;
	struct s3_bucket bucket;
	struct s3_pool pool;
	struct s3_listing listing;
	struct s3_downloads downloads;
	struct reason last_failure; /* that was logged */
};

static struct remote *remote_of(struct archive *archive)
{
	return container_of(archive, struct remote, archive);
}

static void tell_unindexed(const struct s3_listing *listing)
{
	size_t count = listing->unindexed_count;

	if (count > 0)
		log_message(
			"the bucket's index lacks %zu host%s (%s%s), whose JVMs are found by name "
			"only with --host",
			count, format_plural(count), listing->first_unindexed.text,
			count > 1 ? ", ..." : "");
}

static int remote_list(struct archive *archive, struct chunk_list *list)
{
	struct remote *remote = remote_of(archive);
	struct reason reason;

	s3_downloads_clear(&remote->downloads);

	int error = s3_listing_fill(&remote->listing, &remote->pool, remote->options.host,
				    remote->options.selection, &reason);

	if (error)
		return log_error(error, "cannot list %s: %s", archive->name, reason.text);
	tell_unindexed(&remote->listing);
	array_for_each(object, &remote->listing.objects)
		if (array_push(list, object->ref))
			return log_error(-ENOMEM, "out of memory");
	return 0;
}

static void remote_expect(struct archive *archive, const struct chunk_list *chunks)
{
	struct remote *remote = remote_of(archive);

	s3_downloads_clear(&remote->downloads);
	progress_end(&remote->pool.progress);
	array_for_each(ref, chunks) {
		const struct s3_object *object = s3_listing_find(&remote->listing, ref);

		if (object)
			s3_downloads_expect(&remote->downloads, object);
	}
	if (chunks->count > 0)
		progress_begin(&remote->pool.progress, "downloading chunks", chunks->count);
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
	const struct s3_object *object = s3_listing_find(&remote->listing, ref);
	_cleanup_(buffer_deinit) struct buffer content = {0};
	struct reason reason;
	int error =
		object ? s3_downloads_take(&remote->downloads, object, &content, &reason) : -ENOENT;

	if (error && error != -ENOENT && !text_equals(reason.text, remote->last_failure.text)) {
		log_message("cannot download from %s: %s", archive->name, reason.text);
		remote->last_failure = reason;
	}
	return error ?: hold_in_memory(&content);
}

static void remote_free(struct archive *archive)
{
	struct remote *remote = remote_of(archive);

	if (remote->pool.bucket) {
		s3_pool_cancel(&remote->pool);
		s3_downloads_clear(&remote->downloads);
		s3_pool_deinit(&remote->pool);
	}
	s3_listing_deinit(&remote->listing);
	s3_bucket_deinit(&remote->bucket);
	free(remote);
}

int archive_open_s3(const struct s3_archive_options *options, struct archive **ret)
{
	struct remote *remote = calloc(1, sizeof(*remote));
	struct reason reason;

	if (!remote)
		return log_error(-ENOMEM, "out of memory");

	_cleanup_(archive_freep) struct archive *archive = &remote->archive;

	*archive = (struct archive){remote_list, remote_open, remote_free, remote_expect,
				    .heartbeat_ns = UNKNOWN};
	remote->options = *options;
	remote->downloads.pool = &remote->pool;

	int error = s3_bucket_init(&remote->bucket, options->url, &reason);

	error = error ?: s3_pool_init(&remote->pool, &remote->bucket, &reason);
	if (error)
		return log_error(error, "cannot read from S3: %s", reason.text);
	archive->name = remote->bucket.url;
	*ret = take_ptr(archive);
	return 0;
}

void archive_s3_correct_hosts(struct archive *archive, struct catalog *catalog)
{
	array_for_each(jvm, &catalog->jvms) {
		const struct s3_object *object = s3_listing_find(&remote_of(archive)->listing,
								 &jvm->chunks[jvm->first_loaded]);
		struct jvm_process_event *process =
			(void *)state_table_first(&jvm->state, EVENT_jvm_process);

		if (object && process &&
		    !text_equals(host_folder_of(value_as_string(process->host) ?: "").text,
				 object->folder))
			process->host = value_string(object->folder);
	}
}
