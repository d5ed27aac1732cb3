#include "tracer/libjvm_job.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/sysmacros.h>

#include "host/file_system.h"
#include "host/overlay.h"
#include "tracer/loading.h"
#include "util/file.h"
#include "util/text.h"

/* As the kernel packs a device's number inside. */
#define MINOR_BITS 20

static bool is_the_mapped_inode(const struct libjvm_job *job, int fd)
{
	const struct file_identity file = file_identity_of(fd);
	uint32_t device = job->inode.device;
	struct real_inode inode;

	/* That spares a child process. An overlay or btrfs shows another device. */
	if (file.inode == job->inode.number &&
	    file.device == makedev(device >> MINOR_BITS, device % (1 << MINOR_BITS)))
		return true;
	return fd >= 0 && real_inode_of(job->finder_fd, fd, &inode) == 0 &&
	       real_inode_equals(&inode, &job->inode);
}

/* The path is the target's choice, so nothing else that lies there is opened. */
static int open_if_mapped_inode(const struct libjvm_job *job, const char *path)
{
	_cleanup_close_ int path_fd = open(path, O_PATH | O_CLOEXEC);

	/* An overlay may put the layer's number into the high bits. */
	if (path_fd < 0 || (uint32_t)file_identity_of(path_fd).inode != (uint32_t)job->inode.number)
		return -ENOENT;

	_cleanup_close_ int fd = file_reopen_regular(path_fd);

	return is_the_mapped_inode(job, fd) ? take_fd(fd) : -ENOENT;
}

/*
 * The same inode, by a path of the host's. An open file keeps the mount that it was opened through,
 * and a container's overlay keeps all that the container has written. Also, after a copy-up even
 * map_files opens the upper copy, while the process runs the lower one.
 */
static int open_on_host(const struct libjvm_job *job, int direct)
{
	_cleanup_(path_list_deinit) struct path_list paths = {0};

	if (direct < 0 || file_system_of(direct) == OVERLAYFS_SUPER_MAGIC)
		overlay_lower_paths(&job->job.process, &(struct mapping){.path = job->path},
				    &paths);
	host_path_find(job->path, &paths);
	array_for_each(path, &paths) {
		int fd = open_if_mapped_inode(job, *path);

		if (fd >= 0)
			return fd;
	}
	return -ENOENT;
}

static int open_held(struct libjvm_job *job)
{
	_cleanup_close_ int fd = file_reopen_regular(job->held_fd);
	char path[PATH_MAX] = "";

	if (fd < 0 || readlink(file_path_of_fd(fd).text, path, sizeof(path) - 1) < 0)
		return -ENOENT;
	return text_replace(&job->path, path) ?: take_fd(fd);
}

static int open_loaded(struct libjvm_job *job)
{
	_cleanup_(maps_deinit) struct maps maps = {0};
	const struct process *process = &job->job.process;
	const struct mapping *mapping;
	_cleanup_close_ int fd = loading_open(process, &job->load, &maps, &mapping);

	if (fd < 0)
		return fd;
	job->has_inode = true;
	return real_inode_at(job->finder_fd, process->pid, job->load.address, &job->inode)
		       ?: text_replace(&job->path, mapping->path) ?: take_fd(fd);
}

static int open_directly(struct libjvm_job *job)
{
	if (job->held_fd >= 0)
		return open_held(job);
	if (job->load.address)
		return open_loaded(job);
	return job->mapping.end ? mapping_open(&job->job.process, &job->mapping)
				: file_open_regular(AT_FDCWD, job->path);
}

/* Takes over `direct`, which may be an error. */
static int reopen_to_keep(struct libjvm_job *job, int direct)
{
	_cleanup_close_ int fd = direct;

	if (job->job.process.dir_fd < 0)
		return take_fd(fd);

	int on_host = open_on_host(job, fd);

	job->is_borrowed = on_host < 0;
	if (on_host >= 0 || fd < 0)
		return on_host >= 0 ? on_host : fd;
	return !job->has_inode || is_the_mapped_inode(job, fd) ? take_fd(fd) : -ESTALE;
}

static int add_entry(struct libjvm_job *job, int fd)
{
	const struct process *process = job->job.process.dir_fd < 0 ? NULL : &job->job.process;
	const struct analysis_request request = {
		fd, job->path, ANALYSIS_PROBES | ANALYSIS_FIELDS | ANALYSIS_STACKS,
		.process = process};

	if (!job->load.address) {
		struct catalogue_entry *entry = catalogue_get(&job->catalogue, &request, process);

		if (!entry)
			return -ENOMEM;
		closep(&entry->fd);
		job->new_build = libjvm_build_new(fd, &entry->analysis);
		return 0;
	}

	_cleanup_close_ int root_fd = openat(job->job.process.dir_fd, "root", O_PATH | O_CLOEXEC);
	struct libjvm_build **build =
		array_find(known, &job->builds, libjvm_build_matches(*known, &request, root_fd));

	if (!build)
		return -ENOEXEC;
	job->copy_of = *build;
	return catalogue_add_copy(&job->catalogue, fd, &(*build)->analysis);
}

static int analyse(struct libjvm_job *job)
{
	_cleanup_close_ int fd = open_directly(job);
	int error = job->has_inode && job->mapping.end ? 0
		    : fd < 0			       ? fd
		    : job->has_inode		       ? 0
				     : real_inode_of(job->finder_fd, fd, &job->inode);

	if (error || array_find(known, &job->known, real_inode_equals(known, &job->inode)))
		return error;
	if (job->held_fd >= 0 && !libjvm_is_hotspot(fd))
		return -ENOEXEC;
	fd = reopen_to_keep(job, take_fd(fd));
	if (fd < 0)
		return fd;
	job->job.path_fd = open(file_path_of_fd(fd).text, O_PATH | O_CLOEXEC);
	if (job->job.path_fd < 0)
		return -errno;
	/* Before the analysis, so that a write during that is seen too. */
	job->change_watch = inotify_add_watch(job->changes_fd, file_path_of_fd(fd).text, IN_MODIFY);
	return add_entry(job, fd);
}

void libjvm_job_run(struct helper_job *base)
{
	struct libjvm_job *job = container_of(base, struct libjvm_job, job);
	int error = analyse(job);

	if (error == -ESTALE)
		reason_format(
			&job->problem,
			"its container has rewritten it, and the image's original cannot be opened");
	else if (error)
		reason_format(&job->problem, "it cannot be opened: %s", strerror(-error));
}

void libjvm_job_deinit(struct libjvm_job *job)
{
	catalogue_deinit(&job->catalogue);
	array_deinit(&job->known);
	build_list_deinit(&job->builds);
	libjvm_build_put(job->new_build);
	free(job->path);
}
