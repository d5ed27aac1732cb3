/* jvmsnoop memory: says where the resident memory of running JVMs, or of a core, is. */
#include <inttypes.h>

#include "cli/survey.h"
#include "cli/targets.h"
#include "event/schema.h"
#include "output/json.h"
#include "output/resident_table.h"
#include "source/core.h"
#include "source/resident.h"
#include "util/progress.h"
#include "util/text.h"

enum {
	OPTION_JSON = 0x100,
	OPTION_QUICK,
	OPTION_CORE,
	OPTION_SYSROOT,
};

struct memory_command {
	struct survey survey;
	struct resident_reader reader;
	bool json, has_targets;
	const char *core, *sysroot;
};

static void memory_command_deinit(struct memory_command *memory)
{
	targets_deinit(&memory->survey.targets);
	resident_reader_deinit(&memory->reader);
}

static void append_json(struct buffer *out, const struct resident_jvm *jvm)
{
	struct block_sizes_text sizes;
	struct resident_memory_event event = {.startTime = value_time(jvm->wall_ns),
					      .pid = value_integer(jvm->pid),
					      .jvmId = value_string(jvm->jvm_id)};

	resident_memory_to_event(&jvm->memory, &sizes, &event);
	json_append_event(out, &event_types[EVENT_resident_memory], event.values);
}

static void append_table(struct buffer *out, const struct resident_jvm *jvm)
{
	if (jvm->pid == UNKNOWN)
		buffer_append_string(out, "JVM");
	else
		buffer_printf(out, "JVM %" PRId64, jvm->pid);
	buffer_append_string(out, *jvm->main_class ? ", " : "");
	text_append_escaped(out, jvm->main_class, strlen(jvm->main_class));
	buffer_append_string(out, ", JDK ");
	text_append_escaped(out, jvm->version, strlen(jvm->version));
	buffer_append_char(out, '\n');
	resident_table_append(out, &jvm->memory);
}

static int show(struct memory_command *memory, const struct resident_jvm *jvm)
{
	_cleanup_(buffer_deinit) struct buffer out = {0};

	if (*jvm->problem.text) {
		log_message("cannot read the memory of JVM %" PRId64 ": %s", jvm->pid,
			    jvm->problem.text);
		memory->survey.missing++;
		return 0;
	}
	if (memory->json) {
		append_json(&out, jvm);
	} else {
		buffer_append_string(&out, memory->survey.shown ? "\n" : "");
		append_table(&out, jvm);
	}
	memory->survey.shown++;
	return survey_print(&out);
}

static int visit(struct survey *survey, const struct process *process, bool is_named)
{
	struct memory_command *memory = container_of(survey, struct memory_command, survey);
	struct resident_jvm jvm;

	/* This saves reading most forks: a JVM has more than one thread. */
	if (!is_named && process_is_bare_fork(process))
		return -ENOENT;

	int error = resident_jvm_read(&memory->reader, process, &jvm);

	return error
		       ?: jvm.is_fork && !survey_admits_fork(process, is_named)
			  ? 0
			  : show(memory, &jvm);
}

static int show_unreadable(struct survey *survey, const struct process *process, int error)
{
	struct resident_jvm jvm;

	resident_jvm_init(&jvm, process);
	resident_jvm_set_error(&jvm, error);
	return show(container_of(survey, struct memory_command, survey), &jvm);
}

static int show_running(struct memory_command *memory)
{
	int status = survey_run(&memory->survey);

	if (!status && !memory->survey.shown)
		log_message("no JVM was found");
	return status ?: survey_finish(&memory->survey);
}

static int show_core(struct memory_command *memory)
{
	struct resident_jvm jvm;
	bool is_cut_short = false;

	if (core_source_read_resident(memory->core, memory->sysroot, memory->reader.is_quick, &jvm,
				      &is_cut_short) != 0 ||
	    show(memory, &jvm) != 0)
		return EXIT_FAILED;
	return is_cut_short ? EXIT_PARTIAL : EXIT_DONE;
}

static int take_option(void *context, int option, const char *value, struct reason *reason)
{
	struct memory_command *memory = context;

	switch (option) {
	case OPTION_JSON:
		memory->json = true;
		return 0;
	case OPTION_QUICK:
		memory->reader.is_quick = true;
		return 0;
	case OPTION_CORE:
		return take_value(memory->core, value)
			       ? reason_set(reason, -EINVAL, "give only one core")
			       : 0;
	case OPTION_SYSROOT:
		memory->sysroot = value;
		return 0;
	default:
		memory->has_targets = true;
		return target_options_take(&memory->survey.targets, option, value, reason)
			       ?: targets_require_cgroups(&memory->survey.targets, reason);
	}
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = {
		TARGET_OPTIONS,
		{"json", no_argument, NULL, OPTION_JSON},
		{"quick", no_argument, NULL, OPTION_QUICK},
		{"core", required_argument, NULL, OPTION_CORE},
		{"sysroot", required_argument, NULL, OPTION_SYSROOT},
		{"help", no_argument, NULL, OPTION_HELP},
		{0},
	};
	_cleanup_(memory_command_deinit) struct memory_command memory = {{visit, show_unreadable}};
	int status = command_parse(command, argc, argv, options, take_option, &memory);

	if (status)
		return status;
	if (optind < argc)
		return command_usage_error(
			command, "unexpected '%s': name a process with -p, or a core with --core",
			argv[optind]);
	if (memory.core && memory.has_targets)
		return command_usage_error(command, "--core cannot be combined with running JVMs");
	if (memory.sysroot && !memory.core)
		return command_usage_error(command, "--sysroot needs --core");
	progress_enable_unless_piped();
	return memory.core ? show_core(&memory) : show_running(&memory);
}

/* clang-format off */
static const struct command command = {
	.name = "memory",
	.summary = "say where a JVM's resident memory is",
	.help = "Usage: jvmsnoop memory [OPTION]...\n"
		"Split the resident memory of the running JVMs into heap, metaspace, code, stacks,\n"
		"malloc and the rest. It only reads: no JVM needs a flag, and none is attached to or\n"
		"stopped. Your own JVMs need no root.\n"
		"\n"
		TARGET_OPTIONS_HELP
		"      --core FILE       read this core dump, and no running JVM\n"
		"      --sysroot DIR     find the core's libjvm.so under DIR\n"
		"      --quick           do not split malloc memory into used and freed\n"
		"      --json            print a jvmsnoop.ResidentMemory event per JVM, one a line\n"
		"  -h, --help            show this help\n"
		"\n"
		"The exit status is 3 if only some of the JVMs could be read.\n",
	.run = run,
};
/* clang-format on */
REGISTER_COMMAND(command);
