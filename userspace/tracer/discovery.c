#include "tracer/discovery.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>

#include "host/priority.h"
#include "tracer/finder_job.h"
#include "util/channel.h"
#include "util/text.h"

/* A scan looks at so many processes at once, as each takes descriptors. */
#define SCAN_LIMIT 64
/* Of one process. Whatever else it loads is mapped before the last of these jobs begins. */
#define QUEUED_JOB_LIMIT 8

static bool is_target(const struct discovery *discovery, const struct process *process)
{
	if (discovery->options->follow_forks)
		return programs_is_target(discovery->programs, process->pid);
	return targets_match(discovery->options->targets, process);
}

/* A process that may run a JVM. */
struct candidate {
	struct process process;
	struct helper_queue queue;
	struct found_libjvm found;
	bool is_named;	       /* by -p: find_named() waits for it */
	bool is_scanned;       /* then it counts whenever its libjvm was armed */
	struct file_load load; /* what drew our attention, if `load_path` is set */
	char *load_path;
	size_t ended_count; /* the table's, when we last asked for a look */
	struct candidate *prev, *next;
};

/* It stays true once watching has ended, when the last candidates are concluded. */
static bool was_armed(const struct known_libjvm *libjvm, const struct file_load *load)
{
	return libjvm && libjvm->armed_ns && !libjvm->problem.text[0] &&
	       libjvm->armed_ns < (int64_t)load->time_ns;
}

/* An overlay shows a layer's file under the number that it has there, but for its high bits. */
static bool shows_armed_layer(const struct libjvms *libjvms, const struct file_load *load)
{
	const struct known_libjvm *libjvm;

	DL_FOREACH(libjvms->known, libjvm)
		if (load->file_system == OVERLAYFS_SUPER_MAGIC &&
		    (uint32_t)libjvm->inode.number == (uint32_t)load->file.number &&
		    libjvm->file.size == load->file.size && was_armed(libjvm, load))
			return true;
	return false;
}

/* NULL without memory. `load` may be NULL. */
static struct candidate *look_at(struct discovery *discovery, const struct process *process,
				 const struct file_load *load)
{
	struct jvm_table *jvms = discovery->jvms;
	struct candidate *candidate;

	DL_FOREACH(discovery->candidates, candidate)
		if (candidate->process.pid == process->pid &&
		    candidate->process.start_ticks == process->start_ticks)
			break;
	if (!candidate) {
		candidate = malloc(sizeof(*candidate));
		reporter_check(jvms->reporter, candidate ? 0 : -ENOMEM);
		if (!candidate)
			return NULL;
		*candidate = (struct candidate){*process};
		candidate->process.dir_fd = fcntl(process->dir_fd, F_DUPFD_CLOEXEC, 0);
		DL_APPEND(discovery->candidates, candidate);
	}
	candidate->ended_count = jvms->ended_count;
	if (load && candidate->queue.jobs < QUEUED_JOB_LIMIT &&
	    !shows_armed_layer(discovery->libjvms, load))
		reporter_check(
			jvms->reporter,
			libjvms_open_loaded(discovery->libjvms, &candidate->queue, process, load));
	/* One job that has yet to begin sees all that the process has mapped by then. */
	if (candidate->queue.jobs <= (load ? QUEUED_JOB_LIMIT : 1))
		reporter_check(jvms->reporter,
			       finder_job_submit(jvms->helpers, &candidate->queue,
						 &jvms->inspector.finder, discovery->programs,
						 process, load, &candidate->found));
	return candidate;
}

static void drop_candidate(struct discovery *discovery, struct candidate *candidate)
{
	helper_queue_cancel(discovery->jvms->helpers, &candidate->queue);
	DL_DELETE(discovery->candidates, candidate);
	discovery->scanning -= candidate->is_scanned;
	process_deinit(&candidate->process);
	found_libjvm_deinit(&candidate->found);
	free(candidate->load_path);
	free(candidate);
}

static void scan_process(struct discovery *discovery, const struct process *process)
{
	struct candidate *candidate = look_at(discovery, process, NULL);

	discovery->scanning += candidate && !take_value(candidate->is_scanned, true);
}

static void go_on_scanning(struct discovery *discovery)
{
	struct pid_list *pids = &discovery->unscanned;

	while (pids->count && discovery->scanning < SCAN_LIMIT) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;

		if (process_open(pids->items[--pids->count], &process) == 0 &&
		    is_target(discovery, &process))
			scan_process(discovery, &process);
	}
	if (discovery->scanning || !discovery->unreadable)
		return;
	reporter_gap(
		discovery->jvms->reporter, GAP_UNSUPPORTED, take_value(discovery->unreadable, 0),
		"the mappings of some processes cannot be read, so a JVM among them may be missed");
	discovery->jvms->reporter->is_partial = true;
}

