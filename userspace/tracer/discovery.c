/*
 * Learns of libjvms that are not armed yet, and of JVMs that started before theirs was: from a
 * held command, from the kernel's word of each new mapping, and by one scan of /proc.
 */
#include <sys/resource.h>
#include <sys/socket.h>
#include <utlist.h>

#include "host/hold.h"
#include "tracer/internal.h"
#include "util/channel.h"
#include "util/file.h"

#define URGENT_NICENESS (-15)

static bool follows_command(const struct tracer *tracer)
{
	return tracer->options.programs.follow_forks;
}

static bool is_target(const struct tracer *tracer, const struct process *process)
{
	if (follows_command(tracer))
		return programs_is_target(tracer->programs, process->pid);
	return targets_match(tracer->options.programs.targets, process);
}

/* Returns 1 if the process runs a JVM, 0 if not, or why that cannot be told. */
static int maps_libjvm(struct tracer *tracer, const struct process *process)
{
	_cleanup_(maps_deinit) struct maps maps = {0};

	return maps_read(process, &maps) ?: finder_find(&tracer->finder, process, &maps) != NULL;
}

static int scan_processes(struct tracer *tracer)
{
	_cleanup_(pid_list_deinit) struct pid_list pids = {0};
	int error = process_list(&pids), unreadable = 0;

	if (error)
		return log_error(error, "cannot list the processes in /proc: %s", strerror(-error));
	array_for_each(pid, &pids) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;

		if (process_open(*pid, &process) != 0 || !is_target(tracer, &process))
			continue;

		int found = maps_libjvm(tracer, &process);

		if (found > 0)
			late_start_consider(tracer, &process);
		unreadable += found < 0 && found != -ESRCH;
	}
	if (unreadable)
		tracer_report_gap(
			tracer, GAP_UNSUPPORTED, unreadable,
			"the mappings of some processes cannot be read, so a JVM among them may be missed");
	tracer->is_partial |= unreadable > 0;
	return 0;
}

static int open_named(struct tracer *tracer, pid_t pid, struct process *process)
{
	int error = process_open(pid, process), found = error ?: maps_libjvm(tracer, process);

	return found > 0 ? 0 : finder_log_not_found(pid, found);
}

/* All are checked before any is reported, so that a wrong pid gets only its error. */
static int find_named(struct tracer *tracer)
{
	const struct pid_list *pids = &tracer->options.programs.targets->pids;

	for (int pass = 0; pass < 2; pass++) {
		array_for_each(pid, pids) {
			_cleanup_(process_deinit) struct process process = PROCESS_NONE;
			int error = pass ? process_open(*pid, &process)
					 : open_named(tracer, *pid, &process);

			if (error && !pass)
				return error;
			if (!error && pass && is_target(tracer, &process))
				late_start_consider(tracer, &process);
		}
	}
	return 0;
}

static bool was_armed(const struct known_libjvm *libjvm, const struct code_mapped *mapped)
{
	return libjvm && libjvm->probes.id && libjvm->armed_ns < mapped->time_ns;
}

/* The process is gone. If probes could not have seen it, all that we can do is say so. */
static void report_missed(struct tracer *tracer, const struct code_mapped *mapped)
{
	const struct targets *targets = tracer->options.programs.targets;
	const struct known_libjvm *libjvm;

	if (!libjvm_is_named(mapped->path) ||
	    (targets->included.count && !mmap_watch_is_confined(tracer->mmap_watch)))
		return;
	DL_FOREACH(tracer->libjvms, libjvm)
		if (libjvm->stat_device == mapped->device && libjvm->stat_inode == mapped->inode &&
		    was_armed(libjvm, mapped))
			return;
	records_handle(tracer);
	if (jvm_was_seen(tracer, mapped->pid))
		return;

	char detail[PATH_MAX + 128] = "a JVM ended before its libjvm was probed";

	/* An excluded JVM must not be named, and it is too late to ask where this one was. */
	if (!targets->excluded.count)
		snprintf(detail, sizeof(detail), "process %d ended before its %s was probed",
			 mapped->pid, mapped->path);
	tracer_report_gap(tracer, GAP_LATE_START, 1, detail);
}

/* A short JVM is gone in 40 ms, and arming its libjvm takes half of that, given a CPU. */
static void consider_urgently(struct tracer *tracer, const struct process *process)
{
	int usual = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, MIN(usual, URGENT_NICENESS));
	late_start_consider(tracer, process);
	setpriority(PRIO_PROCESS, 0, usual);
}

