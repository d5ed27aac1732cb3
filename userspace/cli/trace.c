/* `jvmsnoop trace`: the tracer as the source, the terminal and the files of -o as the sinks. */
#include <signal.h>
#include <sys/signalfd.h>

#include "cli/trace_command.h"
#include "event/gap.h"
#include "output/brief.h"
#include "output/memory_table.h"
#include "source/live.h"
#include "util/clock.h"
#include "util/stop.h"
#include "util/stop_deadline.h"

/* A host may go through any number of JVMs before we stop. */
#define WAITING_TABLES_LIMIT (64 << 10)

struct trace_state {
	struct trace_options options;
	struct traced_command command;
	struct chain chain;
	struct live_source source;
	struct loop loop;
	struct buffer last_tables; /* they follow the summaries */
	int signal_fd;
	struct loop_source on_signal, on_timeout, on_tick;
	bool is_stopping;
};

static int on_signal(struct loop_source *source)
{
	struct trace_state *state = container_of(source, struct trace_state, on_signal);
	struct signalfd_siginfo info;

	if (read(source->fd, &info, sizeof(info)) != sizeof(info))
		return 0;

	bool is_ctrl_c = info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;

	if (info.ssi_signo == SIGCHLD) {
		traced_command_reap(&state->command);
	} else if (!is_ctrl_c || !state->options.command ||
		   !traced_command_interrupt(&state->command)) {
		state->is_stopping = true;
		stop_note_signal();
		if (info.ssi_signo == SIGTERM)
			stop_deadline_start();
	}
	return 0;
}

static int on_timeout(struct loop_source *source)
{
	container_of(source, struct trace_state, on_timeout)->is_stopping = true;
	return 0;
}

static int on_tick(struct loop_source *source)
{
	loop_set_timer(source, clock_monotonic_ns() + BRIEF_TICK_NS);
	return chain_idle(&container_of(source, struct trace_state, on_tick)->chain);
}

static int watch_stop_signals(const struct trace_state *state, sigset_t signals)
{
	sigdelset(&signals, SIGCHLD);
	/* With a command, only on_signal() can tell whether it is meant for us. */
	if (state->options.command)
		sigdelset(&signals, SIGINT);
	stop_watch_signals(&signals);
	return stop_deadline_watch(state->options.command ? EXIT_OWN_FAILURE : EXIT_FAILED);
}

static int open_loop(struct trace_state *state)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	state->signal_fd = tracing_open_signals(&signals);

	int error = state->signal_fd < 0 ? state->signal_fd : loop_init(&state->loop);

	error = error ?: watch_stop_signals(state, signals);
	error = error ?: loop_add(&state->loop, &state->on_signal, state->signal_fd, on_signal);
	error = error ?: loop_add_timer(&state->loop, &state->on_timeout, on_timeout);
	error = error ?: loop_add_timer(&state->loop, &state->on_tick, on_tick);
	return error ? log_error(error, "cannot set up tracing: %s", strerror(-error)) : 0;
}

/* A held command needs none armed in advance. */
static int choose_jdks(struct trace_state *state)
{
	struct trace_options *options = &state->options;

	if (options->tracing.has_jdks || state->command.launch.hold_channel >= 0)
		return 0;
	if (options->command)
		return jdks_add_program(&options->tracing.libjvms, options->command[0]);
	return tracing_add_installed_jdks(&options->tracing, &options->targets);
}

static int report_unheld(struct trace_state *state)
{
	char detail[256];

	if (!state->options.command || state->options.no_hold ||
	    state->command.launch.hold_channel >= 0)
		return 0;
	snprintf(
		detail, sizeof(detail),
		"the command cannot be held (seccomp: %s), so a new JDK's first agents may be seen late",
		strerror(-state->command.launch.hold_channel));

	const struct gap gap = {GAP_UNSUPPORTED, UNKNOWN, UNKNOWN, detail,
				.scope = GAP_OF_UNWATCHED};

	return emit_gap(&state->source.emitter, &gap, clock_wall_ns(), UNKNOWN, NULL);
}

/* Where the terminal is gone, its stream of events has said so. */
static void write_tables(const struct trace_state *state, struct buffer *tables)
{
	text_style_apply(state->options.outputs.style, tables);
	if (!tables->failed)
		stop_write_all(state->options.outputs.text_fd, tables->data, tables->size);
	buffer_deinit(tables);
}

/* What the default mode counts covers too little of the time to be worth a table unasked. */
static bool wants_last_table(const struct trace_options *options)
{
	return !options->outputs.style.is_brief ||
	       options->tracing.malloc.mode != MALLOC_GOVERNED ||
	       options->tracing.malloc.allocators.count > 0;
}

