#include "tracer/discovery.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tracer/finder_job.h"
#include "util/channel.h"

#define URGENT_NICENESS (-15)

static bool is_target(const struct discovery *discovery, const struct process *process)
{
	if (discovery->options->follow_forks)
		return programs_is_target(discovery->programs, process->pid);
	return targets_match(discovery->options->targets, process);
}

/* A process with large files that may be HotSpot under another name. */
struct candidate {
	struct process process;
	struct helper_queue queue;
	int error;
	bool is_named; /* by -p: find_named() waits for it */
	struct candidate *prev, *next;
};

static int add_candidate(struct discovery *discovery, const struct process *process)
{
	struct candidate *candidate;

	DL_FOREACH(discovery->candidates, candidate)
		if (candidate->process.pid == process->pid &&
		    candidate->process.start_ticks == process->start_ticks)
			break;
	if (!candidate) {
		candidate = malloc(sizeof(*candidate));
		if (!candidate)
			return -ENOMEM;
		*candidate = (struct candidate){*process};
		candidate->process.dir_fd = fcntl(process->dir_fd, F_DUPFD_CLOEXEC, 0);
		DL_APPEND(discovery->candidates, candidate);
	}
	/* One job that has yet to begin sees all that the process has mapped by then. */
	if (candidate->queue.jobs > 1)
		return 0;
	return finder_job_submit(discovery->jvms->helpers, &candidate->queue,
				 &discovery->jvms->inspector.finder, process, &candidate->error);
}

static void drop_candidate(struct discovery *discovery, struct candidate *candidate)
{
	helper_queue_cancel(discovery->jvms->helpers, &candidate->queue);
	DL_DELETE(discovery->candidates, candidate);
	process_deinit(&candidate->process);
	free(candidate);
}

/* Returns 1 if the process runs a JVM, 0 if not or not known yet, or why that cannot be told. */
static int maps_libjvm(struct discovery *discovery, const struct process *process, bool may_open)
{
	_cleanup_(maps_deinit) struct maps maps = {0};
	struct finder *finder = &discovery->jvms->inspector.finder;
	int error = maps_read(process, &maps);

	if (error || finder_find(finder, NULL, &maps))
		return error ?: 1;
	return may_open && finder_needs_files(finder, &maps) ? add_candidate(discovery, process)
							     : 0;
}

static int scan_processes(struct discovery *discovery)
{
	_cleanup_array_ struct pid_list pids = {0};
	int error = process_list(&pids), unreadable = 0;

	if (error)
		return log_error(error, "cannot list the processes in /proc: %s", strerror(-error));
	array_for_each(pid, &pids) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;

		if (process_open(*pid, &process) != 0 || !is_target(discovery, &process))
			continue;

		int found = maps_libjvm(discovery, &process, true);

		if (found > 0)
			jvm_table_add_late(discovery->jvms, &process);
		unreadable += found < 0 && found != -ESRCH;
	}
	if (unreadable)
		reporter_gap(
			discovery->jvms->reporter, GAP_UNSUPPORTED, unreadable,
			"the mappings of some processes cannot be read, so a JVM among them may be missed");
	discovery->jvms->reporter->is_partial |= unreadable > 0;
	return 0;
}

static int find_named(struct discovery *discovery)
{
	const struct pid_list *pids = &discovery->options->targets->pids;

	/* All are checked before any is reported, so that a wrong pid gets only its error. */
	array_for_each(pid, pids) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;
		int found = process_open(*pid, &process) ?: maps_libjvm(discovery, &process, true);
		struct candidate *candidate =
			found || !discovery->candidates ? NULL : discovery->candidates->prev;

		if (candidate && candidate->process.pid == process.pid) {
			candidate->is_named = true;
			helpers_wait(discovery->jvms->helpers, INT64_MAX);
			found = candidate->error ?: maps_libjvm(discovery, &process, false);
			drop_candidate(discovery, candidate);
		}
		if (found <= 0)
			return finder_log_not_found(*pid, found);
	}
	array_for_each(pid, pids) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;

		if (process_open(*pid, &process) == 0 && is_target(discovery, &process))
			jvm_table_add_late(discovery->jvms, &process);
	}
	return 0;
}

static bool was_armed(const struct known_libjvm *libjvm, const struct code_mapped *mapped)
{
	return libjvm && libjvm->probes.id && libjvm->armed_ns < mapped->time_ns;
}

