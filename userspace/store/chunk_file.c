#include "store/chunk_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "jfr/read/chunk.h"
#include "util/cleanup.h"
#include "util/file.h"

static int open_growing(const struct repository *repository, struct chunk_ref ref, int flags)
{
	ref.is_growing = true;

	int fd = openat(repository->fd, chunk_ref_path(&ref).text,
			O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);

	return fd < 0 ? -errno : fd;
}

static int create(const struct repository *repository, const struct chunk_ref *ref)
{
	int fd = open_growing(repository, *ref, O_CREAT | O_TRUNC);

	if (fd != -ENOENT)
		return fd;
	if (mkdirat(repository->fd, ref->jvm_id, 0700) < 0)
		return -errno;
	return open_growing(repository, *ref, O_CREAT | O_TRUNC);
}

static void discard(const struct repository *repository, const struct chunk_ref *ref)
{
	unlinkat(repository->fd, chunk_ref_path(ref).text, 0);
	unlinkat(repository->fd, ref->jvm_id, AT_REMOVEDIR);
}

static int write_at(int fd, off_t offset, const void *bytes, size_t size)
{
	return lseek(fd, offset, SEEK_SET) < 0 ? -errno : file_write_all(fd, bytes, size);
}

static int append(int fd, const struct chunk_write *write)
{
	size_t size = write->events.size;

	/* Where space cannot be set aside, the write itself will tell. */
	if (!write->uses_reserve &&
	    TEMP_FAILURE_RETRY(
		    fallocate(fd, FALLOC_FL_KEEP_SIZE, write->offset, size + CHUNK_RESERVE)) < 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	return write_at(fd, write->offset, write->events.data, size)
		       ?: write_at(fd, 0, &write->header, sizeof(write->header));
}

int chunk_file_read_header(int fd, struct jfr_header *ret, struct reason *reason)
{
	char bytes[JFR_HEADER_SIZE] = {0}, zeros[JFR_HEADER_SIZE] = {0};

	if (pread(fd, bytes, sizeof(bytes), 0) < 0)
		return reason_set(reason, -errno, "%m");
	if (memcmp(bytes, zeros, sizeof(bytes)) == 0)
		return -ENODATA;
	return jfr_header_parse(bytes, sizeof(bytes), ret, reason);
}

static int rename_finished(const struct repository *repository, struct chunk_ref ref)
{
	ref.is_growing = true;

	const struct chunk_path growing = chunk_ref_path(&ref);

	ref.is_growing = false;
	if (renameat(repository->fd, growing.text, repository->fd, chunk_ref_path(&ref).text) < 0)
		return -errno;
	if (repository->observer)
		repository->observer->finished(repository->observer, &ref);
	return 0;
}

static int finish(const struct repository *repository, const struct chunk_write *write)
{
	_cleanup_close_ int fd = open_growing(repository, write->finished, 0);
	struct jfr_header header = {0};
	struct reason ignored;
	int error = fd < 0 ? fd : chunk_file_read_header(fd, &header, &ignored);

	/* Every reader skips an event of type 0 that the header does not point to. */
	array_for_each(offset, &write->superseded)
		error = error ?: write_at(fd, *offset, "", 1);
	if (!error && ftruncate(fd, header.size) < 0)
		error = -errno;
	return error ?: rename_finished(repository, write->finished);
}

bool chunk_file_is_gone(const struct repository *repository, struct chunk_ref ref)
{
	ref.is_growing = true;
	return faccessat(repository->fd, chunk_ref_path(&ref).text, F_OK, 0) < 0 && errno == ENOENT;
}

int chunk_write_run(struct chunk_write *write, const struct repository *repository)
{
	bool rotates = write->finished.number && write->finished.number != write->ref.number;

	/* The new chunk must say that the one before it is gone. */
	if (!write->error && rotates && chunk_file_is_gone(repository, write->finished))
		write->error = -ENOENT;
	if (write->error)
		return write->error;

	bool is_new = write->offset == JFR_HEADER_SIZE;
	_cleanup_close_ int fd =
		is_new ? create(repository, &write->ref) : open_growing(repository, write->ref, 0);

	write->error = fd < 0 ? fd : append(fd, write);
	if (write->error && is_new)
		discard(repository, &write->ref);
	if (write->error)
		return write->error;

	int error = write->finished.number ? finish(repository, write) : 0;

	if (error && error != -ENOENT)
		log_message("cannot finish %s/%s: %s; the next start will", repository->path,
			    chunk_ref_path(&write->finished).text, strerror(-error));
	return take_fd(fd);
}

void chunk_write_deinit(struct chunk_write *write)
{
	buffer_deinit(&write->events);
	array_deinit(&write->superseded);
}

/* After a crash of the host, a header may count more than reached the disk. */
static int fix_header(int fd, const struct jfr_header *header, int64_t heartbeat_ns,
		      struct reason *reason)
{
	_cleanup_(jfr_chunk_deinit) struct jfr_chunk chunk = {.header = *header, .fd = fd};
	struct stat status;

	if (fstat(fd, &status) < 0)
		return reason_set(reason, -errno, "%m");
	chunk.size = MIN(header->size, (uint64_t)status.st_size);
	jfr_chunk_salvage(&chunk);
	if (!chunk.header.metadata_offset || !chunk.header.checkpoint_offset)
		return reason_set(reason, -EBADMSG, "it is damaged from its start");

	struct jfr_header fixed = chunk.header;
	int64_t end_ns = header->start_ns + header->duration_ns;
	struct jfr_event last;
	struct jfr_scan scan;

	fixed.size = chunk.size;
	if (chunk.size == header->size) {
		end_ns = MAX(end_ns, heartbeat_ns);
	} else if (!jfr_chunk_event(&chunk, fixed.checkpoint_offset, &last, reason) &&
		   !jfr_chunk_payload(&chunk, &last, &scan, reason)) {
		/* The events after it may refer to constants that were lost. */
		fixed.size = last.offset + last.size;
		end_ns = jfr_scan_long(&scan);
	}
	fixed.duration_ns = end_ns - fixed.start_ns;

	int error = write_at(fd, 0, jfr_header_encode(&fixed).bytes, JFR_HEADER_SIZE);

	if (!error && ftruncate(fd, fixed.size) < 0)
		error = -errno;
	return error ? reason_set(reason, error, "%s", strerror(-error)) : 0;
}

static void repair(const struct repository *repository, const struct chunk_ref *ref,
		   int64_t heartbeat_ns)
{
	_cleanup_close_ int fd = open_growing(repository, *ref, 0);
	struct jfr_header header = {0};
	struct reason reason;
	int error = fd < 0 ? reason_set(&reason, fd, "%s", strerror(-fd))
			   : chunk_file_read_header(fd, &header, &reason);

	if (error == -ENODATA) {
		discard(repository, ref);
		return;
	}
	if (error || fix_header(fd, &header, heartbeat_ns, &reason))
		log_message("cannot repair %s/%s: %s", repository->path, chunk_ref_path(ref).text,
			    reason.text);
	/* A damaged one too: then it expires like any other, and an export reports it. */
	rename_finished(repository, *ref);
}

int repository_repair(const struct repository *repository)
{
	_cleanup_array_ struct chunk_list list = {0};
	int64_t heartbeat_ns = repository_read_heartbeat(repository);
	int error = repository_list(repository, &list);

	if (error)
		return log_error(error, "cannot list %s: %s", repository->path, strerror(-error));
	chunk_list_sort(&list);
	for (size_t i = 0; i < list.count; i++)
		if (list.items[i].is_growing)
			repair(repository, &list.items[i],
			       chunk_list_run(&list, i) == 1 ? heartbeat_ns : 0);
	return 0;
}
