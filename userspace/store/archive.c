/* The archive of a repository's directory. */
#include "store/archive.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "jfr/header.h"
#include "store/repository.h"
#include "util/file.h"

#define SNAPSHOT_TRIES 20

struct directory {
	struct archive archive;
	struct repository repository;
};

static struct directory *directory_of(struct archive *archive)
{
	return container_of(archive, struct directory, archive);
}

static int directory_list(struct archive *archive, struct chunk_list *list)
{
	int error = repository_list(&directory_of(archive)->repository, list);

	return error ? log_error(error, "cannot list %s: %s", archive->name, strerror(-error)) : 0;
}

static int copy_start(int fd, uint64_t size)
{
	_cleanup_close_ int copy = memfd_create("chunk", MFD_CLOEXEC);
	ssize_t sent = 1;

	if (copy < 0)
		return -errno;
	for (off_t offset = 0; sent > 0 && (uint64_t)offset < size;)
		sent = sendfile(copy, fd, &offset, MIN(size - offset, INT32_MAX));
	return sent < 0 || lseek(copy, 0, SEEK_SET) < 0 ? -errno : take_fd(copy);
}

/* What a growing chunk's header counts. A copy counts if the header outlasted the copying. */
static int take_snapshot(int fd)
{
	for (int tries = 0; tries < SNAPSHOT_TRIES; tries++) {
		char before[JFR_HEADER_SIZE] = {0}, after[JFR_HEADER_SIZE] = {0};
		struct jfr_header header = {.size = JFR_HEADER_SIZE};
		struct reason ignored;

		if (pread(fd, before, sizeof(before), 0) < 0)
			return -errno;
		if (memcmp(before, after, sizeof(before)) == 0)
			return -ENODATA;
		/* If it is damaged, the reader will say how. */
		jfr_header_parse(before, sizeof(before), &header, &ignored);

		_cleanup_close_ int copy = copy_start(fd, header.size);

		if (pread(fd, after, sizeof(after), 0) < 0)
			return -errno;
		if (copy < 0 || memcmp(before, after, sizeof(before)) == 0)
			return take_fd(copy);
	}
	return -EBUSY;
}

static int open_path(struct archive *archive, struct chunk_ref ref)
{
	return file_open_regular(directory_of(archive)->repository.fd, chunk_ref_path(&ref).text);
}

static int directory_open(struct archive *archive, const struct chunk_ref *ref)
{
	_cleanup_close_ int fd = open_path(archive, *ref);
	struct chunk_ref finished = *ref;

	if (!ref->is_growing)
		return take_fd(fd);
	if (fd != -ENOENT)
		return fd < 0 ? fd : take_snapshot(fd);
	finished.is_growing = false;
	fd = open_path(archive, finished);
	finished.is_last = true;
	return fd == -ENOENT ? open_path(archive, finished) : take_fd(fd);
}

static void directory_free(struct archive *archive)
{
	repository_deinit(&directory_of(archive)->repository);
	free(directory_of(archive));
}

int archive_open_directory(const char *path, struct archive **ret)
{
	_cleanup_(repository_deinit) struct repository repository = REPOSITORY_NONE;
	int error = repository_open_to_read(path, &repository);

	if (error)
		return error;

	struct directory *directory = malloc(sizeof(*directory));

	if (!directory)
		return log_error(-ENOMEM, "out of memory");
	directory->archive = (struct archive){
		.list = directory_list,
		.open = directory_open,
		.free = directory_free,
		.name = path,
		.is_live = repository_is_locked(&repository),
		.heartbeat_ns = repository_read_heartbeat(&repository),
	};
	directory->repository = take_value(repository, REPOSITORY_NONE);
	*ret = &directory->archive;
	return 0;
}
