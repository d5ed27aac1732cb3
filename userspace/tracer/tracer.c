#include <utlist.h>

#include "tracer/internal.h"
#include "util/clock.h"

void tracer_check(struct tracer *tracer, int error)
{
	if (!tracer->error && error == -ENOMEM)
		log_message("out of memory; tracing stops here");
	tracer->error = tracer->error ?: error;
}

int tracer_settle(struct tracer *tracer)
{
	records_handle(tracer);
	tracer_check(tracer, tracer->listener->idle(tracer->listener));
	return tracer->error;
}

void tracer_report_gap(struct tracer *tracer, enum gap_reason reason, int64_t count,
		       const char *detail)
{
	const struct observation gap = {
		.kind = OBSERVED_GAP,
		.time_ns = clock_wall_ns(),
		.gap = {.reason = reason,
			.duration_ns = UNKNOWN,
			.count = count,
			.detail = detail,
			.scope = GAP_OF_UNWATCHED},
	};

	tracer_check(tracer, tracer->listener->observe(tracer->listener, NULL, &gap));
}

static int start_parts(struct tracer *tracer)
{
	int error = records_init(tracer) ?: late_start_init(tracer) ?: agent_files_init(tracer);

	if (error)
		return log_error(error, "cannot set up tracing: %s", strerror(-error));
	return libjvms_init(tracer) ?: discovery_init(tracer) ?: tracer_settle(tracer);
}

int tracer_new(const struct tracer_options *options, struct loop *loop,
	       struct tracer_listener *listener, struct tracer **ret)
{
	_cleanup_(tracer_freep) struct tracer *tracer = calloc(1, sizeof(*tracer));
	const struct targets *targets = options->programs.targets;
	struct reason reason;

	if (!tracer)
		return log_error(-ENOMEM, "out of memory");
	tracer->options = *options;
	tracer->listener = listener;
	tracer->loop = loop;
	tracer->hashers = WORKERS(1);
	tracer->changes_fd = tracer->hashed_fd = -1;
	tracer->wall_offset_ns = clock_wall_offset_ns(CLOCK_BOOTTIME);
	tracer->by_pid =
		targets->pids.count && !targets->included.count && !options->programs.follow_forks;

	int error = programs_new(&options->programs, &reason, &tracer->programs);

	if (error)
		return log_error(error, "%s", reason.text);
	error = start_parts(tracer);
	if (!error)
		*ret = take_ptr(tracer);
	return error;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	discovery_deinit(tracer);
	workers_wait(&tracer->hashers);
	while (tracer->jvms)
		jvm_free(tracer->jvms);
	libjvms_deinit(tracer);
	records_deinit(tracer);
	loop_remove(&tracer->on_due);
	loop_remove(&tracer->on_hashed);
	closep(&tracer->hashed_fd);
	programs_free(tracer->programs);
	free(tracer);
}

bool tracer_is_done(const struct tracer *tracer)
{
	return tracer->by_pid && !tracer->jvms;
}

bool tracer_is_partial(const struct tracer *tracer)
{
	return tracer->is_partial;
}

static void disarm_all(struct tracer *tracer)
{
	struct known_libjvm *libjvm;
	struct jvm *jvm;

	DL_FOREACH(tracer->libjvms, libjvm)
		programs_disarm(tracer->programs, &libjvm->probes);
	DL_FOREACH(tracer->jvms, jvm)
		programs_disarm(tracer->programs, &jvm->probes);
}

/* A start script often ends before the JVM that it has put in the background does anything. */
static void warn_of_survivor(const struct tracer *tracer)
{
	_cleanup_(pid_list_deinit) struct pid_list pids = {0};
	pid_t survivor = 0;

	if (!tracer->options.programs.follow_forks || process_list(&pids) != 0)
		return;
	array_for_each(pid, &pids) {
		_cleanup_(process_deinit) struct process process = PROCESS_NONE;

		if (!programs_is_target(tracer->programs, *pid) ||
		    process_open(*pid, &process) != 0)
			continue;
		if (pid_list_has(&tracer->options.programs.targets->pids, *pid))
			return;
		survivor = survivor ?: *pid;
	}
	if (survivor)
		log_message(
			"the command has ended, and its process %d runs on unwatched; keep the JVM in the foreground, or use -p or --cgroup",
			survivor);
}

int tracer_finish(struct tracer *tracer)
{
	if (tracer->mmap_watch)
		tracer_check(tracer, mmap_watch_drain(tracer->mmap_watch));
	discovery_deinit(tracer);
	records_handle(tracer);
	disarm_all(tracer);
	warn_of_survivor(tracer);
	workers_wait(&tracer->hashers);
	while (tracer->jvms) {
		struct jvm *jvm = tracer->jvms;

		agent_files_deliver(jvm, true);
		if (jvm->has_ended) {
			jvm_release_if_over(jvm);
			continue;
		}
		if (jvm->is_announced) {
			late_start_report(jvm, "it was still starting when watching ended");
			tracer_check(tracer, tracer->listener->release(tracer->listener,
								       &jvm->identity, false));
		}
		jvm_free(jvm);
	}
	return tracer->error;
}
