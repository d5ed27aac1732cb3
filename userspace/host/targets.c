#include "host/targets.h"

#include <fcntl.h>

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

/* Takes a directory, if it is one of the mount's. */
static int open_directory(const struct mount_entry *mount, const char *directory,
			  struct target_cgroup *ret)
{
	_cleanup_free_ char *real = realpath(directory, NULL);
	const char *rest = real ? cgroup_below(real, mount->point) : NULL;

	if (!rest)
		return !real && errno == EACCES ? -EACCES : -ENOENT;
	/* /proc would spell its processes' cgroups otherwise than this mount does. */
	if (text_after(mount->root, "/.."))
		return -EXDEV;

	_cleanup_close_ int fd = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const char *root = *rest && text_equals(mount->root, "/") ? "" : mount->root;
	char *path;

	if (fd < 0)
		return -errno;
	if (asprintf(&path, "%s%s", root, rest) < 0)
		return -ENOMEM;
	*ret = (struct target_cgroup){path, take_fd(fd)};
	return 0;
}

static int open_name(const struct mount_entry *mount, const char *name, struct target_cgroup *ret)
{
	const char *rest = *name == '/' ? cgroup_below(name, mount->root) : name;
	char directory[PATH_MAX];

	if (!rest)
		return -ENOENT;
	if (snprintf(directory, sizeof(directory), "%s/%s", mount->point, rest) >= PATH_MAX)
		return -ENAMETOOLONG;
	return open_directory(mount, directory, ret);
}

static int open_cgroup(const char *path, struct reason *reason, struct target_cgroup *ret)
{
	_cleanup_(mounts_deinit) struct mounts mounts = {0};
	int error = mounts_read(AT_FDCWD, "/proc/self/mountinfo", "cgroup2", &mounts);

	if (error)
		return reason_set(reason, error, "cannot read the mounts: %s", strerror(-error));
	if (mounts.count == 0)
		return reason_set(reason, -ENOTSUP, "cgroup v2 is not mounted on this host");
	error = -ENOENT;
	array_for_each(mount, &mounts)
		if (error == -ENOENT)
			error = open_directory(mount, path, ret);
	array_for_each(mount, &mounts)
		if (error == -ENOENT && *path)
			error = open_name(mount, path, ret);
	if (error == -ENOENT || error == -ENOTDIR)
		return reason_set(reason, error, "'%s' is no cgroup of the v2 hierarchy at %s",
				  path, mounts.items[0].point);
	if (error == -EXDEV)
		return reason_set(
			reason, error,
			"'%s' was mounted outside our cgroup namespace; run in the host's", path);
	if (error)
		return reason_set(reason, error, "cannot open the cgroup '%s': %s", path,
				  strerror(-error));
	return 0;
}

static void target_cgroup_deinit(struct target_cgroup *cgroup)
{
	free(take_ptr(cgroup->path));
	closep(&cgroup->fd);
}

int targets_add_cgroup(struct targets *targets, const char *path, bool exclude,
		       struct reason *reason)
{
	struct target_cgroup cgroup = {.fd = -1};
	int error = open_cgroup(path, reason, &cgroup);

	if (error)
		return error;
	if (array_push(exclude ? &targets->excluded : &targets->included, cgroup) == 0)
		return 0;
	target_cgroup_deinit(&cgroup);
	return reason_set(reason, -ENOMEM, "out of memory");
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
