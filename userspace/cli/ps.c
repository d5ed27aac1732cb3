/* jvmsnoop ps: lists the running JVMs and their agents, from their memory. */
#include "output/ps.h"
#include "cli/targets.h"
#include "util/file.h"
#include "util/heap.h"
#include "util/text.h"

#define NAME_LIMIT 64
/* Room for the sections of a libjvm. In small pages, faulting them in is most of our time. */
#define HEAP_SIZE (30 << 20)

enum {
	OPTION_JSON = 0x100,
	OPTION_REDACT,
	OPTION_HASH,
};

struct ps {
	struct targets targets;
	struct ps_style style;
	bool json;
	struct ps_reader reader;
	struct ps_table table;
	size_t listed, incomplete, missing, closed_to_us;
};

static void ps_deinit(struct ps *ps)
{
	targets_deinit(&ps->targets);
	ps_reader_deinit(&ps->reader);
	ps_table_deinit(&ps->table);
}

static int print(const struct buffer *text)
{
	int error = text->failed ? -ENOMEM : file_write_all(STDOUT_FILENO, text->data, text->size);

	if (error && error != -EPIPE)
		log_message("cannot write the list: %s", strerror(-error));
	return error;
}

static int show(struct ps *ps, const struct ps_jvm *jvm)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};

	ps->listed++;
	ps->incomplete += jvm->status != INSPECTION_OK;
	if (!ps->json) {
		ps_table_add(&ps->table, jvm, &ps->style);
		return 0;
	}
	ps_json_append(&line, jvm, &ps->style);
	return print(&line);
}

/* Of another user's process, the name is all that we may see. */
static bool is_named_java(const struct process *process)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};

	return file_read_at(process->dir_fd, "comm", NAME_LIMIT, &name) == 0 &&
	       text_equals(name.data, "java\n");
}

static void skip(struct ps *ps, pid_t pid, int error)
{
	if (!pid_list_has(&ps->targets.pids, pid)) {
		ps->closed_to_us += error != -ESRCH && error != -ENOENT;
		return;
	}
	ps->missing++;
	finder_log_not_found(pid, error == -ENOENT ? 0 : error);
}

/* A fork has its parent's memory, but none of its threads. */
static bool is_copy_of_a_jvm(const struct process *process, const struct ps_jvm *jvm)
{
	return jvm->inspection && jvm->inspection->status != INSPECTION_STARTING &&
	       process_is_bare_fork(process);
}

static int visit(struct ps *ps, pid_t pid)
{
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	_cleanup_(ps_jvm_deinit) struct ps_jvm jvm = {0};
	int error = process_open(pid, &process);

	if (error) {
		skip(ps, pid, error);
		return 0;
	}
	if (!targets_match(&ps->targets, &process))
		return 0;
	error = ps_jvm_read(&ps->reader, &process, &jvm);
	if (error == -ENOMEM)
		return log_error(error, "out of memory");
	if (error == -ENOENT || error == -ESRCH ||
	    (error && !pid_list_has(&ps->targets.pids, pid) && !is_named_java(&process))) {
		skip(ps, pid, error);
		return 0;
	}
	if (error)
		ps_jvm_init_unreadable(&jvm, &process, error);
	else if (!pid_list_has(&ps->targets.pids, pid) && is_copy_of_a_jvm(&process, &jvm))
		return 0;
	return show(ps, &jvm);
}

static int visit_all(struct ps *ps)
{
	_cleanup_array_ struct pid_list others = {0};
	const struct targets *targets = &ps->targets;
	int error = targets->pids.count && !targets->included.count ? 0 : process_list(&others);

	if (error)
		return log_error(error, "cannot list the processes in /proc: %s", strerror(-error));
	array_for_each(pid, &targets->pids)
		error = error ?: visit(ps, *pid);
	array_for_each(pid, &others)
		if (!error && !pid_list_has(&targets->pids, *pid))
			error = visit(ps, *pid);
	return error;
}

static int list(struct ps *ps)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	heap_expect(HEAP_SIZE);
	if (visit_all(ps) != 0)
		return EXIT_FAILED;
	if (ps->missing && !ps->listed)
		return EXIT_FAILED;
	if (!ps->json)
		ps_table_append(&text, &ps->table);
	if (print(&text) != 0)
		return EXIT_FAILED;
	if (ps->closed_to_us)
		log_message("could not tell whether %zu more %s%s", ps->closed_to_us,
			    ps->closed_to_us == 1 ? "process is a JVM" : "processes are JVMs",
			    geteuid() != 0 ? "; run as root" : "");
	return ps->incomplete || ps->missing ? EXIT_PARTIAL : EXIT_DONE;
}

static int take_option(void *context, int option, const char *value, struct reason *reason)
{
	struct ps *ps = context;

	switch (option) {
	case OPTION_JSON:
		ps->json = true;
		return 0;
	case OPTION_HASH:
		ps->style.hashes = ps->reader.read_files = true;
		return 0;
	case OPTION_REDACT:
		return option_take_redact(value, reason, &ps->style.redact);
	default:
		return target_options_take(&ps->targets, option, value, reason)
			       ?: targets_require_cgroups(&ps->targets, reason);
	}
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = {
		TARGET_OPTIONS,
		{"json", no_argument, NULL, OPTION_JSON},
		{"hash", no_argument, NULL, OPTION_HASH},
		{"redact", required_argument, NULL, OPTION_REDACT},
		{"help", no_argument, NULL, OPTION_HELP},
		{0},
	};
	_cleanup_(ps_deinit) struct ps ps = {0};
	int status = command_parse(command, argc, argv, options, take_option, &ps);

	if (status)
		return status;
	if (optind < argc)
		return command_usage_error(command, "unexpected '%s': name a process with -p",
					   argv[optind]);
	return list(&ps);
}

/* clang-format off */
static const struct command command = {
	.name = "ps",
	.summary = "list the running JVMs and their agents",
	.help = "Usage: jvmsnoop ps [OPTION]...\n"
		"List the running JVMs and their agents, from their memory. No JVM is attached to,\n"
		"signalled or stopped. Your own JVMs need no root.\n"
		"\n"
		TARGET_OPTIONS_HELP
		"      --json            print a JSON object per JVM, one a line\n"
		"      --hash            add each agent file's SHA-256, and in JSON its manifest\n"
		"      --redact MODE     hide secrets (the default), all option values, or none\n"
		"  -h, --help            show this help\n"
		"\n"
		"The exit status is 3 if a JVM could not be read in full.\n",
	.run = run,
};
/* clang-format on */
REGISTER_COMMAND(command);
