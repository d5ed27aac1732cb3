#include "util/staged_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"
#include "util/user_access.h"

#define MAX_LINKS 40
#define PATH_FLAGS (O_PATH | O_CLOEXEC)

struct walk {
	uid_t trusted;
	int links;
	char user_link[NAME_MAX + 1]; /* the last one of `trusted` that was followed, if any */
	struct reason *reason;
};

static int fail(struct reason *reason, int error)
{
	const char *remedy = "choose another path";

	if (error == -ENOENT)
		remedy = "create the directory first";
	else if (error == -ENOSPC || error == -EDQUOT)
		remedy = "free some space or choose another disk";
	else if (error == -EACCES || error == -EPERM || error == -EROFS)
		remedy = "choose a directory that you may write to";
	return reason_set(reason, error, "%s; %s", strerror(-error), remedy);
}

static int refuse_user_link(const struct walk *walk)
{
	return reason_set(
		walk->reason, -ELOOP,
		"'%s' is a symbolic link of user %u, who may not write there; name the directory itself",
		walk->user_link, walk->trusted);
}

/* Behind a user's link, we go only where that user could. */
static int check_user(const struct walk *walk, int directory_fd, int mode)
{
	int error = walk->user_link[0] ? user_access_check(walk->trusted, directory_fd, mode) : 0;

	if (error == -EACCES)
		return refuse_user_link(walk);
	return error ? fail(walk->reason, error) : 0;
}

bool staged_file_is_protected(int directory_fd, const char *name, uid_t uid)
{
	struct stat status, directory;

	return fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       status.st_uid != uid && fstat(directory_fd, &directory) == 0 &&
	       directory.st_mode & S_ISVTX && directory.st_uid != uid;
}

static int walk_path(struct walk *walk, int from_fd, char *path);