static int scan_processes(struct discovery *discovery)
{
	struct pid_list *pids = &discovery->unscanned;

	pids->count = 0;

	int error = process_list(pids);

	if (error)
		return log_error(error, "cannot list the processes in /proc: %s", strerror(-error));
	/* They are taken from the end, and the lowest is to be first. */
	for (size_t low = 0, high = pids->count; low + 1 < high; low++, high--)
		pids->items[low] = take_value(pids->items[high - 1], pids->items[low]);
	go_on_scanning(discovery);
	return 0;
}

static int check_named(struct discovery *discovery, pid_t pid)
{
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	int error = process_open(pid, &process);
	struct candidate *candidate = error ? NULL : look_at(discovery, &process, NULL);

	if (!candidate)
		return finder_log_not_found(pid, error ?: -ENOMEM);
	candidate->is_named = true;
	helpers_wait(discovery->jvms->helpers, INT64_MAX);
	return candidate->found.path ? 0 : finder_log_not_found(pid, candidate->found.error);
}

static int find_named(struct discovery *discovery)
{
	struct candidate *candidate, *next;

	/* All are checked before any is reported, so that a wrong pid gets only its error. */
	array_for_each(pid, &discovery->options->targets->pids) {
		int error = check_named(discovery, *pid);

		if (error)
			return error;
	}
	DL_FOREACH_SAFE(discovery->candidates, candidate, next) {
		if (!candidate->is_named)
			continue;
		if (is_target(discovery, &candidate->process))
			jvm_table_add_late(discovery->jvms, &candidate->process, &candidate->found,
					   NULL);
		drop_candidate(discovery, candidate);
	}
	return 0;
}

/* The process is gone. If probes could not have seen it, all that we can do is say so. */
static void report_missed(struct discovery *discovery, const struct file_load *load,
			  const char *path)
{
	char detail[PATH_MAX + 128];

	if (!load->is_named || shows_armed_layer(discovery->libjvms, load))
		return;
	dispatcher_run(discovery->dispatcher);
	if (jvm_table_has_seen(discovery->jvms, load->process.pid))
		return;
	snprintf(detail, sizeof(detail),
		 "process %u ended, or closed its %s, before that was probed", load->process.pid,
		 path);
	reporter_gap(discovery->jvms->reporter, GAP_LATE_START, 1, detail);
}

/* The earliest is kept, as it is the least likely to have come after the probes. */
static int note_load(struct candidate *candidate, const struct file_load *load, const char *path)
{
	if (candidate->load_path && (candidate->load.is_named || !load->is_named))
		return 0;
	candidate->load = *load;
	return text_replace(&candidate->load_path, path);
}

/* The kernel has found the process to be a target. */
static int on_loaded(struct load_watch *watch, const struct file_load *load, const char *path)
{
	struct discovery *discovery = container_of(watch, struct discovery, loads);
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;

	if (process_open(load->process.pid, &process) != 0 ||
	    process.start_ticks != load->process.start_ticks) {
		report_missed(discovery, load, path);
		return dispatcher_flush(discovery->dispatcher);
	}
	/* An earlier JVM of this process may have ended. */
	dispatcher_run(discovery->dispatcher);
	if (!load->address) {
		if (!jvm_table_find(discovery->jvms, &load->process))
			scan_process(discovery, &process);
		return dispatcher_flush(discovery->dispatcher);
	}

	/* A JVM is created 3 ms after its libjvm is loaded, and a short one is gone in 40 ms. */
	int usual = priority_raise();
	struct candidate *candidate = look_at(discovery, &process, load);

	priority_restore(usual);
	if (candidate)
		reporter_check(discovery->jvms->reporter, note_load(candidate, load, path));
	return dispatcher_flush(discovery->dispatcher);
}

static void scan_if_owed(struct discovery *discovery)
{
	const struct candidate *candidate;

	/* Another look would put off its conclusion. One that keeps loading is not waited for. */
	DL_FOREACH(discovery->candidates, candidate)
		if (candidate->is_scanned && !candidate->load_path)
			return;
	if (!discovery->unscanned.count && take_value(discovery->owes_scan, false))
		reporter_check(discovery->jvms->reporter, scan_processes(discovery));
}

static int on_lost(struct load_watch *watch)
{
	struct discovery *discovery = container_of(watch, struct discovery, loads);

	/* A scan that began again at each loss would never reach the last processes. */
	if (take_value(discovery->owes_scan, true))
		return 0;
	dispatcher_run(discovery->dispatcher);
	reporter_gap(discovery->jvms->reporter, GAP_LATE_START, UNKNOWN,
		     "some library loads were missed, so a short-lived "
		     "JVM of a new JDK may be missing");
	scan_if_owed(discovery);
	return dispatcher_flush(discovery->dispatcher);
}