static int on_mapped(struct mmap_listener *listener, const struct code_mapped *mapped)
{
	struct tracer *tracer = container_of(listener, struct tracer, mmap_listener);
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	struct real_inode inode;

	if (!libjvm_is_named(mapped->path) && !libjvm_is_large_enough(mapped->size))
		return 0;
	if (follows_command(tracer) && !programs_is_target(tracer->programs, mapped->pid))
		return 0;

	int found = process_open(mapped->pid, &process);

	if (!found && !is_target(tracer, &process))
		return 0;
	if (!found &&
	    programs_inode_at(tracer->programs, mapped->pid, mapped->address, &inode) == 0 &&
	    was_armed(libjvm_lookup(tracer, &inode), mapped))
		return 0;
	/* Its first record may be waiting; and an earlier JVM of this process may have ended. */
	records_handle(tracer);
	found = found ?: maps_libjvm(tracer, &process);
	if (found > 0)
		consider_urgently(tracer, &process);
	if (found <= 0 || !jvm_was_seen(tracer, mapped->pid))
		report_missed(tracer, mapped);
	return tracer_settle(tracer);
}

static int on_lost(struct mmap_listener *listener)
{
	struct tracer *tracer = container_of(listener, struct tracer, mmap_listener);

	records_handle(tracer);
	tracer_report_gap(
		tracer, GAP_LATE_START, UNKNOWN,
		"word of new mappings was lost: a short JVM of a JDK not seen before may be missing");
	return scan_processes(tracer) ?: tracer_settle(tracer);
}

static void arm_held(struct tracer *tracer, const struct hold_request *request, int path_fd)
{
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	_cleanup_close_ int fd = file_reopen_regular(path_fd);
	char path[PATH_MAX] = "";
	struct real_inode inode;

	if (fd < 0 || programs_inode_of(tracer->programs, fd, &inode) != 0 ||
	    libjvm_lookup(tracer, &inode))
		return;
	if (readlink(file_path_of_fd(fd).text, path, sizeof(path) - 1) < 0 ||
	    !libjvm_is_hotspot(fd))
		return;
	libjvm_adopt(tracer, fd, path,
		     process_open(request->thread, &process) == 0 ? &process : NULL);
}

static int on_hold(struct loop_source *source)
{
	struct tracer *tracer = container_of(source, struct tracer, on_hold);
	_cleanup_close_ int path_fd = -1;
	struct hold_request request;

	/* The keeper ends with the last process of the command. */
	if (channel_receive(source->fd, &request, sizeof(request), &path_fd) != 0) {
		loop_remove(source);
		return 0;
	}
	arm_held(tracer, &request, path_fd);
	channel_send(source->fd, &request, sizeof(request), -1);
	return 0;
}

static int watch_mappings(struct tracer *tracer)
{
	tracer->mmap_listener = (struct mmap_listener){on_mapped, on_lost};

	int error = mmap_watch_new(tracer->loop, tracer->options.programs.targets,
				   &tracer->mmap_listener, &tracer->mmap_watch);

	/* A held command is seen without it. */
	if (error && tracer->options.hold_channel < 0)
		return log_error(
			error,
			"cannot watch for new JVMs, as perf events are refused: %s; run it as root on the host, or use -p",
			strerror(-error));
	return 0;
}

int discovery_init(struct tracer *tracer)
{
	int channel = tracer->options.hold_channel;

	if (follows_command(tracer)) {
		int error = channel < 0
				    ? 0
				    : loop_add(tracer->loop, &tracer->on_hold, channel, on_hold);

		return error ? log_error(error, "cannot hold the command: %s", strerror(-error))
			     : watch_mappings(tracer);
	}
	if (tracer->by_pid)
		return find_named(tracer);
	return watch_mappings(tracer) ?: find_named(tracer) ?: scan_processes(tracer);
}

void discovery_deinit(struct tracer *tracer)
{
	/* So that the keeper waits for us no longer. */
	if (tracer->on_hold.loop)
		shutdown(tracer->on_hold.fd, SHUT_RDWR);
	loop_remove(&tracer->on_hold);
	mmap_watch_free(take_ptr(tracer->mmap_watch));
	finder_deinit(&tracer->finder);
}
