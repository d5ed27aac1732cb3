#include "cli/inputs.h"
#include "event/filter.h"
#include "event/stack_depth.h"
#include "output/collapsed.h"
#include "output/json.h"
#include "output/stream.h"
#include "output/text.h"
#include "util/cleanup.h"
#include "util/parse.h"
#include "util/progress.h"
#include "util/text.h"

/* As in the JDK's `jfr print`. */
#define DEFAULT_STACK_DEPTH 5

struct print_options {
	struct input_options input;
	bool json, collapsed;
	struct buffer events; /* each --events, after a comma */
	uint64_t stack_depth;
	bool shapes_lines; /* an option was given that is about the line of an event */
};

enum {
	OPTION_JSON = 0x100,
	OPTION_COLLAPSED,
	OPTION_EVENTS,
	OPTION_STACK_DEPTH,
};

static const struct option option_table[] = {
	{"json", no_argument, NULL, OPTION_JSON},
	{"collapsed", no_argument, NULL, OPTION_COLLAPSED},
	{"events", required_argument, NULL, OPTION_EVENTS},
	{"stack-depth", required_argument, NULL, OPTION_STACK_DEPTH},
	INPUT_OPTIONS,
	{"help", no_argument, NULL, OPTION_HELP},
	{0},
};

static void print_options_deinit(struct print_options *options)
{
	input_options_deinit(&options->input);
	buffer_deinit(&options->events);
}

static int take_option(void *context, int option, const char *value, struct reason *reason)
{
	struct print_options *options = context;

	options->shapes_lines |=
		option == OPTION_JSON || option == OPTION_EVENTS || option == OPTION_STACK_DEPTH;
	switch (option) {
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_COLLAPSED:
		options->collapsed = true;
		return 0;
	case OPTION_EVENTS:
		buffer_printf(&options->events, ",%s", value);
		return 0;
	case OPTION_STACK_DEPTH:
		if (text_equals(value, "all"))
			options->stack_depth = UINT32_MAX;
		else if (parse_unsigned(value, UINT32_MAX, &options->stack_depth))
			return option_wrong_value(reason, "--stack-depth", value,
						  "a number or all");
		return 0;
	default:
		return input_options_take(&options->input, option, value, reason);
	}
}

/* The filter comes after the extensions, which so see every event and can have theirs chosen. */
static int finish_chain(struct print_options *options, const struct command *self,
			struct chain *chain)
{
	const struct stream_options output = {
		.fd = STDOUT_FILENO,
		.name = "standard output",
		.append_event = options->json ? json_append_event : text_append_event,
		.is_essential = true,
	};
	const char *events = buffer_string(&options->events);

	if (options->collapsed)
		return collapsed_stages_add(chain, STDOUT_FILENO) ? EXIT_FAILED : EXIT_DONE;
	if (!events)
		return log_error(EXIT_FAILED, "out of memory");

	int error = *events ? filter_stage_add(chain, events + 1) : 0;

	if (error == -EINVAL)
		return command_usage_error(self, "--events has an empty pattern");
	error = error ?: stack_depth_stage_add(chain, options->stack_depth);
	return error || stream_stage_add(chain, &output) ? EXIT_FAILED : EXIT_DONE;
}

static int run_print(const struct command *self, int argc, char **argv)
{
	_cleanup_(print_options_deinit) struct print_options options = {
		.stack_depth = DEFAULT_STACK_DEPTH};
	_cleanup_(chain_deinit) struct chain chain = {0};
	int status = command_parse(self, argc, argv, option_table, take_option, &options);

	if (status)
		return status;
	if (optind == argc)
		return command_usage_error(self, "no recording given (- is standard input)");
	if (options.collapsed && options.shapes_lines)
		return command_usage_error(
			self, "--collapsed does not go with --json, --events or --stack-depth");
	/* The stacks are written past the line of progress. */
	if (!options.collapsed || !isatty(STDOUT_FILENO))
		progress_enable_unless_piped();
	status = inputs_start_chain(&options.input, &chain) ?: finish_chain(&options, self, &chain);
	return status ?: inputs_read(&options.input, argv + optind, argc - optind, &chain);
}

static const struct command command = {
	.name = "print",
	.summary = "print the events of JFR recordings, jvmsnoop's or a JVM's",
	.help = "Usage: jvmsnoop print [OPTION]... FILE...\n"
		"Print the events of JFR recordings, a line each, in the order of the file.\n"
		"A FILE may be wrapped in gzip, zip or LZ4, or be a collector's repository;\n"
		"- is standard input.\n"
		"\n"
		"      --json            print JSON lines\n"
		"      --collapsed       print the stacks that hold native memory, for a flame graph\n"
		"      --events GLOB,... only these types, such as GarbageCollection,'jvmsnoop.*'\n"
		"      --stack-depth N   frames to show of each stack trace, or all (default: 5)\n" INPUT_OPTIONS_HELP
		"  -h, --help            print this help\n\n"
		"Exit status: 0 done, 1 failed, 2 wrong usage, 3 a part could not be read.\n",
	.run = run_print,
};
REGISTER_COMMAND(command);