static void report_undecided(struct discovery *discovery, const struct candidate *candidate)
{
	struct reason detail;

	if (jvm_table_has_seen(discovery->jvms, candidate->process.pid))
		return;
	reason_format(&detail, "cannot tell whether process %d is a JVM: %s",
		      candidate->process.pid, candidate->found.failure);
	reporter_gap(discovery->jvms->reporter, GAP_UNSUPPORTED, 1, detail.text);
}

/* Then what the helper found is a JVM that has been watched to its end. */
static bool has_ended_meanwhile(const struct jvm_table *jvms, const struct candidate *candidate)
{
	for (size_t i = candidate->ended_count; i < jvms->ended_count; i++)
		if (jvms->ended[i % ENDED_JVM_LIMIT].key.pid == (uint32_t)candidate->process.pid)
			return true;
	return false;
}

static void conclude_candidate(struct discovery *discovery, struct candidate *candidate)
{
	struct found_libjvm *found = &candidate->found;
	const struct file_load *load = candidate->load_path ? &candidate->load : NULL;
	const struct known_libjvm *libjvm =
		found->has_inode ? libjvms_find(discovery->libjvms, &found->inode) : NULL;
	bool is_jvm = found->path;

	/* A borrowed file would be let go if its JVM were slow to begin. */
	if (load && !candidate->is_scanned && was_armed(libjvm, load) && libjvm->held_as)
		return;
	/* Its first record may be waiting. */
	dispatcher_run(discovery->dispatcher);
	if (has_ended_meanwhile(discovery->jvms, candidate))
		return;
	if (found->failure) {
		report_undecided(discovery, candidate);
		return;
	}
	discovery->unreadable += candidate->is_scanned && found->error && found->error != -ESRCH;
	if (is_jvm && load) {
		int usual = priority_raise();

		jvm_table_add_late(discovery->jvms, &candidate->process, found, load);
		priority_restore(usual);
	} else if (is_jvm) {
		jvm_table_add_late(discovery->jvms, &candidate->process, found, NULL);
	}
	/* An ending process gives up its memory first, so it may still seem alive. */
	if (load)
		report_missed(discovery, load, candidate->load_path);
}

void discovery_go_on(struct discovery *discovery)
{
	struct candidate *candidate, *next;

	DL_FOREACH_SAFE(discovery->candidates, candidate, next) {
		if (candidate->queue.jobs || candidate->is_named)
			continue;
		conclude_candidate(discovery, candidate);
		drop_candidate(discovery, candidate);
	}
	go_on_scanning(discovery);
	scan_if_owed(discovery);
	if (discovery->hold_queue.jobs || !take_value(discovery->owes_answer, false))
		return;
	/* The next file may lie on a file system that works. */
	helper_queue_cancel(discovery->jvms->helpers, &discovery->hold_queue);
	if (discovery->on_hold.loop)
		channel_send(discovery->on_hold.fd, &discovery->held, sizeof(discovery->held), -1);
}

static int on_hold(struct loop_source *source)
{
	struct discovery *discovery = container_of(source, struct discovery, on_hold);
	_cleanup_close_ int path_fd = -1;
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	struct hold_request request;

	/* The keeper ends with the last process of the command. */
	if (channel_receive(source->fd, &request, sizeof(request), &path_fd) != 0) {
		loop_remove(source);
		return 0;
	}
	discovery->held = request;
	discovery->owes_answer = true;
	return libjvms_open_held(discovery->libjvms, &discovery->hold_queue, path_fd,
				 process_open(request.thread, &process) == 0 ? &process : NULL);
}

static int watch_loads(struct discovery *discovery, struct loop *loop)
{
	discovery->loads = (struct load_watch){on_loaded, on_lost};

	int error = load_watch_start(&discovery->loads, discovery->programs, loop);

	return error ? log_error(error, "cannot watch for new JVMs: %s", strerror(-error)) : 0;
}

int discovery_start(struct discovery *discovery, struct loop *loop, int hold_channel)
{
	if (discovery->options->follow_forks) {
		int error = hold_channel < 0
				    ? 0
				    : loop_add(loop, &discovery->on_hold, hold_channel, on_hold);

		return error ? log_error(
				       error,
				       "cannot pause the command to place probes: %s; try --no-hold",
				       strerror(-error))
			     : watch_loads(discovery, loop);
	}
	if (discovery->jvms->by_pid)
		return find_named(discovery);
	priority_prefer_latency();
	return watch_loads(discovery, loop) ?: find_named(discovery) ?: scan_processes(discovery);
}

void discovery_stop(struct discovery *discovery)
{
	/* So that the keeper waits for us no longer. */
	if (discovery->on_hold.loop)
		shutdown(discovery->on_hold.fd, SHUT_RDWR);
	loop_remove(&discovery->on_hold);
	load_watch_stop(&discovery->loads);
}

void discovery_deinit(struct discovery *discovery)
{
	discovery_stop(discovery);
	while (discovery->candidates)
		drop_candidate(discovery, discovery->candidates);
	array_deinit(&discovery->unscanned);
}
