/* The libjvm files that we know, by real inode, so that each is planned and armed once. */
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <utlist.h>

#include "binary/debug_file.h"
#include "host/overlay.h"
#include "tracer/internal.h"
#include "util/clock.h"
#include "util/file.h"

/* Each keeps its file system busy, so not every image that ever ran here can stay armed. */
#define IDLE_LIMIT 32

static void libjvm_destroy(struct tracer *tracer, struct known_libjvm *libjvm)
{
	programs_disarm(tracer->programs, &libjvm->probes);
	if (libjvm->change_watch > 0)
		inotify_rm_watch(tracer->changes_fd, libjvm->change_watch);
	DL_DELETE(tracer->libjvms, libjvm);
	probe_plan_deinit(&libjvm->plan);
	inspection_plan_free(libjvm->inspection);
	closep(&libjvm->fd);
	free(libjvm->path);
	free(libjvm);
}

static void evict_idle(struct tracer *tracer)
{
	struct known_libjvm *libjvm, *oldest = NULL;
	int idle = 0;

	DL_FOREACH(tracer->libjvms, libjvm) {
		if (libjvm->users || libjvm->is_pinned)
			continue;
		idle++;
		if (!oldest || libjvm->used_ns < oldest->used_ns)
			oldest = libjvm;
	}
	if (idle > IDLE_LIMIT)
		libjvm_destroy(tracer, oldest);
}

void libjvm_release(struct tracer *tracer, struct known_libjvm *libjvm)
{
	if (!libjvm)
		return;
	libjvm->used_ns = clock_monotonic_ns();
	if (--libjvm->users == 0 && libjvm->is_stale)
		libjvm_destroy(tracer, libjvm);
}

/* The kernel would put our breakpoints into the new content, at the old offsets. */
static void retire_overwritten(struct tracer *tracer, struct known_libjvm *libjvm)
{
	struct jvm *jvm;

	libjvm->is_stale = true;
	libjvm->users++;
	programs_disarm(tracer->programs, &libjvm->probes);
	inotify_rm_watch(tracer->changes_fd, take_value(libjvm->change_watch, 0));
	reason_format(&libjvm->problem, "it was overwritten in place");
	DL_FOREACH(tracer->jvms, jvm) {
		if (jvm->libjvm != libjvm || jvm->has_ended)
			continue;
		programs_disarm(tracer->programs, &jvm->probes);
		if (jvm->is_announced)
			jvm_report_unsupported(jvm, "%s is no longer probed: %s", libjvm->path,
					       libjvm->problem.text);
	}
	libjvm_release(tracer, libjvm);
}

static void read_changes(struct tracer *tracer)
{
	struct known_libjvm *libjvm, *next;
	struct inotify_event event;

	/* Events on a watched file carry no name, and so have one size. */
	while (read(tracer->changes_fd, &event, sizeof(event)) == sizeof(event))
		DL_FOREACH_SAFE(tracer->libjvms, libjvm, next)
			if (event.mask & IN_MODIFY && libjvm->change_watch == event.wd)
				retire_overwritten(tracer, libjvm);
}

static int on_change(struct loop_source *source)
{
	struct tracer *tracer = container_of(source, struct tracer, on_change);

	read_changes(tracer);
	return tracer_settle(tracer);
}

struct known_libjvm *libjvm_lookup(struct tracer *tracer, const struct real_inode *inode)
{
	struct known_libjvm *libjvm;

	read_changes(tracer);
	DL_FOREACH(tracer->libjvms, libjvm) {
		if (!libjvm->is_stale && memcmp(&libjvm->inode, inode, sizeof(*inode)) == 0) {
			libjvm->used_ns = clock_monotonic_ns();
			return libjvm;
		}
	}
	return NULL;
}

static int find_code_delta(struct elf_file *file, uint64_t *ret)
{
	struct elf_symbol symbol;
	uint64_t offset;
	int error = elf_file_export(file, "JNI_CreateJavaVM", &symbol)
			    ?: elf_file_offset_of(file, symbol.address, &offset);

	if (!error)
		*ret = symbol.address - offset;
	return error;
}

static int plan(struct known_libjvm *known, const struct process *process)
{
	_cleanup_(libjvm_freep) struct libjvm *libjvm = NULL;
	_cleanup_close_ int root_fd = process ? openat(process->dir_fd, "root", O_PATH | O_CLOEXEC)
					      : open("/", O_PATH | O_CLOEXEC);
	int error = libjvm_open(known->fd, &known->problem, &libjvm);

	if (error)
		return error;
	known->facts = libjvm->facts;
	if (find_code_delta(libjvm->elf, &known->code_delta) != 0)
		return reason_set(&known->problem, -ENOEXEC, "it exports no JNI_CreateJavaVM");
	debug_file_adopt(libjvm->elf, known->path, root_fd);
	if (inspection_plan_new(libjvm, &known->inspection) != 0)
		return reason_set(&known->problem, -ENOMEM, "out of memory");
	return probe_plan_init(&known->plan, libjvm, &known->problem);
}

