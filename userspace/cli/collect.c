/* `jvmsnoop collect`: the daemon around the tracer, with its signals and its reloads. */
#include <malloc.h>
#include <sys/signalfd.h>

#include "collector/feed.h"
#include "collector/listen.h"
#include "collector/notify.h"
#include "collector/privileges.h"
#include "collector/run.h"
#include "collector/upload/upload.h"
#include "tracer/kernel.h"
#include "util/text.h"

/* glibc would raise this after a burst, and then keep what later bursts free. */
#define MMAP_THRESHOLD (128 << 10)

struct collector {
	const struct command *command;
	int argc;
	char **argv;
	struct collect_options *options;
	struct collect_run run;
	struct collect_listener listener;
	struct loop loop;
	struct upload *upload; /* NULL without --upload */
	int signal_fd;
	struct loop_source on_signal;
	struct watchdog watchdog;
	bool is_stopping, wants_reload;
};

static void options_free(struct collect_options *options)
{
	if (options)
		collect_options_deinit(options);
	free(options);
}

DEFINE_CLEANUP(struct collect_options *, options_free)

/* Returns an exit status. */
static int read_options(const struct collector *collector, struct collect_options **ret)
{
	_cleanup_(options_freep) struct collect_options *options = calloc(1, sizeof(*options));

	if (!options)
		return log_error(EXIT_FAILED, "out of memory");

	int status = collect_options_parse(options, collector->command, collector->argc,
					   collector->argv);
	const struct targets *targets = &options->targets;

	if (status)
		return status;
	/* -p touches no other process. */
	if (!options->tracing.has_jdks && (!targets->pids.count || targets->included.count) &&
	    jdks_add_installed(&options->tracing.libjvms))
		return log_error(EXIT_FAILED, "out of memory");
	*ret = take_ptr(options);
	return EXIT_DONE;
}

static int on_signal(struct loop_source *source)
{
	struct collector *collector = container_of(source, struct collector, on_signal);
	struct signalfd_siginfo info;

	if (read(source->fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (info.ssi_signo == SIGHUP)
		collector->wants_reload = true;
	else
		collector->is_stopping = true;
	return 0;
}

static int open_loop(struct collector *collector)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	collector->signal_fd = tracing_open_signals(&signals);

	int error = collector->signal_fd < 0 ? collector->signal_fd : loop_init(&collector->loop);

	error = error
			?: loop_add(&collector->loop, &collector->on_signal, collector->signal_fd,
				    on_signal);
	error = error ?: watchdog_start(&collector->watchdog, &collector->loop);
	return error ? log_error(error, "cannot set up the collector: %s", strerror(-error)) : 0;
}

static bool uses_perf_uprobes(const struct tracing_options *tracing)
{
	struct reason ignored;

	return tracing->uprobes == UPROBES_PERF ||
	       kernel_feature_check(FEATURE_UPROBE_MULTI, &ignored) != 0;
}

static int open_run(struct collector *collector, const struct collect_options *options)
{
	return collect_run_open(&collector->run, options, &collector->loop)
		       ?: upload_follow(collector->upload, &collector->run.repository);
}

static int start(struct collector *collector)
{
	const struct collect_options *options = collector->options;
	int error = tracing_check_kernel();

	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	tracing_raise_descriptor_limit();
	error = error ?: open_loop(collector);
	error = error
			?: collect_listener_start(&collector->listener, options, &collector->run,
						  &collector->loop);
	if (!error && options->upload)
		error = upload_new(options->upload, &collector->loop, &collector->upload);
	collector->listener.upload = collector->upload;
	error = error ?: open_run(collector, options);
	error = error ?: privileges_drop(uses_perf_uprobes(&options->tracing));
	return error ?: collect_run_start(&collector->run, options, &collector->loop);
}

static int restart(struct collector *collector, const struct collect_options *options)
{
	struct collect_run *run = &collector->run;

	collect_run_finish(run);
	collect_run_deinit(run);
	return open_run(collector, options) ?: collect_run_start(run, options, &collector->loop);
}

/* Fails only if neither the new settings nor the old ones work. */
static int reload(struct collector *collector)
{
	_cleanup_(options_freep) struct collect_options *options = NULL;

	feed_reopen(collector->run.feed);
	if (read_options(collector, &options))
		return log_error(0, "the settings stay as they were");
	collect_listener_keep(collector->options, options);
	/* We can no longer start an unprivileged child. */
	if (!text_equals(options->upload, collector->options->upload))
		return log_error(
			0, "a change of upload takes a restart; the settings stay as they were");
	/* The repository is the queue, so what waits in it would be dropped without a word. */
	if (options->upload && !text_equals(options->repository, collector->options->repository))
		return log_error(0, "with upload, a change of repository takes a restart; "
				    "the settings stay as they were");
	if (text_equals(options->fingerprint.data, collector->options->fingerprint.data)) {
		collector->options->limits = options->limits;
		store_set_limits(collector->run.store, &options->limits);
	} else if (restart(collector, options) == 0) {
		options = take_value(collector->options, options);
	} else {
		return restart(collector, collector->options)
			       ?: log_error(0, "the settings stay as they were");
	}
	log_message("reloaded");
	return 0;
}

static int serve(struct collector *collector)
{
	int error = 0;

	malloc_trim(0);
	log_message("ready");
	notify("READY=1");
	while (!error && !collector->is_stopping && !tracer_is_done(collector->run.tracer)) {
		error = loop_run_once(&collector->loop);
		if (error || !take_value(collector->wants_reload, false))
			continue;
		notify_reloading();
		error = reload(collector);
		if (!error)
			notify("READY=1");
	}
	notify("STOPPING=1");
	return error;
}

static void collector_deinit(struct collector *collector)
{
	collect_run_deinit(&collector->run);
	listener_stop(&collector->listener.listener);
	upload_free(collector->upload);
	watchdog_stop(&collector->watchdog);
	loop_remove(&collector->on_signal);
	loop_deinit(&collector->loop);
	closep(&collector->signal_fd);
	options_free(collector->options);
}

static int run_collect(const struct command *command, int argc, char **argv)
{
	_cleanup_(collector_deinit) struct collector collector = {
		command, argc, argv, .run = COLLECT_RUN_NONE, .loop.epoll_fd = -1, .signal_fd = -1,
	};
	int status = read_options(&collector, &collector.options);

	if (status || collector.options->wants_help)
		return status;

	int error = start(&collector) ?: serve(&collector);

	/* Whatever went wrong, what was seen until then is kept. */
	error = collect_run_finish(&collector.run) ?: error;
	upload_finish(collector.upload);
	return error ? EXIT_FAILED : EXIT_DONE;
}

static const struct command collect_command = {
	.name = "collect",
	.summary = "keep every JVM's events on disk, as a daemon",
	.help = collect_help,
	.run = run_collect,
};
REGISTER_COMMAND(collect_command);
