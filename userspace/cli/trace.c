/* `jvmsnoop trace`: the tracer as the source, the terminal and the files of -o as the sinks. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/recorder.h"
#include "cli/trace_options.h"
#include "host/launch.h"
#include "model/model.h"
#include "tracer/kernel.h"
#include "util/clock.h"

struct session {
	struct trace_options options;
	struct launch launch;
	struct chain chain;
	struct recorder recorder;
	struct loop loop;
	struct tracer *tracer;
	int signal_fd;
	struct loop_source on_signal, on_timeout;
	bool is_stopping, was_interrupted, command_has_ended;
	int command_status;
};

static void reap_children(struct session *session)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid != session->launch.pid)
			continue;
		session->command_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		session->command_has_ended = session->is_stopping = true;
	}
}

static int on_signal(struct loop_source *source)
{
	struct session *session = container_of(source, struct session, on_signal);
	struct signalfd_siginfo info;

	if (read(source->fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (info.ssi_signo == SIGCHLD) {
		reap_children(session);
	} else if (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL &&
		   session->options.command && !take_value(session->was_interrupted, true)) {
		/* Ctrl-C reached the command too, and its shutdown is worth seeing. */
		log_message("waiting for the command to end; press Ctrl-C again to stop now");
	} else {
		session->is_stopping = true;
	}
	return 0;
}

static int on_timeout(struct loop_source *source)
{
	container_of(source, struct session, on_timeout)->is_stopping = true;
	return 0;
}

static int open_loop(struct session *session)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	int error = session->signal_fd < 0 ? -errno : loop_init(&session->loop);

	error = error
			?: loop_add(&session->loop, &session->on_signal, session->signal_fd,
				    on_signal);
	error = error ?: loop_add_timer(&session->loop, &session->on_timeout, on_timeout);
	return error ? log_error(error, "cannot set up tracing: %s", strerror(-error)) : 0;
}

/* Before we change our signals and limits, which the command must not inherit. */
static int prepare_command(struct session *session, const struct user *invoking)
{
	struct trace_options *options = &session->options;
	const struct launch_options launch = {
		.argv = options->command,
		.user = options->has_user ? &options->user : invoking,
		.hold_size = options->no_hold ? 0 : LIBJVM_CODE_MINIMUM,
		.output_to_stderr = output_options_use_stdout(&options->outputs),
	};
	int error = launch_prepare(&launch, &session->launch)
			    ?: array_push(&options->targets.pids, session->launch.pid);

	return error ? log_error(error, "cannot start the command: %s", strerror(-error)) : 0;
}

/* A held command needs none armed in advance, and -p touches no other process. */
static int choose_jdks(struct session *session)
{
	struct trace_options *options = &session->options;

	if (options->has_jdks || session->launch.hold_channel >= 0)
		return 0;
	if (options->command)
		return jdks_add_program(&options->libjvms, options->command[0]);
	if (options->targets.pids.count && !options->targets.included.count)
		return 0;
	return jdks_add_installed(&options->libjvms);
}

