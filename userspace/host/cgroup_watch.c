#include "host/cgroup_watch.h"

#include <limits.h>
#include <sys/inotify.h>

#include "util/cleanup.h"
#include "util/text.h"

/* From the top down, so that a directory is either found or heard of. */
static int watch_ancestors(int fd, const struct target_cgroup *cgroup)
{
	for (const char *slash = cgroup->directory + cgroup->mount_length;
	     (slash = strchr(slash, '/')); slash++) {
		_cleanup_free_ char *above = strndup(cgroup->directory, slash - cgroup->directory);

		if (!above)
			return -ENOMEM;
		if (inotify_add_watch(fd, above, IN_CREATE | IN_DELETE | IN_ONLYDIR) < 0)
			return errno == ENOENT ? 0 : -errno;
	}
	return 0;
}

static int watch_all(int fd, const struct target_cgroups *cgroups)
{
	int error = 0;

	array_for_each(cgroup, cgroups)
		error = error ?: watch_ancestors(fd, cgroup);
	return error;
}

int cgroup_watch_open(const struct target_cgroups *cgroups)
{
	_cleanup_close_ int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	return fd < 0 ? -errno : watch_all(fd, cgroups) ?: take_fd(fd);
}

static bool is_on_a_path(const struct target_cgroups *cgroups, const char *name)
{
	array_for_each(cgroup, cgroups) {
		for (const char *slash = cgroup->directory + cgroup->mount_length;
		     (slash = strchr(slash, '/')); slash++) {
			const char *rest = text_after(slash + 1, name);

			if (rest && (!*rest || *rest == '/'))
				return true;
		}
	}
	return false;
}

int cgroup_watch_read(int fd, const struct target_cgroups *cgroups)
{
	_Alignas(struct inotify_event) char bytes[4096];
	bool was_made = false, came_and_went = false;

	for (ssize_t size; (size = read(fd, bytes, sizeof(bytes))) > 0;) {
		for (const char *at = bytes; at < bytes + size;) {
			const struct inotify_event *event = (const void *)at;

			at += sizeof(*event) + event->len;
			came_and_went |= (event->mask & IN_Q_OVERFLOW) != 0;
			if (!event->len || !is_on_a_path(cgroups, event->name))
				continue;
			came_and_went |= was_made && event->mask & IN_DELETE;
			was_made |= (event->mask & IN_CREATE) != 0;
		}
	}
	return watch_all(fd, cgroups) ?: came_and_went;
}