static int show_memory(struct live_source *source, pid_t pid, const struct malloc_report *report)
{
	struct trace_state *state = container_of(source, struct trace_state, source);
	struct buffer periodic = {0}, *tables = report->is_final ? &state->last_tables : &periodic;

	if (state->options.has_interval || (report->is_final && wants_last_table(&state->options)))
		memory_table_append(tables, pid, report);
	if (tables->size <= (report->is_final ? WAITING_TABLES_LIMIT : 0))
		return 0;

	int error = chain_idle(&state->chain);

	write_tables(state, tables);
	return error;
}

static int start(struct trace_state *state)
{
	_cleanup_(user_deinit) struct user invoking = {0};
	struct trace_options *options = &state->options;
	bool under_sudo = user_find_invoking(&invoking) == 0;
	bool keeps_stdout = options->command || output_options_use_stdout(&options->outputs);
	int error = tracing_check_kernel();

	if (error)
		return error;
	options->outputs.text_fd = keeps_stdout ? STDERR_FILENO : STDOUT_FILENO;
	options->outputs.style = text_style_choose(options->form, options->outputs.text_fd);
	options->outputs.owner = under_sudo ? invoking.uid : (uid_t)-1;
	options->outputs.group = under_sudo ? invoking.gid : (gid_t)-1;
	if (options->command)
		error = traced_command_prepare(&state->command, options,
					       under_sudo ? &invoking : NULL);
	tracing_raise_descriptor_limit();
	error = error ?: open_loop(state) ?: outputs_open(&options->outputs, &state->chain);
	if (error)
		return error;
	if (choose_jdks(state) != 0)
		return log_error(-ENOMEM, "out of memory");
	live_source_init(&state->source, &state->chain);
	state->source.show_memory = show_memory;

	const struct live_targets targets = {&options->targets, options->command != NULL,
					     state->command.launch.hold_channel};

	return live_source_start(&state->source, &options->tracing, targets,
				 &state->source.listener, &state->loop)
		       ?: report_unheld(state);
}

static int watch(struct trace_state *state)
{
	int error = 0;

	if (state->options.duration_ns)
		loop_set_timer(&state->on_timeout,
			       clock_monotonic_ns() + state->options.duration_ns);
	if (state->options.outputs.style.is_brief)
		error = on_tick(&state->on_tick);
	while (!error && !state->is_stopping && !state->command.is_over &&
	       !tracer_is_done(state->source.tracer))
		error = loop_run_once(&state->loop);
	if (state->options.command)
		traced_command_finish(&state->command);

	/* Whatever went wrong, what was recorded until then is kept. */
	int finish_error = live_source_finish(&state->source);
	int flush_error = chain_flush(&state->chain);

	write_tables(state, &state->last_tables);
	return flush_error ?: error ?: finish_error;
}

static int trace(struct trace_state *state)
{
	bool has_command = state->options.command;
	int failure = has_command ? EXIT_OWN_FAILURE : EXIT_FAILED;

	if (start(state) != 0)
		return failure;
	log_message("ready");

	int status = has_command ? traced_command_run(&state->command, state->source.tracer,
						      &state->loop)
				 : EXIT_DONE;

	if (status != EXIT_DONE)
		return status;

	int error = watch(state);

	if (error)
		return failure;
	if (has_command)
		return state->command.status;
	return tracer_is_partial(state->source.tracer) ? EXIT_PARTIAL : EXIT_DONE;
}

static void trace_state_deinit(struct trace_state *state)
{
	live_source_deinit(&state->source);
	buffer_deinit(&state->last_tables);
	chain_deinit(&state->chain);
	loop_remove(&state->on_signal);
	loop_remove(&state->on_timeout);
	loop_remove(&state->on_tick);
	traced_command_deinit(&state->command);
	loop_deinit(&state->loop);
	closep(&state->signal_fd);
	trace_options_deinit(&state->options);
}

static int run_trace(const struct command *command, int argc, char **argv)
{
	_cleanup_(trace_state_deinit) struct trace_state state = {
		.command = TRACED_COMMAND_NONE,
		.loop.epoll_fd = -1,
		.signal_fd = -1,
	};

	if (isatty(STDERR_FILENO))
		log_wrap_at(BRIEF_WIDTH);

	int status = trace_options_parse(&state.options, command, argc, argv) ?: trace(&state);

	stop_deadline_settle(status);
	return status;
}

static const struct command trace_command = {
	.name = "trace",
	.summary = "show and record what agents do, as it happens",
	.help = trace_help,
	.run = run_trace,
	.stops_at_operand = true,
};
REGISTER_COMMAND(trace_command);
