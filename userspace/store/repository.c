#include "store/repository.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/staged_file.h"
#include "util/text.h"
#include "util/unknown.h"

#define FORMAT_FILE "format"
#define FORMAT_PREFIX "jvmsnoop repository "
#define LOCK_FILE "lock"
#define SMALL_FILE_LIMIT 4096
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

#define complain(repository, error, ...) \
	((repository)->is_quiet ? (error) : log_error(error, __VA_ARGS__))

/* The number after `prefix` on a file's first line. */
static int read_number(int directory_fd, const char *name, const char *prefix, uint64_t *ret)
{
	_cleanup_close_ int fd = file_open_regular(directory_fd, name);
	char text[SMALL_FILE_LIMIT] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return fd < 0 ? fd : -errno;
	text[strcspn(text, "\r\n")] = '\0';
	return parse_unsigned(text_after(text, prefix) ?: "", INT64_MAX, ret) ? -EBADMSG : 0;
}

static int refuse(const struct repository *repository, int error)
{
	return complain(repository, error, "cannot open the repository %s: %s%s", repository->path,
			strerror(-error),
			error == -EACCES ? "; it is private to its owner, so try sudo" : "");
}

/* Logs each error but -ENOENT. */
static int check_format(const struct repository *repository)
{
	uint64_t format = 0;
	int error = read_number(repository->fd, FORMAT_FILE, FORMAT_PREFIX, &format);

	if (error == -EBADMSG || (!error && format == 0))
		return complain(repository, -EBADMSG,
				"%s/" FORMAT_FILE " is damaged: it should read '" FORMAT_PREFIX
				"%d'",
				repository->path, REPOSITORY_FORMAT);
	if (error)
		return error == -ENOENT ? error : refuse(repository, error);
	if (format > REPOSITORY_FORMAT)
		return complain(repository, -EPROTO,
				"the repository %s has format %" PRIu64
				", and this jvmsnoop knows only up to %d; use a newer one",
				repository->path, format, REPOSITORY_FORMAT);
	return 0;
}

int repository_open_to_read(const char *path, struct repository *ret)
{
	_cleanup_(repository_deinit) struct repository repository = {
		path, open(path, DIRECTORY_FLAGS), -1};
	int error = repository.fd < 0 ? refuse(&repository, -errno) : check_format(&repository);

	if (error == -ENOENT && repository.fd >= 0)
		log_message("%s is not a jvmsnoop repository: it has no file '" FORMAT_FILE "'",
			    path);
	if (!error)
		*ret = take_value(repository, REPOSITORY_NONE);
	return error;
}

static int open_or_create(const struct repository *repository)
{
	struct reason reason;
	_cleanup_close_ int path_fd = staged_file_make_directory(repository->path, &reason);

	if (path_fd < 0)
		return complain(repository, path_fd, "cannot open the repository %s: %s",
				repository->path, reason.text);

	int fd = openat(path_fd, ".", DIRECTORY_FLAGS);

	return fd < 0 ? refuse(repository, -errno) : fd;
}

static bool is_unused_lock(const struct repository *repository, const char *name)
{
	struct stat status;

	return text_equals(name, LOCK_FILE) &&
	       fstatat(repository->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       status.st_size == 0;
}

/* A file system of its own has lost+found, and a start that was cut short leaves the others. */
static int check_empty(const struct repository *repository)
{
	_cleanup_(closedirp) DIR *listing = file_open_listing(repository->fd, ".");

	if (!listing)
		return refuse(repository, -errno);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		const char *name = entry->d_name;

		if (!text_equals(name, ".") && !text_equals(name, "..") &&
		    !text_equals(name, "lost+found") && !is_unused_lock(repository, name) &&
		    !text_after(name, ".jvmsnoop-"))
			return complain(repository, -ENOTEMPTY,
					"%s is not a jvmsnoop repository, and holds '%s'; "
					"choose an empty or new directory",
					repository->path, name);
	}
	return 0;
}

static int check_owner(const struct repository *repository)
{
	struct stat status;

	if (fstat(repository->fd, &status) < 0)
		return refuse(repository, -errno);
	if (status.st_uid != geteuid())
		return complain(repository, -EPERM,
				"%s belongs to user %u, who could read and change what is stored; "
				"chown it, or choose another",
				repository->path, status.st_uid);
	return 0;
}

