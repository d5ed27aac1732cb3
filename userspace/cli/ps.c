/* jvmsnoop ps: lists the running JVMs and their agents, from their memory. */
#include "output/ps.h"
#include "cli/survey.h"
#include "cli/targets.h"
#include "util/heap.h"
#include "util/progress.h"

/* Room for the sections of a libjvm. In small pages, faulting them in is most of our time. */
#define HEAP_SIZE (30 << 20)

enum {
	OPTION_JSON = 0x100,
	OPTION_REDACT,
	OPTION_HASH,
};

struct ps {
	struct survey survey;
	struct ps_style style;
	bool json;
	struct ps_reader reader;
	struct ps_table table;
};

static void ps_deinit(struct ps *ps)
{
	targets_deinit(&ps->survey.targets);
	ps_reader_deinit(&ps->reader);
	ps_table_deinit(&ps->table);
}

static int show(struct ps *ps, const struct ps_jvm *jvm)
{
	_cleanup_(buffer_deinit) struct buffer line = {0};

	ps->survey.shown++;
	ps->survey.incomplete += jvm->status != INSPECTION_OK;
	if (!ps->json) {
		ps_table_add(&ps->table, jvm, &ps->style);
		return 0;
	}
	ps_json_append(&line, jvm, &ps->style);
	return survey_print(&line);
}

static int visit(struct survey *survey, const struct process *process, bool is_named)
{
	struct ps *ps = container_of(survey, struct ps, survey);
	_cleanup_(ps_jvm_deinit) struct ps_jvm jvm = {0};
	int error = ps_jvm_read(&ps->reader, process, &jvm);

	return error ?: jvm.is_fork && !survey_admits_fork(process, is_named) ? 0 : show(ps, &jvm);
}

static int show_unreadable(struct survey *survey, const struct process *process, int error)
{
	_cleanup_(ps_jvm_deinit) struct ps_jvm jvm = {0};

	ps_jvm_init_unreadable(&jvm, process, error);
	return show(container_of(survey, struct ps, survey), &jvm);
}

static int list(struct ps *ps)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	heap_expect(HEAP_SIZE);
	if (survey_run(&ps->survey) != 0)
		return EXIT_FAILED;
	if (!ps->json)
		ps_table_append(&text, &ps->table);
	return survey_print(&text) != 0 ? EXIT_FAILED : survey_finish(&ps->survey);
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
		return target_options_take(&ps->survey.targets, option, value, reason)
			       ?: targets_require_cgroups(&ps->survey.targets, reason);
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
	_cleanup_(ps_deinit) struct ps ps = {{visit, show_unreadable}};
	int status = command_parse(command, argc, argv, options, take_option, &ps);

	if (status)
		return status;
	if (optind < argc)
		return command_usage_error(command, "unexpected '%s': name a process with -p",
					   argv[optind]);
	progress_enable_unless_piped();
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
