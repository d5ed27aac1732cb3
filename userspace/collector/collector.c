#include "collector/collector.h"

#include <malloc.h>
#include <sys/signalfd.h>

#include "collector/config_watch.h"
#include "collector/control.h"
#include "collector/json_log.h"
#include "collector/notify.h"
#include "collector/privileges.h"
#include "collector/run.h"
#include "collector/status.h"
#include "collector/upload/upload.h"
#include "tracer/kernel.h"
#include "util/stop.h"
#include "util/stop_deadline.h"
#include "util/text.h"

/* glibc would raise this after a burst, and then keep what later bursts free. */
#define MMAP_THRESHOLD (128 << 10)

struct collector {
	struct settings_source *source;
	struct collector_settings *settings;
	struct run run;
	struct collector_status status;
	struct loop loop;
	struct upload *upload; /* NULL without --upload */
	int signal_fd;
	struct loop_source on_signal;
	struct watchdog watchdog;
	struct control control;
	struct config_watch config_watch;
	bool is_stopping, wants_reload, wants_restart;
};

static void settings_free(struct collector_settings *settings)
{
	if (settings)
		collector_settings_deinit(settings);
	free(settings);
}

DEFINE_CLEANUP(struct collector_settings *, settings_free)

static int read_settings(struct collector *collector, struct collector_settings **ret)
{
	_cleanup_(settings_freep) struct collector_settings *settings =
		calloc(1, sizeof(*settings));

	if (!settings)
		return log_error(-ENOMEM, "out of memory");

	struct settings_source *source = collector->source;

	if (source->config)
		config_watch_note(&collector->config_watch, source->config);

	int error = source->read(source, settings);

	if (error)
		return error;
	if (tracing_add_installed_jdks(&settings->tracing, &settings->targets))
		return log_error(-ENOMEM, "out of memory");
	*ret = take_ptr(settings);
	return 0;
}

