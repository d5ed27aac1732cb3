#include "tracer/libjvms.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/inotify.h>
#include <utlist.h>

#include "host/file_system.h"
#include "tracer/libjvm_job.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

/* Each keeps its file system busy, so not every image that ever ran here can stay armed. */
#define IDLE_LIMIT 32
#define RELEASE_PERIOD_NS (2 * NS_PER_S)
/* A file that has just been found may wait this long for its JVM. */
#define GRACE_NS NS_PER_S

struct opening {
	struct libjvm_job job;
	struct libjvms *libjvms;
	struct jvm *jvm;	 /* may be NULL */
	struct real_inode inode; /* zeroed if only the helper will know */
	bool pins, is_done;
	struct opening *prev, *next;
};

static void disarm_inode(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	if (libjvm->probes.id)
		programs_mute_loads(libjvms->programs, &libjvm->inode, false);
	programs_disarm(libjvms->programs, &libjvm->probes);
}

/* One inode has one watch, whoever asks, and an overlay's inode outlasts a copy-up. */
static void unwatch(struct libjvms *libjvms, int watch)
{
	const struct known_libjvm *libjvm;
	const struct opening *opening;

	DL_FOREACH(libjvms->known, libjvm)
		if (libjvm->change_watch == watch)
			return;
	DL_FOREACH(libjvms->openings, opening)
		if (opening->job.change_watch == watch)
			return;
	if (watch > 0)
		inotify_rm_watch(libjvms->changes_fd, watch);
}

