#include "tracer/libjvms.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <utlist.h>

#include "host/overlay.h"
#include "util/clock.h"
#include "util/file.h"

/* Each keeps its file system busy, so not every image that ever ran here can stay armed. */
#define IDLE_LIMIT 32

static void destroy(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	programs_disarm(libjvms->programs, &libjvm->probes);
	if (libjvm->change_watch > 0)
		inotify_rm_watch(libjvms->changes_fd, libjvm->change_watch);
	DL_DELETE(libjvms->known, libjvm);
	catalogue_put(&libjvms->catalogue, libjvm->entry);
	free(libjvm->path);
	free(libjvm);
}

static void evict_idle(struct libjvms *libjvms)
{
	struct known_libjvm *libjvm, *oldest = NULL;
	int idle = 0;

	DL_FOREACH(libjvms->known, libjvm) {
		if (libjvm->jvms || libjvm->is_pinned)
			continue;
		idle++;
		if (!oldest || libjvm->used_ns < oldest->used_ns)
			oldest = libjvm;
	}
	if (idle > IDLE_LIMIT)
		destroy(libjvms, oldest);
}

void libjvms_assign(struct jvm *jvm, struct known_libjvm *libjvm)
{
	if (!libjvm)
		return;
	jvm->libjvm = libjvm;
	jvm->analysis = libjvm->entry->error ? NULL : &libjvm->entry->analysis;
	DL_APPEND(libjvm->jvms, jvm);
}

void libjvms_unassign(struct libjvms *libjvms, struct jvm *jvm)
{
	struct known_libjvm *libjvm = jvm->libjvm;

	if (!libjvm)
		return;
	programs_disarm(libjvms->programs, &jvm->probes);
	DL_DELETE(libjvm->jvms, jvm);
	libjvm->used_ns = clock_monotonic_ns();
	if (!libjvm->jvms && libjvm->is_overwritten)
		destroy(libjvms, libjvm);
}

static int arm(struct libjvms *libjvms, struct known_libjvm *libjvm, pid_t pid,
	       struct probe_set *set)
{
	return programs_arm(libjvms->programs, &libjvm->entry->analysis.probes, libjvm->entry->fd,
			    pid, libjvm, set);
}

int libjvms_arm_jvm(struct libjvms *libjvms, struct jvm *jvm)
{
	return arm(libjvms, jvm->libjvm, jvm->identity.pid, &jvm->probes);
}

static void disarm(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	struct jvm *jvm;

	programs_disarm(libjvms->programs, &libjvm->probes);
	DL_FOREACH(libjvm->jvms, jvm)
		programs_disarm(libjvms->programs, &jvm->probes);
}

void libjvms_disarm_all(struct libjvms *libjvms)
{
	struct known_libjvm *libjvm;

	DL_FOREACH(libjvms->known, libjvm)
		disarm(libjvms, libjvm);
}

/* The kernel would put our breakpoints into the new content, at the old offsets. */
static void on_overwritten(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	struct jvm *jvm;

	libjvm->is_overwritten = true;
	disarm(libjvms, libjvm);
	catalogue_forget(libjvm->entry);
	inotify_rm_watch(libjvms->changes_fd, take_value(libjvm->change_watch, 0));
	reason_format(&libjvm->problem, "it was overwritten in place");
	DL_FOREACH(libjvm->jvms, jvm)
		if (jvm->is_announced && !jvm->end_ns)
			jvm_report_unsupported(jvm, "%s is no longer probed: %s", libjvm->path,
					       libjvm->problem.text);
	if (!libjvm->jvms)
		destroy(libjvms, libjvm);
}

void libjvms_read_changes(struct libjvms *libjvms)
{
	struct known_libjvm *libjvm, *next;
	struct inotify_event event;

	/* Events on a watched file carry no name, and so have one size. */
	while (read(libjvms->changes_fd, &event, sizeof(event)) == sizeof(event))
		DL_FOREACH_SAFE(libjvms->known, libjvm, next)
			if (event.mask & IN_MODIFY && libjvm->change_watch == event.wd)
				on_overwritten(libjvms, libjvm);
}

struct known_libjvm *libjvms_find(struct libjvms *libjvms, const struct real_inode *inode)
{
	struct known_libjvm *libjvm;

	libjvms_read_changes(libjvms);
	DL_FOREACH(libjvms->known, libjvm) {
		if (!libjvm->is_overwritten && memcmp(&libjvm->inode, inode, sizeof(*inode)) == 0) {
			libjvm->used_ns = clock_monotonic_ns();
			return libjvm;
		}
	}
	return NULL;
}