static int walk_step(struct walk *walk, int directory_fd, const char *name)
{
	_cleanup_close_ int fd = openat(directory_fd, name, PATH_FLAGS | O_NOFOLLOW);
	struct statfs file_system;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(walk->reason, -errno);
	if (!S_ISLNK(status.st_mode))
		return S_ISDIR(status.st_mode) ? take_fd(fd) : fail(walk->reason, -ENOTDIR);

	bool is_ours = status.st_uid == 0 || status.st_uid == geteuid();

	if (!is_ours && status.st_uid != walk->trusted)
		return reason_set(walk->reason, -ELOOP,
				  "'%s' is a symbolic link of user %u; name the directory itself",
				  name, status.st_uid);
	if (!is_ours)
		snprintf(walk->user_link, sizeof(walk->user_link), "%s", name);
	if (++walk->links > MAX_LINKS)
		return fail(walk->reason, -ELOOP);
	/* The text of a link such as /proc/PID/root does not say where it leads. */
	if (fstatfs(fd, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC) {
		int target_fd = openat(directory_fd, name, PATH_FLAGS | O_DIRECTORY);

		return target_fd < 0 ? fail(walk->reason, -errno) : target_fd;
	}

	char target[PATH_MAX] = "";

	if (readlinkat(fd, "", target, sizeof(target) - 1) < 0)
		return fail(walk->reason, -errno);
	return walk_path(walk, directory_fd, target);
}

static int walk_path(struct walk *walk, int from_fd, char *path)
{
	_cleanup_close_ int fd = openat(from_fd, path[0] == '/' ? "/" : ".", PATH_FLAGS);

	if (fd < 0)
		return fail(walk->reason, -errno);
	for (char *rest, *name = strtok_r(path, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		int next_fd = check_user(walk, fd, X_OK) ?: walk_step(walk, fd, name);

		if (next_fd < 0)
			return next_fd;
		close(take_value(fd, next_fd));
	}
	return take_fd(fd);
}

int staged_file_open_directory(const char *path, uid_t trusted, struct reason *reason)
{
	_cleanup_free_ char *directory = strndup(path, text_basename(path) - path);
	struct walk walk = {.trusted = trusted, .reason = reason};
	_cleanup_close_ int fd =
		directory ? walk_path(&walk, AT_FDCWD, directory) : fail(reason, -ENOMEM);

	if (fd < 0)
		return fd;
	if (walk.user_link[0] && staged_file_is_protected(fd, text_basename(path), trusted))
		return refuse_user_link(&walk);
	return check_user(&walk, fd, W_OK | X_OK) ?: take_fd(fd);
}

int staged_file_make_directory(const char *path, struct reason *reason)
{
	_cleanup_free_ char *copy = strdup(path);
	struct walk walk = {.reason = reason};

	if (!copy)
		return fail(reason, -ENOMEM);
	for (size_t size = strlen(copy); size > 1 && copy[size - 1] == '/';)
		copy[--size] = '\0';

	_cleanup_close_ int parent_fd = staged_file_open_directory(copy, 0, reason);
	const char *name = text_equals(copy, "/") ? "." : text_basename(copy);

	if (parent_fd < 0)
		return parent_fd;
	if (mkdirat(parent_fd, name, 0700) < 0 && errno != EEXIST)
		return fail(reason, -errno);
	return walk_step(&walk, parent_fd, name);
}

/* Finds out now what would make the final rename fail, or destroy what is no recording. */
static int check_replaceable(int directory_fd, const char *name, struct reason *reason)
{
	struct stat status;
	uid_t self = geteuid();

	if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : fail(reason, -errno);
	if (S_ISLNK(status.st_mode))
		return reason_set(reason, -ELOOP, "it is a symbolic link; name the file itself");
	if (!S_ISREG(status.st_mode))
		return reason_set(reason, -EEXIST, "it is not a regular file; choose another name");
	if (self != 0 && staged_file_is_protected(directory_fd, name, self))
		return reason_set(reason, -EPERM,
				  "it belongs to another user; choose another name");
	return 0;
}

static void choose_temporary(struct staged_file *file)
{
	uint64_t random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		random = clock_monotonic_ns();
	snprintf(file->temporary, sizeof(file->temporary), ".jvmsnoop-%016" PRIx64, random);
}

static int create(struct staged_file *file)
{
	file->fd = openat(file->directory_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	if (file->fd >= 0)
		return 0;
	if (errno != EOPNOTSUPP && errno != EISDIR)
		return -errno;
	choose_temporary(file);
	file->fd = openat(file->directory_fd, file->temporary,
			  O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	if (file->fd >= 0)
		return 0;
	file->temporary[0] = '\0';
	return -errno;
}

static int reserve(struct staged_file *file, size_t size)
{
	int result = TEMP_FAILURE_RETRY(
		fallocate(file->fd, FALLOC_FL_KEEP_SIZE, file->size, size + STAGED_FILE_RESERVE));

	/* Where space cannot be set aside, the write itself will tell. */
	return result < 0 && (errno == ENOSPC || errno == EDQUOT) ? -errno : 0;
}

DEFINE_CLEANUP(struct staged_file *, staged_file_free)

int staged_file_open(int directory_fd, const char *name, uid_t owner, gid_t group,
		     struct reason *reason, struct staged_file **ret)
{
	int error = check_replaceable(directory_fd, name, reason);

	if (error)
		return error;

	_cleanup_(staged_file_freep) struct staged_file *file = calloc(1, sizeof(*file));

	if (!file)
		return fail(reason, -ENOMEM);
	*file = (struct staged_file){.directory_fd = directory_fd, .fd = -1, .name = strdup(name)};
	error = file->name ? create(file) : -ENOMEM;
	error = error ?: reserve(file, 0);
	if (error)
		return fail(reason, error);
	/* Some file systems have no owners, or squash root. The recording matters more. */
	if (owner != (uid_t)-1 && fchown(file->fd, owner, group) < 0)
		log_message("cannot give %s to user %u: %m; its owner is unchanged", name, owner);
	*ret = take_ptr(file);
	return 0;
}

void staged_file_free(struct staged_file *file)
{
	if (!file)
		return;
	if (file->temporary[0])
		unlinkat(file->directory_fd, file->temporary, 0);
	closep(&file->fd);
	free(file->name);
	free(file);
}

int staged_file_overwrite(struct staged_file *file, off_t offset, const void *bytes, size_t size)
{
	return lseek(file->fd, offset, SEEK_SET) < 0 ? -errno
						     : file_write_all(file->fd, bytes, size);
}

int staged_file_append(struct staged_file *file, const void *bytes, size_t size)
{
	int error = file->uses_reserve ? 0 : reserve(file, size);

	error = error ?: staged_file_overwrite(file, file->size, bytes, size);
	if (!error)
		file->size += size;
	return error;
}

static int link_as(const struct staged_file *file, const char *name)
{
	struct fd_path self = file_path_of_fd(file->fd);

	return linkat(AT_FDCWD, self.text, file->directory_fd, name, AT_SYMLINK_FOLLOW) < 0 ? -errno
											    : 0;
}

int staged_file_publish(struct staged_file *file)
{
	bool is_named = file->temporary[0];

	if (ftruncate(file->fd, file->size) < 0)
		return -errno;

	int error = is_named ? -EEXIST : link_as(file, file->name);

	if (error != -EEXIST)
		return error;
	/* A crash must not leave an empty file where a whole one was. */
	if (fdatasync(file->fd) < 0 && errno != EINVAL)
		return -errno;
	if (!is_named) {
		choose_temporary(file);
		error = link_as(file, file->temporary);
		if (error) {
			file->temporary[0] = '\0';
			return error;
		}
	}
	if (renameat(file->directory_fd, file->temporary, file->directory_fd, file->name) < 0)
		return -errno;
	file->temporary[0] = '\0';
	return 0;
}