/* The process is gone. If probes could not have seen it, all that we can do is say so. */
static void report_missed(struct discovery *discovery, const struct code_mapped *mapped)
{
	const struct targets *targets = discovery->options->targets;
	const struct known_libjvm *libjvm;

	if (!libjvm_is_named(mapped->path) ||
	    (targets->included.count && !mmap_watch_is_confined(discovery->mmap_watch)))
		return;
	DL_FOREACH(discovery->libjvms->known, libjvm)
		if (libjvm->file.device == mapped->device && libjvm->file.inode == mapped->inode &&
		    was_armed(libjvm, mapped))
			return;
	dispatcher_run(discovery->dispatcher);
	if (jvm_table_has_seen(discovery->jvms, mapped->pid))
		return;

	char detail[PATH_MAX + 128] = "a JVM ended before its libjvm was probed";

	/* An excluded JVM must not be named, and it is too late to ask where this one was. */
	if (!targets->excluded.count)
		snprintf(detail, sizeof(detail), "process %d ended before its %s was probed",
			 mapped->pid, mapped->path);
	reporter_gap(discovery->jvms->reporter, GAP_LATE_START, 1, detail);
}

/* A short JVM is gone in 40 ms, and arming its libjvm takes half of that, given a CPU. */
static void add_urgently(struct discovery *discovery, const struct process *process)
{
	int usual = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, MIN(usual, URGENT_NICENESS));
	jvm_table_add_late(discovery->jvms, process);
	setpriority(PRIO_PROCESS, 0, usual);
}

static int on_mapped(struct mmap_listener *listener, const struct code_mapped *mapped)
{
	struct discovery *discovery = container_of(listener, struct discovery, mmap_listener);
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	struct real_inode inode;

	if (!libjvm_is_named(mapped->path) && !libjvm_is_large_enough(mapped->size))
		return 0;
	if (discovery->options->follow_forks &&
	    !programs_is_target(discovery->programs, mapped->pid))
		return 0;

	int found = process_open(mapped->pid, &process);

	if (!found && !is_target(discovery, &process))
		return 0;
	if (!found &&
	    real_inode_at(programs_inode_finder(discovery->programs), mapped->pid, mapped->address,
			  &inode) == 0 &&
	    was_armed(libjvms_find(discovery->libjvms, &inode), mapped))
		return 0;
	/* Its first record may be waiting; and an earlier JVM of this process may have ended. */
	dispatcher_run(discovery->dispatcher);
	found = found ?: maps_libjvm(discovery, &process, true);
	if (found > 0)
		add_urgently(discovery, &process);
	if (found <= 0 || !jvm_table_has_seen(discovery->jvms, mapped->pid))
		report_missed(discovery, mapped);
	return dispatcher_flush(discovery->dispatcher);
}

static int on_lost(struct mmap_listener *listener)
{
	struct discovery *discovery = container_of(listener, struct discovery, mmap_listener);

	dispatcher_run(discovery->dispatcher);
	reporter_gap(
		discovery->jvms->reporter, GAP_LATE_START, UNKNOWN,
		"word of new mappings was lost: a short JVM of a JDK not seen before may be missing");
	return scan_processes(discovery) ?: dispatcher_flush(discovery->dispatcher);
}

static void conclude_candidate(struct discovery *discovery, const struct candidate *candidate)
{
	struct reason detail;

	if (!candidate->error && maps_libjvm(discovery, &candidate->process, false) > 0)
		add_urgently(discovery, &candidate->process);
	if (!candidate->error)
		return;
	reason_format(&detail, "cannot tell whether process %d is a JVM: %s",
		      candidate->process.pid, helper_describe_error(candidate->error));
	reporter_gap(discovery->jvms->reporter, GAP_UNSUPPORTED, 1, detail.text);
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

static int watch_mappings(struct discovery *discovery, struct loop *loop)
{
	discovery->mmap_listener = (struct mmap_listener){on_mapped, on_lost};

	int error = mmap_watch_new(loop, discovery->options->targets, &discovery->mmap_listener,
				   &discovery->mmap_watch);

	/* A held command is seen without it. */
	if (error && !discovery->on_hold.loop)
		return log_error(
			error,
			"cannot watch for new JVMs, as perf events are refused: %s; run it as root on the host, or use -p",
			strerror(-error));
	return 0;
}

int discovery_start(struct discovery *discovery, struct loop *loop, int hold_channel)
{
	if (discovery->options->follow_forks) {
		int error = hold_channel < 0
				    ? 0
				    : loop_add(loop, &discovery->on_hold, hold_channel, on_hold);

		return error ? log_error(error, "cannot hold the command: %s", strerror(-error))
			     : watch_mappings(discovery, loop);
	}
	if (discovery->jvms->by_pid)
		return find_named(discovery);
	return watch_mappings(discovery, loop) ?: find_named(discovery) ?: scan_processes(discovery);
}

void discovery_stop(struct discovery *discovery)
{
	/* So that the keeper waits for us no longer. */
	if (discovery->on_hold.loop)
		shutdown(discovery->on_hold.fd, SHUT_RDWR);
	loop_remove(&discovery->on_hold);
	mmap_watch_free(take_ptr(discovery->mmap_watch));
}

void discovery_deinit(struct discovery *discovery)
{
	discovery_stop(discovery);
	while (discovery->candidates)
		drop_candidate(discovery, discovery->candidates);
}