static int lock(struct repository *repository)
{
	struct flock whole = {.l_type = F_WRLCK};

	repository->lock_fd =
		openat(repository->fd, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (repository->lock_fd < 0)
		return refuse(repository, -errno);
	/* Unlike flock(), this kind of lock can be looked at without being taken. */
	if (fcntl(repository->lock_fd, F_OFD_SETLK, &whole) == 0)
		return 0;
	if (errno == EAGAIN || errno == EACCES)
		return complain(repository, -EBUSY,
				"another collector is writing to %s; stop it, or give this one its "
				"own --repository",
				repository->path);
	return complain(repository, -errno, "cannot lock the repository %s: %m", repository->path);
}

static int write_format(const struct repository *repository)
{
	struct staged_file *file = NULL;
	struct reason reason;
	char text[64];
	int size = snprintf(text, sizeof(text), FORMAT_PREFIX "%d\n", REPOSITORY_FORMAT);
	int error = staged_file_open(repository->fd, FORMAT_FILE, -1, -1, &reason, &file);

	error = error ?: staged_file_append(file, text, size);
	if (!error && fdatasync(file->fd) < 0 && errno != EINVAL)
		error = -errno;
	error = error ?: staged_file_publish(file);
	staged_file_free(file);
	return error ? complain(repository, error, "cannot create the repository %s: %s",
				repository->path, strerror(-error))
		     : 0;
}

/* Takes the lock unless it has it. Our own directory may hold chunks without a format file. */
static int claim(struct repository *repository, bool is_our_own)
{
	int error = check_format(repository);
	bool is_new = error == -ENOENT;

	if (is_new)
		error = is_our_own ? 0 : check_empty(repository);
	error = error ?: check_owner(repository);
	if (!error && repository->lock_fd < 0)
		error = lock(repository);
	if (!error && fchmod(repository->fd, 0700) < 0)
		error = complain(repository, -errno, "cannot make the repository %s private: %m",
				 repository->path);
	return error ?: is_new ? write_format(repository) : 0;
}

int repository_open_to_write(const char *path, struct repository *ret)
{
	_cleanup_(repository_deinit) struct repository repository = {path, -1, -1};

	repository.fd = open_or_create(&repository);

	int error = repository.fd < 0 ? repository.fd : claim(&repository, false);

	if (!error)
		*ret = take_value(repository, REPOSITORY_NONE);
	return error;
}

/* Whether `path` names another file than `fd`, or none. Any other error tells nothing. */
static bool is_displaced(int fd, int directory_fd, const char *path)
{
	struct stat held, named;

	if (fstatat(directory_fd, path, &named, 0) < 0)
		return errno == ENOENT || errno == ENOTDIR;
	return fstat(fd, &held) == 0 &&
	       (held.st_dev != named.st_dev || held.st_ino != named.st_ino);
}

bool repository_is_intact(const struct repository *repository)
{
	return !is_displaced(repository->fd, AT_FDCWD, repository->path) &&
	       !is_displaced(repository->lock_fd, repository->fd, LOCK_FILE) &&
	       (faccessat(repository->fd, FORMAT_FILE, F_OK, 0) == 0 || errno != ENOENT);
}

int repository_renew(struct repository *repository)
{
	_cleanup_(repository_deinit) struct repository next = {repository->path, -1, -1,
							       .is_quiet = repository->is_quiet};

	repository->is_quiet = true;
	next.fd = open_or_create(&next);
	if (next.fd < 0)
		return next.fd;

	bool keeps_lock = !is_displaced(repository->lock_fd, next.fd, LOCK_FILE);

	next.lock_fd = keeps_lock ? repository->lock_fd : -1;

	int error = claim(&next, !is_displaced(repository->fd, next.fd, "."));

	if (keeps_lock)
		next.lock_fd = -1;
	/* Other threads use the descriptor, so its number stays. */
	if (error || dup3(next.fd, repository->fd, O_CLOEXEC) < 0)
		return error ?: -errno;
	if (!keeps_lock)
		next.lock_fd = take_value(repository->lock_fd, next.lock_fd);
	repository->is_quiet = false;
	if (repository->observer)
		repository->observer->renewed(repository->observer, repository);
	log_message("the repository %s was emptied or removed, and has been created again",
		    repository->path);
	return 0;
}

void repository_deinit(struct repository *repository)
{
	/* A child that we forked shares the lock, and may outlast us for a moment. */
	if (repository->lock_fd >= 0)
		fcntl(repository->lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
	closep(&repository->lock_fd);
	closep(&repository->fd);
}

static int list_jvm(const struct repository *repository, const char *id, struct chunk_list *list)
{
	_cleanup_(closedirp) DIR *listing = file_open_listing(repository->fd, id);

	if (!listing)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -errno;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		char path[2 * sizeof(entry->d_name)];
		struct stat status = {0};
		struct chunk_ref ref;

		snprintf(path, sizeof(path), "%s/%s", id, entry->d_name);
		if (chunk_ref_parse(path, &ref))
			continue;
		/* One that has just been finished is still opened by its earlier name. */
		fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
		ref.disk_size = MAX(status.st_blocks * 512, status.st_size);
		ref.modified_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
		if (array_push(list, ref))
			return -ENOMEM;
	}
	return 0;
}

int repository_list(const struct repository *repository, struct chunk_list *list)
{
	_cleanup_(closedirp) DIR *listing = file_open_listing(repository->fd, ".");
	int error = listing ? 0 : -errno;

	for (const struct dirent *entry; listing && !error && (entry = readdir(listing));)
		if (store_id_is_valid(entry->d_name))
			error = list_jvm(repository, entry->d_name, list);
	return error;
}

bool repository_is_locked(const struct repository *repository)
{
	_cleanup_close_ int fd = file_open_regular(repository->fd, LOCK_FILE);
	struct flock whole = {.l_type = F_RDLCK};

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

int64_t repository_read_heartbeat(const struct repository *repository)
{
	uint64_t time_ns = 0;

	return read_number(repository->fd, LOCK_FILE, "", &time_ns) ? UNKNOWN : (int64_t)time_ns;
}

int repository_write_heartbeat(const struct repository *repository, int64_t time_ns)
{
	char text[32];
	int size = snprintf(text, sizeof(text), "%019" PRId64 "\n", time_ns);

	return pwrite(repository->lock_fd, text, size, 0) < 0 ? -errno : 0;
}