static int on_signal(struct loop_source *source)
{
	struct collector *collector = container_of(source, struct collector, on_signal);
	struct signalfd_siginfo info;

	if (read(source->fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (info.ssi_signo == SIGHUP) {
		collector->wants_reload = true;
		return 0;
	}
	collector->is_stopping = true;
	stop_note_signal();
	if (info.ssi_signo == SIGTERM)
		stop_deadline_start();
	return 0;
}

static int open_loop(struct collector *collector)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	collector->signal_fd = tracing_open_signals(&signals);
	sigdelset(&signals, SIGHUP);
	stop_watch_signals(&signals);

	int error = collector->signal_fd < 0 ? collector->signal_fd : loop_init(&collector->loop);

	error = error
			?: loop_add(&collector->loop, &collector->on_signal, collector->signal_fd,
				    on_signal);
	error = error ?: stop_deadline_watch(EXIT_FAILURE);
	error = error ?: watchdog_start(&collector->watchdog, &collector->loop);
	if (!error && collector->settings->watches_config)
		error = config_watch_start(&collector->config_watch, &collector->loop);
	return error ? log_error(error, "cannot set up the collector: %s", strerror(-error)) : 0;
}

static bool uses_perf_uprobes(const struct tracing_options *tracing)
{
	struct reason ignored;

	return tracing->uprobes == UPROBES_PERF ||
	       kernel_feature_check(FEATURE_UPROBE_MULTI, &ignored) != 0;
}

static int open_run(struct collector *collector, const struct collector_settings *settings)
{
	return run_open(&collector->run, settings, &collector->loop)
		       ?: upload_follow(collector->upload, &collector->run.repository);
}

static int start(struct collector *collector)
{
	const struct collector_settings *settings = collector->settings;
	int error = tracing_check_kernel();

	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	tracing_raise_descriptor_limit();
	error = error ?: open_loop(collector);
	if (!error && settings->listen.any.sa_family)
		error = collector_status_start(&collector->status, &settings->listen,
					       &collector->loop);
	if (!error && settings->upload)
		error = upload_new(settings->upload, &collector->loop, &collector->upload);
	collector->status.upload = collector->upload;
	error = error ?: open_run(collector, settings);
	error = error ?: control_start(&collector->control, &collector->loop);
	error = error ?: privileges_drop(uses_perf_uprobes(&settings->tracing));
	return error ?: run_start(&collector->run, settings, &collector->loop);
}

static int restart(struct collector *collector, const struct collector_settings *settings)
{
	struct run *run = &collector->run;

	run_finish(run);
	run_deinit(run);
	return open_run(collector, settings) ?: run_start(run, settings, &collector->loop);
}

/* The child cannot be started without the privileges that were dropped. */
static enum reload_result keep_listening(const struct collector_settings *present,
					 struct collector_settings *next)
{
	union listen_address wanted = take_value(next->listen, present->listen);

	if (present->listen.any.sa_family == wanted.any.sa_family &&
	    text_equals(listen_address_format(&present->listen).text,
			listen_address_format(&wanted).text))
		return RELOAD_DONE;
	return log_error(RELOAD_NEEDS_RESTART, "the change to 'listen' needs a restart");
}

/* Returns a reload_result. Fails only if neither the new settings nor the old ones work. */
static int reload(struct collector *collector)
{
	_cleanup_(settings_freep) struct collector_settings *settings = NULL;

	json_log_reopen(collector->run.json_log);
	if (read_settings(collector, &settings))
		return log_error(RELOAD_REFUSED, "the settings stay as they were");

	enum reload_result result = keep_listening(collector->settings, settings);

	/* We can no longer start an unprivileged child. */
	if (!text_equals(settings->upload, collector->settings->upload))
		return log_error(
			RELOAD_NEEDS_RESTART,
			"a change of upload needs a restart; the settings stay as they were");
	/* The repository is the queue, so what waits in it would be dropped without a word. */
	if (settings->upload && !text_equals(settings->repository, collector->settings->repository))
		return log_error(RELOAD_NEEDS_RESTART,
				 "with upload, a change of repository needs a "
				 "restart; the settings stay as they were");
	if (settings->tracing.uprobes == UPROBES_PERF && !privileges_allow_perf_uprobes())
		return log_error(RELOAD_NEEDS_RESTART,
				 "perf-event uprobes need CAP_SYS_ADMIN, so a change to them "
				 "needs a restart; the settings stay as they were");
	if (text_equals(settings->fingerprint.data, collector->settings->fingerprint.data)) {
		collector->settings->limits = settings->limits;
		store_set_limits(collector->run.store, &settings->limits);
	} else if (restart(collector, settings) == 0) {
		settings = take_value(collector->settings, settings);
	} else {
		return restart(collector, collector->settings)
			       ?: log_error(RELOAD_REFUSED, "the settings stay as they were");
	}
	log_message("reloaded");
	return result;
}

static int reload_and_tell(struct collector *collector)
{
	notify_reloading();

	int result = reload(collector);

	if (result < 0)
		return result;
	collector->status.has_stale_settings = result != RELOAD_DONE;
	notify("READY=1");
	control_answer(&collector->control, result);
	/* Nobody attends an edit that is noticed by itself, and the kubelet starts us again. */
	if (result == RELOAD_NEEDS_RESTART && collector->settings->watches_config) {
		log_message("stopping, to be started again with the new settings");
		collector->is_stopping = collector->wants_restart = true;
		stop_deadline_start();
	}
	return 0;
}

static int serve(struct collector *collector)
{
	int error = 0;

	malloc_trim(0);
	log_message("ready");
	notify("READY=1");
	while (!error && !collector->is_stopping && !tracer_is_done(collector->run.live.tracer)) {
		error = loop_run_once(&collector->loop);
		if (!error && !collector->is_stopping &&
		    (take_value(collector->wants_reload, false) || collector->control.asker >= 0 ||
		     collector->config_watch.has_changed))
			error = reload_and_tell(collector);
	}
	notify("STOPPING=1");
	return error;
}

static void collector_deinit(struct collector *collector)
{
	run_deinit(&collector->run);
	unprivileged_stop(&collector->status.child);
	upload_free(collector->upload);
	control_deinit(&collector->control);
	loop_remove(&collector->config_watch.timer);
	loop_remove(&collector->watchdog.timer);
	loop_remove(&collector->on_signal);
	loop_deinit(&collector->loop);
	closep(&collector->signal_fd);
	settings_free(collector->settings);
}

int collector_run(struct settings_source *source)
{
	_cleanup_(collector_deinit) struct collector collector = {
		source,
		.run = RUN_NONE,
		.status.run = &collector.run,
		.loop.epoll_fd = -1,
		.signal_fd = -1,
		.control = CONTROL_NONE,
	};
	int error = read_settings(&collector, &collector.settings);

	if (error)
		return error;
	error = start(&collector) ?: serve(&collector);
	/* Whatever went wrong, what was seen until then is kept. */
	error = run_finish(&collector.run) ?: error;
	stop_deadline_settle(error ? EXIT_FAILURE : EXIT_SUCCESS);
	upload_finish(collector.upload);
	return error ?: collector.wants_restart ? COLLECTOR_WANTS_RESTART : 0;
}
