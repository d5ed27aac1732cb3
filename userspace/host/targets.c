#include "host/targets.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "host/cgroup.h"
#include "host/mounts.h"
#include "util/cleanup.h"
#include "util/parse.h"
#include "util/text.h"

int targets_add_pids(struct targets *targets, const char *text, struct reason *reason)
{
	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;

	if (!copy)
		return reason_set(reason, -ENOMEM, "out of memory");
	for (const char *word; (word = strsep(&rest, ","));) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;
		uint64_t pid;

		if (parse_unsigned(word, INT32_MAX, &pid) != 0 || pid == 0)
			return reason_set(reason, -EINVAL, "'%s' is not a process id", word);
		/* top -H and thread dumps show the ids of threads. */
		if (process_open(pid, &process) == 0)
			pid = process.pid;
		if (!pid_list_has(&targets->pids, pid) && array_push(&targets->pids, pid))
			return reason_set(reason, -ENOMEM, "out of memory");
	}
	return 0;
}

static void target_cgroup_deinit(struct target_cgroup *cgroup)
{
	free(take_ptr(cgroup->path));
	free(take_ptr(cgroup->directory));
}

/* As realpath(), but the last names need not exist. */
static int resolve_missing(const char *path, char real[PATH_MAX])
{
	_cleanup_free_ char *start = strdup(path);
	size_t length = strlen(path);

	if (!start)
		return -ENOMEM;
	while (!realpath(length ? start : *path == '/' ? "/" : ".", real)) {
		if (errno != ENOENT || !length)
			return -errno;
		length = (strrchr(start, '/') ?: start) - start;
		start[length] = '\0';
	}
	for (const char *name = path + length; *(name += strspn(name, "/")); name += length) {
		size_t used = strlen(real);

		length = strcspn(name, "/");
		if (length <= 2 && strspn(name, ".") == length)
			return -ENOENT;
		if (length > NAME_MAX || used + 1 + length >= PATH_MAX)
			return -ENAMETOOLONG;
		snprintf(real + used, PATH_MAX - used, "/%.*s", (int)length, name);
	}
	return 0;
}

static size_t count_names(const char *path)
{
	size_t count = 0;

	for (; *path; path++)
		count += *path == '/';
	return count;
}

/* Takes a directory, if it is one of the mount's. */
static int take_directory(const struct mount_entry *mount, const char *directory, bool must_exist,
			  struct target_cgroup *ret)
{
	char real[PATH_MAX];
	int error = resolve_missing(directory, real);
	const char *rest = error ? NULL : cgroup_below(real, mount->point);
	struct stat top;

	if (!rest)
		return error == -EACCES ? error : -ENOENT;

	_cleanup_close_ int fd = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if ((fd < 0 && (must_exist || errno != ENOENT)) || stat(mount->point, &top) < 0)
		return -errno;
	/* /proc would spell its processes' cgroups otherwise than this mount does. */
	if (text_after(mount->root, "/.."))
		return -EXDEV;
	if (count_names(rest) > TARGET_CGROUP_DEPTH_LIMIT)
		return -ENAMETOOLONG;

	const char *root = *rest && text_equals(mount->root, "/") ? "" : mount->root;
	_cleanup_free_ char *copy = strdup(real);
	char *path;

	if (!copy || asprintf(&path, "%s%s", root, rest) < 0)
		return -ENOMEM;
	*ret = (struct target_cgroup){path, take_ptr(copy), strlen(real) - strlen(rest),
				      top.st_ino};
	return 0;
}

static int take_name(const struct mount_entry *mount, const char *name, bool must_exist,
		     struct target_cgroup *ret)
{
	const char *rest = *name == '/' ? cgroup_below(name, mount->root) : name;
	char directory[PATH_MAX];

	if (!rest)
		return -ENOENT;
	if (snprintf(directory, sizeof(directory), "%s/%s", mount->point, rest) >= PATH_MAX)
		return -ENAMETOOLONG;
	return take_directory(mount, directory, must_exist, ret);
}