static void prepare(struct tracer *tracer, struct known_libjvm *libjvm,
		    const struct process *process)
{
	/* First, so that a write during planning is seen too. */
	libjvm->change_watch =
		inotify_add_watch(tracer->changes_fd, file_path_of_fd(libjvm->fd).text, IN_MODIFY);
	if (plan(libjvm, process) != 0)
		return;
	libjvm->problem.text[0] = '\0';
	/* Unwatched, the inode is not armed for JVMs to come: each gets probes of its own. */
	if (tracer->by_pid || libjvm->facts.supports_checkpoint || libjvm->change_watch < 0)
		return;

	int error = programs_arm(tracer->programs, &libjvm->plan, libjvm->fd, 0, libjvm,
				 &libjvm->probes);

	if (error)
		reason_format(&libjvm->problem, "the kernel refused its uprobes: %s",
			      strerror(-error));
	libjvm->armed_ns = clock_monotonic_ns();
}

struct known_libjvm *libjvm_adopt(struct tracer *tracer, int fd, const char *path,
				  const struct process *process)
{
	struct real_inode inode;
	struct stat status;

	if (fstat(fd, &status) < 0 || programs_inode_of(tracer->programs, fd, &inode) != 0)
		return NULL;

	struct known_libjvm *libjvm = libjvm_lookup(tracer, &inode);

	if (libjvm)
		return libjvm;
	evict_idle(tracer);
	libjvm = malloc(sizeof(*libjvm));
	if (!libjvm)
		return NULL;
	*libjvm = (struct known_libjvm){
		.inode = inode,
		.stat_device = status.st_dev,
		.stat_inode = status.st_ino,
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.path = strdup(path),
		.used_ns = clock_monotonic_ns(),
	};
	DL_APPEND(tracer->libjvms, libjvm);
	if (libjvm->fd < 0 || !libjvm->path) {
		libjvm_destroy(tracer, libjvm);
		return NULL;
	}
	prepare(tracer, libjvm, process);
	log_debug("%s: %zu sites %s", path, libjvm->plan.sites.count, libjvm->problem.text);
	return libjvm;
}

static bool is_same_inode(struct tracer *tracer, int fd, const struct real_inode *wanted)
{
	struct real_inode inode;

	return fd >= 0 && programs_inode_of(tracer->programs, fd, &inode) == 0 &&
	       memcmp(&inode, wanted, sizeof(inode)) == 0;
}

/* After a copy-up, even map_files opens the upper copy, while the process runs the lower one. */
static int open_mapped(struct tracer *tracer, const struct process *process,
		       const struct mapping *mapping, const struct real_inode *inode)
{
	_cleanup_(path_list_deinit) struct path_list layers = {0};
	_cleanup_close_ int direct = mapping_open(process, mapping);

	if (is_same_inode(tracer, direct, inode))
		return take_fd(direct);
	overlay_lower_paths(process, mapping, &layers);
	array_for_each(path, &layers) {
		_cleanup_close_ int lower = file_open_regular(AT_FDCWD, *path);

		if (is_same_inode(tracer, lower, inode))
			return take_fd(lower);
	}
	return direct < 0 ? direct : -ESTALE;
}

struct known_libjvm *libjvm_of_mapping(struct tracer *tracer, const struct process *process,
				       const struct mapping *mapping, struct reason *reason)
{
	struct real_inode inode;
	int error = programs_inode_at(tracer->programs, process->pid, mapping->start, &inode);
	_cleanup_close_ int fd = -1;

	if (!error) {
		struct known_libjvm *known = libjvm_lookup(tracer, &inode);

		if (known)
			return known;
		fd = open_mapped(tracer, process, mapping, &inode);
	} else {
		/* The iterator skips a process whose first thread has exited. */
		fd = mapping_open(process, mapping);
	}
	if (fd == -ESTALE)
		reason_format(reason, "it was copied up, and its lower layer is out of our reach");
	else
		reason_format(reason, "it cannot be opened: %s", strerror(fd < 0 ? -fd : ENOMEM));
	return fd < 0 ? NULL : libjvm_adopt(tracer, fd, mapping->path, process);
}

static void arm_in_advance(struct tracer *tracer, const char *path)
{
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, path);
	struct known_libjvm *libjvm = fd < 0 ? NULL : libjvm_adopt(tracer, fd, path, NULL);

	/* One that cannot be armed is reported if a JVM ever runs it. */
	if (libjvm)
		libjvm->is_pinned = true;
}

int libjvms_init(struct tracer *tracer)
{
	tracer->changes_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	int error = tracer->changes_fd < 0 ? -errno
					   : loop_add(tracer->loop, &tracer->on_change,
						      tracer->changes_fd, on_change);

	if (error)
		return log_error(
			error,
			"cannot watch files for changes: %s; raise fs.inotify.max_user_instances",
			strerror(-error));
	array_for_each(path, tracer->options.libjvms)
		arm_in_advance(tracer, *path);
	return 0;
}

void libjvms_deinit(struct tracer *tracer)
{
	while (tracer->libjvms)
		libjvm_destroy(tracer, tracer->libjvms);
	loop_remove(&tracer->on_change);
	closep(&tracer->changes_fd);
}