/* Each JVM takes a descriptor, and each perf-event uprobe. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int report_unheld(struct session *session)
{
	char detail[256];

	if (!session->options.command || session->options.no_hold ||
	    session->launch.hold_channel >= 0)
		return 0;
	snprintf(
		detail, sizeof(detail),
		"the command cannot be held (seccomp: %s), so a new JDK's first agents may be seen late",
		strerror(-session->launch.hold_channel));
	return model_emit_host_gap(
		&session->recorder.emitter,
		&(struct observation){OBSERVED_GAP, clock_wall_ns(),
				      .gap = {GAP_UNSUPPORTED, UNKNOWN, UNKNOWN, detail}});
}

static int start(struct session *session)
{
	_cleanup_(user_deinit) struct user invoking = {0};
	struct trace_options *options = &session->options;
	bool under_sudo = user_find_invoking(&invoking) == 0;
	bool keeps_stdout = options->command || output_options_use_stdout(&options->outputs);
	struct reason reason;

	/* First, as without root the rest fails in ways that say less. */
	int error = kernel_feature_check(FEATURE_ARCHITECTURE, &reason)
			    ?: kernel_feature_check(FEATURE_PRIVILEGES, &reason);

	if (error)
		return log_error(error, "%s", reason.text);
	options->outputs.text_fd = keeps_stdout ? STDERR_FILENO : STDOUT_FILENO;
	options->outputs.owner = under_sudo ? invoking.uid : (uid_t)-1;
	options->outputs.group = under_sudo ? invoking.gid : (gid_t)-1;
	if (options->command)
		error = prepare_command(session, under_sudo ? &invoking : NULL);
	raise_descriptor_limit();
	error = error ?: open_loop(session) ?: outputs_open(&options->outputs, &session->chain);
	if (error)
		return error;
	if (choose_jdks(session) != 0)
		return log_error(-ENOMEM, "out of memory");
	recorder_init(&session->recorder, &session->chain);

	const struct tracer_options tracing = {
		.programs = {&options->targets, options->command != NULL, options->uprobes,
			     options->ring_size, options->transforms},
		.libjvms = &options->libjvms,
		.hold_channel = session->launch.hold_channel,
	};

	return tracer_new(&tracing, &session->loop, &session->recorder.listener, &session->tracer)
		       ?: report_unheld(session);
}

static int run_command(struct session *session)
{
	const char *program = session->options.command[0];
	int error = launch_run(&session->launch);

	if (error == -ENOENT)
		return log_error(EXIT_NOT_FOUND,
				 "cannot find '%s'; give its full path, as sudo resets PATH",
				 program);
	if (error)
		return log_error(EXIT_CANNOT_RUN, "cannot run '%s': %s; check the file and --user",
				 program, strerror(-error));
	return EXIT_DONE;
}

static int watch(struct session *session)
{
	int error = 0;

	if (session->options.duration_ns)
		loop_set_timer(&session->on_timeout,
			       clock_monotonic_ns() + session->options.duration_ns);
	while (!error && !session->is_stopping && !tracer_is_done(session->tracer))
		error = loop_run_once(&session->loop);

	/* Whatever went wrong, what was recorded until then is kept. */
	int finish_error = tracer_finish(session->tracer);

	recorder_deinit(&session->recorder);
	return chain_flush(&session->chain) ?: error ?: finish_error;
}

static int trace(struct session *session)
{
	bool has_command = session->options.command;
	int failure = has_command ? EXIT_OWN_FAILURE : EXIT_FAILED;

	if (start(session) != 0)
		return failure;
	log_message("ready");

	int status = has_command ? run_command(session) : EXIT_DONE;

	if (status != EXIT_DONE)
		return status;

	int error = watch(session);

	if (has_command && !session->command_has_ended)
		reap_children(session);
	if (has_command && !session->command_has_ended)
		log_message("the command runs on, as process %d", session->launch.pid);
	if (error)
		return failure;
	if (has_command)
		return session->command_status;
	return tracer_is_partial(session->tracer) ? EXIT_PARTIAL : EXIT_DONE;
}

static void session_deinit(struct session *session)
{
	tracer_free(session->tracer);
	recorder_deinit(&session->recorder);
	chain_deinit(&session->chain);
	loop_remove(&session->on_signal);
	loop_remove(&session->on_timeout);
	loop_deinit(&session->loop);
	closep(&session->signal_fd);
	launch_deinit(&session->launch);
	trace_options_deinit(&session->options);
}

static int run_trace(const struct command *command, int argc, char **argv)
{
	_cleanup_(session_deinit) struct session session = {
		.launch = LAUNCH_NONE,
		.loop.epoll_fd = -1,
		.signal_fd = -1,
	};
	int status = trace_options_parse(&session.options, command, argc, argv);

	return status != EXIT_DONE || session.options.wants_help ? status : trace(&session);
}

static const struct command trace_command = {
	.name = "trace",
	.summary = "show and record what agents do, as it happens",
	.help = trace_help,
	.run = run_trace,
};
REGISTER_COMMAND(trace_command);