/* Whether its first name is a file here, and no cgroup: /tmp/x, or a v1 hierarchy's directory. */
static bool leads_elsewhere(const struct mount_entry *mount, const char *path)
{
	_cleanup_(target_cgroup_deinit) struct target_cgroup cgroup = {0};
	size_t slashes = strspn(path, "/");
	char first[PATH_MAX];

	snprintf(first, sizeof(first), "%.*s", (int)(slashes + strcspn(path + slashes, "/")), path);
	return access(first, F_OK) == 0 && take_name(mount, first, true, &cgroup) != 0;
}

static int take_path(const struct mounts *mounts, const char *path, bool must_exist,
		     struct target_cgroup *ret)
{
	int error = -ENOENT;

	array_for_each(mount, mounts)
		if (error == -ENOENT)
			error = take_directory(mount, path, must_exist, ret);
	array_for_each(mount, mounts)
		if (error == -ENOENT && (must_exist || !leads_elsewhere(mount, path)))
			error = take_name(mount, path, must_exist, ret);
	return error;
}

static int find_cgroup(const char *path, struct reason *reason, struct target_cgroup *ret)
{
	_cleanup_(mounts_deinit) struct mounts mounts = {0};
	int error = mounts_read(AT_FDCWD, "/proc/self/mountinfo", "cgroup2", &mounts);

	if (error)
		return reason_set(reason, error, "cannot read the mounts: %s", strerror(-error));
	if (mounts.count == 0)
		return reason_set(reason, -ENOTSUP, "cgroup v2 is not mounted on this host");
	error = *path ? take_path(&mounts, path, true, ret) : -ENOTDIR;
	if (error == -ENOENT)
		error = take_path(&mounts, path, false, ret);
	if (error == -ENOENT || error == -ENOTDIR)
		return reason_set(reason, error, "'%s' is not a cgroup of the v2 hierarchy at %s",
				  path, mounts.items[0].point);
	if (error == -EXDEV)
		return reason_set(
			reason, error,
			"'%s' was mounted outside jvmsnoop's cgroup namespace; run it in the host's",
			path);
	if (error)
		return reason_set(reason, error, "cannot open the cgroup '%s': %s", path,
				  strerror(-error));
	return 0;
}

int targets_add_cgroup(struct targets *targets, const char *path, bool exclude,
		       struct reason *reason)
{
	struct target_cgroup cgroup = {0};
	int error = find_cgroup(path, reason, &cgroup);

	if (error)
		return error;
	if (array_push(exclude ? &targets->excluded : &targets->included, cgroup) == 0)
		return 0;
	target_cgroup_deinit(&cgroup);
	return reason_set(reason, -ENOMEM, "out of memory");
}

int target_cgroup_open(const struct target_cgroup *cgroup)
{
	int fd = open(cgroup->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int require_all(const struct target_cgroups *cgroups, struct reason *reason)
{
	array_for_each(cgroup, cgroups)
		if (access(cgroup->directory, F_OK) != 0)
			return reason_set(
				reason, -ENOENT, "'%s' is not a cgroup of the v2 hierarchy at %.*s",
				cgroup->path, (int)cgroup->mount_length, cgroup->directory);
	return 0;
}

int targets_require_cgroups(const struct targets *targets, struct reason *reason)
{
	return require_all(&targets->included, reason) ?: require_all(&targets->excluded, reason);
}

void targets_deinit(struct targets *targets)
{
	array_for_each(cgroup, &targets->included)
		target_cgroup_deinit(cgroup);
	array_for_each(cgroup, &targets->excluded)
		target_cgroup_deinit(cgroup);
	array_deinit(&targets->included);
	array_deinit(&targets->excluded);
	array_deinit(&targets->pids);
}

bool targets_match(const struct targets *targets, const struct process *process)
{
	_cleanup_(cgroup_deinit) struct cgroup cgroup = {0};
	bool wanted = pid_list_has(&targets->pids, process->pid) ||
		      (!targets->pids.count && !targets->included.count);

	if (!targets->excluded.count && (wanted || !targets->included.count))
		return wanted;
	/* A process whose cgroup is not known may be an excluded one. */
	if (cgroup_read(process, &cgroup) != 0 || !cgroup.unified)
		return false;
	array_for_each(excluded, &targets->excluded)
		if (cgroup_below(cgroup.path, excluded->path))
			return false;
	array_for_each(included, &targets->included)
		wanted |= cgroup_below(cgroup.path, included->path) != NULL;
	return wanted;
}