static void arm_inode(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	/* Unwatched, the inode is not armed for JVMs to come: each gets probes of its own. */
	if (!libjvms->arms_inodes || libjvm->problem.text[0] ||
	    libjvm->entry->analysis.facts.supports_checkpoint || libjvm->change_watch < 0)
		return;

	int error = arm(libjvms, libjvm, 0, &libjvm->probes);

	if (error)
		reason_format(&libjvm->problem, "the kernel refused its uprobes: %s",
			      strerror(-error));
	libjvm->armed_ns = clock_monotonic_ns();
}

struct known_libjvm *libjvms_add(struct libjvms *libjvms, int fd, const char *path,
				 const struct process *process)
{
	struct real_inode inode;

	if (programs_inode_of(libjvms->programs, fd, &inode) != 0)
		return NULL;

	struct known_libjvm *libjvm = libjvms_find(libjvms, &inode);

	if (libjvm)
		return libjvm;
	evict_idle(libjvms);
	libjvm = malloc(sizeof(*libjvm));
	if (!libjvm)
		return NULL;
	*libjvm = (struct known_libjvm){
		.inode = inode,
		.file = file_identity_of(fd),
		.catalogue = &libjvms->catalogue,
		.path = strdup(path),
		/* Before the analysis, so that a write during that is seen too. */
		.change_watch =
			inotify_add_watch(libjvms->changes_fd, file_path_of_fd(fd).text, IN_MODIFY),
		.used_ns = clock_monotonic_ns(),
	};
	DL_APPEND(libjvms->known, libjvm);

	const struct analysis_request request = {fd, path, ANALYSIS_PROBES};
	struct catalogue_entry *entry = libjvm->entry =
		catalogue_get(&libjvms->catalogue, &request, process);

	if (!entry || !libjvm->path) {
		destroy(libjvms, libjvm);
		return NULL;
	}
	libjvm->problem = entry->error ? entry->reason : entry->analysis.probes_problem;
	arm_inode(libjvms, libjvm);
	log_debug("%s: %zu sites %s", path, entry->analysis.probes.sites.count,
		  libjvm->problem.text);
	return libjvm;
}

static bool is_same_inode(struct programs *programs, int fd, const struct real_inode *wanted)
{
	struct real_inode inode;

	return fd >= 0 && programs_inode_of(programs, fd, &inode) == 0 &&
	       memcmp(&inode, wanted, sizeof(inode)) == 0;
}

/* After a copy-up, even map_files opens the upper copy, while the process runs the lower one. */
static int open_mapped(struct programs *programs, const struct process *process,
		       const struct mapping *mapping, const struct real_inode *inode)
{
	_cleanup_(path_list_deinit) struct path_list layers = {0};
	_cleanup_close_ int direct = mapping_open(process, mapping);

	if (is_same_inode(programs, direct, inode))
		return take_fd(direct);
	overlay_lower_paths(process, mapping, &layers);
	array_for_each(path, &layers) {
		_cleanup_close_ int lower = file_open_regular(AT_FDCWD, *path);

		if (is_same_inode(programs, lower, inode))
			return take_fd(lower);
	}
	return direct < 0 ? direct : -ESTALE;
}

struct known_libjvm *libjvms_add_mapped(struct libjvms *libjvms, const struct process *process,
					const struct mapping *mapping, struct reason *reason)
{
	struct real_inode inode;
	int error = programs_inode_at(libjvms->programs, process->pid, mapping->start, &inode);
	_cleanup_close_ int fd = -1;

	if (!error) {
		struct known_libjvm *known = libjvms_find(libjvms, &inode);

		if (known)
			return known;
		fd = open_mapped(libjvms->programs, process, mapping, &inode);
	} else {
		/* The iterator skips a process whose first thread has exited. */
		fd = mapping_open(process, mapping);
	}
	if (fd == -ESTALE)
		reason_format(reason, "it was copied up, and its lower layer is out of our reach");
	else
		reason_format(reason, "it cannot be opened: %s", strerror(fd < 0 ? -fd : ENOMEM));
	return fd < 0 ? NULL : libjvms_add(libjvms, fd, mapping->path, process);
}

void libjvms_pin(struct libjvms *libjvms, const char *path)
{
	_cleanup_close_ int fd = file_open_regular(AT_FDCWD, path);
	struct known_libjvm *libjvm = fd < 0 ? NULL : libjvms_add(libjvms, fd, path, NULL);

	if (libjvm)
		libjvm->is_pinned = true;
}

void libjvms_deinit(struct libjvms *libjvms)
{
	while (libjvms->known)
		destroy(libjvms, libjvms->known);
	catalogue_deinit(&libjvms->catalogue);
	closep(&libjvms->changes_fd);
}