static void destroy(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	helper_queue_cancel(libjvms->helpers, &libjvm->check.queue);
	disarm_inode(libjvms, libjvm);
	DL_DELETE(libjvms->known, libjvm);
	unwatch(libjvms, libjvm->change_watch);
	catalogue_put(&libjvms->catalogue, libjvm->entry);
	free(libjvm->path);
	free(libjvm->held_as);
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

static void watch_idle(struct libjvms *libjvms)
{
	if (!take_value(libjvms->is_timer_set, true))
		loop_set_timer(libjvms->timer, clock_monotonic_ns() + RELEASE_PERIOD_NS);
}

/* It changes when the file is deleted or its mount detached, and no file system is asked for it. */
static char *name_of(int fd)
{
	char name[PATH_MAX];
	ssize_t size = readlink(file_path_of_fd(fd).text, name, sizeof(name));

	return size < 0 ? NULL : strndup(name, size);
}

void libjvms_release_gone(struct libjvms *libjvms)
{
	struct known_libjvm *libjvm, *next;

	libjvms->is_timer_set = false;
	DL_FOREACH_SAFE(libjvms->known, libjvm, next) {
		if (libjvm->jvms || libjvm->is_pinned)
			continue;

		_cleanup_free_ char *name = libjvm->held_as ? name_of(libjvm->entry->fd) : NULL;

		if ((name && text_equals(name, libjvm->held_as)) ||
		    clock_monotonic_ns() - libjvm->used_ns < GRACE_NS)
			watch_idle(libjvms);
		else
			destroy(libjvms, libjvm);
	}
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
	if (!libjvm->jvms && libjvm->is_withdrawn)
		destroy(libjvms, libjvm);
	else if (!libjvm->jvms && !libjvm->is_pinned)
		watch_idle(libjvms);
}

static int arm(struct libjvms *libjvms, struct known_libjvm *libjvm, pid_t pid,
	       struct probe_set *set)
{
	return programs_arm(libjvms->programs, &libjvm->entry->analysis.probes, libjvm->entry->fd,
			    pid, libjvm, set);
}

int libjvms_arm_jvm(struct libjvms *libjvms, struct jvm *jvm)
{
	return libjvms->is_stopped ? 0 : arm(libjvms, jvm->libjvm, jvm->identity.pid, &jvm->probes);
}

static void disarm(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	struct jvm *jvm;

	disarm_inode(libjvms, libjvm);
	DL_FOREACH(libjvm->jvms, jvm)
		programs_disarm(libjvms->programs, &jvm->probes);
}

void libjvms_stop(struct libjvms *libjvms)
{
	struct known_libjvm *libjvm;

	libjvms->is_stopped = true;

	DL_FOREACH(libjvms->known, libjvm)
		disarm(libjvms, libjvm);
}

/* Its plan is not, or is no longer, the file's. The next JVM has it analysed again. */
static void withdraw(struct libjvms *libjvms, struct known_libjvm *libjvm, const char *why)
{
	struct jvm *jvm;

	libjvm->is_withdrawn = true;
	disarm(libjvms, libjvm);
	catalogue_forget(libjvm->entry);
	unwatch(libjvms, take_value(libjvm->change_watch, 0));
	helper_queue_cancel(libjvms->helpers, &libjvm->check.queue);
	reason_format(&libjvm->problem, "%s", why);
	DL_FOREACH(libjvm->jvms, jvm)
		if (jvm->is_announced && !jvm->end_ns)
			jvm_report_unsupported(jvm, "%s is no longer probed: %s", libjvm->path,
					       libjvm->problem.text);
	if (!libjvm->jvms)
		destroy(libjvms, libjvm);
}

static bool has_changed_early(const struct libjvms *libjvms, int change_watch)
{
	return array_find(watch, &libjvms->early_changes, *watch == change_watch);
}

void libjvms_read_changes(struct libjvms *libjvms)
{
	struct known_libjvm *libjvm, *next;
	struct inotify_event event;

	/* Events on a watched file carry no name, and so have one size. */
	while (read(libjvms->changes_fd, &event, sizeof(event)) == sizeof(event)) {
		/* Also IN_IGNORED: a helper may have been given a watch just as it was removed. */
		if (libjvms->openings && !has_changed_early(libjvms, event.wd))
			(void)array_push(&libjvms->early_changes, event.wd);
		if (!(event.mask & IN_MODIFY))
			continue;
		/* The kernel would put our breakpoints into the new content, at the old offsets. */
		DL_FOREACH_SAFE(libjvms->known, libjvm, next)
			if (libjvm->change_watch == event.wd)
				withdraw(libjvms, libjvm, "it was overwritten in place");
	}
}

struct known_libjvm *libjvms_find(struct libjvms *libjvms, const struct real_inode *inode)
{
	struct known_libjvm *libjvm;

	libjvms_read_changes(libjvms);
	DL_FOREACH(libjvms->known, libjvm) {
		if (!libjvm->is_withdrawn && real_inode_equals(&libjvm->inode, inode)) {
			libjvm->used_ns = clock_monotonic_ns();
			return libjvm;
		}
	}
	return NULL;
}

static void arm_inode(struct libjvms *libjvms, struct known_libjvm *libjvm)
{
	/* Unwatched, the inode is not armed for JVMs to come: each gets probes of its own. */
	if (!libjvms->arms_inodes || libjvms->is_stopped || libjvm->problem.text[0] ||
	    libjvm->entry->analysis.facts.supports_checkpoint || libjvm->change_watch < 0)
		return;

	int error = arm(libjvms, libjvm, 0, &libjvm->probes);

	if (error)
		reason_format(&libjvm->problem, "the kernel refused its uprobes: %s",
			      strerror(-error));
	else if (libjvm->held_as)
		programs_mute_loads(libjvms->programs, &libjvm->inode, true);
	libjvm->armed_ns = clock_monotonic_ns();
}

static void on_checked(struct build_check *check, const struct libjvm_build *build,
		       const char *problem)
{
	struct known_libjvm *libjvm = container_of(check, struct known_libjvm, check);

	if (!problem)
		return;
	builds_forget(&libjvm->libjvms->builds, build);
	withdraw(libjvm->libjvms, libjvm, problem);
}

static struct known_libjvm *add(struct libjvms *libjvms, struct libjvm_job *job)
{
	struct known_libjvm *libjvm = malloc(sizeof(*libjvm));

	if (!libjvm)
		return NULL;
	evict_idle(libjvms);

	struct catalogue_entry *entry =
		catalogue_take(&libjvms->catalogue, &job->catalogue, take_fd(job->job.path_fd));

	*libjvm = (struct known_libjvm){
		.inode = job->inode,
		.file = entry->file,
		.libjvms = libjvms,
		.held_as = job->is_borrowed ? NULL : name_of(entry->fd),
		.check.done = on_checked,
		.entry = entry,
		.path = take_ptr(job->path),
		.change_watch = job->change_watch,
		.problem = entry->error ? entry->reason : entry->analysis.probes_problem,
		.used_ns = clock_monotonic_ns(),
	};
	DL_APPEND(libjvms->known, libjvm);
	if (!entry->error && !file_system_allows_probes(libjvm->inode.file_system))
		reason_format(
			&libjvm->problem,
			"it lies on FUSE, whose server could stall the host as a probe is placed");
	arm_inode(libjvms, libjvm);
	if (job->copy_of) {
		job->copy_of->users++;
		reporter_check(libjvms->reporter,
			       build_check_submit(&libjvm->check, libjvms->helpers, job->copy_of,
						  &job->job.process, entry->fd, libjvm->path));
	}
	builds_remember(&libjvms->builds, job->copy_of ?: take_ptr(job->new_build));
	watch_idle(libjvms);
	log_debug("%s: %zu sites%s %s", libjvm->path, entry->analysis.probes.sites.count,
		  job->copy_of ? " of a known build" : "", libjvm->problem.text);
	return libjvm;
}

static struct known_libjvm *adopt(struct libjvms *libjvms, struct libjvm_job *job,
				  struct reason *reason)
{
	struct known_libjvm *libjvm = libjvms_find(libjvms, &job->inode);

	*reason = job->problem;
	if (reason->text[0] || libjvm)
		return reason->text[0] ? NULL : libjvm;
	/* Without an entry, it was known when the helper began. */
	if (!job->catalogue.entries || has_changed_early(libjvms, job->change_watch)) {
		reason_format(reason, "it was overwritten or closed while it was read");
		return NULL;
	}
	reason_format(reason, "out of memory");
	return add(libjvms, job);
}

static void on_opened(struct helper_job *job, int error)
{
	struct opening *opening = container_of(job, struct opening, job.job);
	struct known_libjvm *libjvm = NULL;
	struct reason reason;

	opening->is_done = true;
	if (error)
		reason_format(&reason, "%s", helper_describe_error(error));
	else
		libjvm = adopt(opening->libjvms, &opening->job, &reason);
	if (libjvm)
		libjvm->is_pinned |= opening->pins;
	if (opening->jvm && !opening->jvm->libjvm) {
		libjvms_assign(opening->jvm, libjvm);
		opening->jvm->libjvm_problem = reason;
	}
}

static void opening_free(struct helper_job *job)
{
	struct opening *opening = container_of(job, struct opening, job.job);
	struct libjvms *libjvms = opening->libjvms;

	DL_DELETE(libjvms->openings, opening);
	unwatch(libjvms, opening->job.change_watch);
	if (!libjvms->openings)
		array_deinit(&libjvms->early_changes);
	libjvm_job_deinit(&opening->job);
	free(opening);
}

/* Takes `details` for its file, and for what is done with that. */
static int submit(struct libjvms *libjvms, struct helper_queue *queue,
		  const struct process *process, const char *path, struct opening details)
{
	struct opening *opening = malloc(sizeof(*opening));
	const struct known_libjvm *known;

	if (!opening) {
		libjvm_job_deinit(&details.job);
		return -ENOMEM;
	}
	*opening = details;
	opening->libjvms = libjvms;
	opening->inode = details.job.inode;
	DL_APPEND(libjvms->openings, opening);

	struct libjvm_job *job = &opening->job;
	int error = text_replace(&job->path, path);

	job->mapping.path = job->path;
	DL_FOREACH(libjvms->known, known)
		if (!error && !known->is_withdrawn)
			error = array_push(&job->known, known->inode);
	if (error) {
		opening_free(&job->job);
		return error;
	}
	helper_job_init(&job->job, process, libjvm_job_run, on_opened, opening_free);
	job->finder_fd = helper_job_keep_fd(&job->job, programs_inode_finder(libjvms->programs));
	job->changes_fd = helper_job_keep_fd(&job->job, libjvms->changes_fd);
	job->held_fd = helper_job_keep_fd(&job->job, job->held_fd);
	helper_submit(libjvms->helpers, queue, &job->job);
	return 0;
}

bool libjvms_is_opening(const struct libjvms *libjvms, const struct real_inode *inode)
{
	const struct opening *opening;

	DL_FOREACH(libjvms->openings, opening)
		if (!opening->is_done && opening->job.job.queue &&
		    real_inode_equals(&opening->inode, inode))
			return true;
	return false;
}

int libjvms_open_mapped(struct libjvms *libjvms, struct jvm *jvm, const struct mapping *mapping,
			const struct real_inode *inode)
{
	const struct libjvm_job job = {.held_fd = -1,
				       .mapping = *mapping,
				       .has_inode = inode,
				       .inode = inode ? *inode : (struct real_inode){0}};

	return submit(libjvms, &jvm->reads, &jvm->process, mapping->path,
		      (struct opening){job, .jvm = jvm});
}

int libjvms_open_loaded(struct libjvms *libjvms, struct helper_queue *queue,
			const struct process *process, const struct file_load *load)
{
	struct libjvm_job job = {.held_fd = -1, .load = *load};
	int error = builds_select(&libjvms->builds, load->file.size, &job.builds);

	if (!error && job.builds.count)
		return submit(libjvms, queue, process, "", (struct opening){job});
	build_list_deinit(&job.builds);
	return error;
}

int libjvms_open_held(struct libjvms *libjvms, struct helper_queue *queue, int path_fd,
		      const struct process *process)
{
	return submit(libjvms, queue, process, "", (struct opening){.job.held_fd = path_fd});
}

int libjvms_pin(struct libjvms *libjvms, struct helper_queue *queue, const char *path)
{
	return submit(libjvms, queue, NULL, path,
		      (struct opening){.job.held_fd = -1, .pins = true});
}

/* An entry that an abandoned helper still uses is left to it. */
void libjvms_deinit(struct libjvms *libjvms)
{
	while (libjvms->known)
		destroy(libjvms, libjvms->known);
	build_list_deinit(&libjvms->builds);
	array_deinit(&libjvms->early_changes);
	closep(&libjvms->changes_fd);
}
