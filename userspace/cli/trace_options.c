#include "cli/trace_options.h"

#include "cli/targets.h"
#include "util/parse.h"
#include "util/text.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)

enum {
	OPTION_INTERVAL = 0x100,
	OPTION_BRIEF,
	OPTION_FOLLOW,
	OPTION_NO_HOLD,
	OPTION_REDACT,
	OPTION_USER,
	OPTION_VERBOSE,
};

static const struct option known_options[] = {
	TARGET_OPTIONS,
	TRACING_OPTIONS,
	{"duration", required_argument, NULL, 'd'},
	{"output", required_argument, NULL, 'o'},
	{"brief", no_argument, NULL, OPTION_BRIEF},
	{"verbose", no_argument, NULL, OPTION_VERBOSE},
	{"redact", required_argument, NULL, OPTION_REDACT},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"user", required_argument, NULL, OPTION_USER},
	{"follow", no_argument, NULL, OPTION_FOLLOW},
	{"no-hold", no_argument, NULL, OPTION_NO_HOLD},
	{"help", no_argument, NULL, OPTION_HELP},
	{0},
};

const char trace_help[] =
	"Usage: jvmsnoop trace [OPTION]... -- COMMAND [ARGUMENT]...\n"
	"       jvmsnoop trace [OPTION]...\n"
	"Show the agents, attaches, Full GCs, native leaks and exits of the JVMs that COMMAND\n"
	"starts, of the chosen processes, or else of every JVM on the host. Needs root.\n"
	"\n" TARGET_OPTIONS_HELP
	"  -d, --duration TIME   stop after this long: 500ms, 90s, 5m, 2h\n"
	"  -o, --output FILE     record to FILE.jfr or FILE.jsonl, or with - as JSON lines on\n"
	"                        standard output; %p or %t in FILE gives one file per JVM;\n"
	"                        may be repeated\n"
	"      --brief           a short sentence for each thing that matters (the default on a\n"
	"                        terminal, where it has colour unless NO_COLOR is set)\n"
	"      --verbose         a line for each event, with every field (the default elsewhere)\n"
	"      --redact MODE     secrets (the default), all or none\n"
	"      --interval TIME   print the table of native memory this often, and record its\n"
	"                        totals as often (by default every 10s)\n"
	"      --follow          go on until all that COMMAND started has ended too, as for a\n"
	"                        script that puts its JVM in the background\n"
	"      --user USER       run COMMAND as USER, and not as whoever ran sudo\n"
	"      --no-hold         do not pause COMMAND while its JVM gets our probes\n" TRACING_OPTIONS_HELP
	"  -h, --help            show this help\n";

static int take_option(void *context, int option, const char *value, struct reason *reason)
{
	struct trace_options *options = context;

	switch (option) {
	case OPTION_TARGET_PID:
	case OPTION_TARGET_CGROUP:
	case OPTION_TARGET_EXCLUDE_CGROUP:
		return target_options_take(&options->targets, option, value, reason);
	case 'd':
		if (parse_duration(value, &options->duration_ns) != 0 || options->duration_ns == 0)
			return option_wrong_value(reason, "-d", value,
						  "a duration such as 500ms, 90s or 5m");
		return 0;
	case 'o':
		return output_options_add(&options->outputs, value, reason);
	case OPTION_REDACT:
		return option_take_redact(value, reason, &options->outputs.redact);
	case OPTION_USER:
		user_deinit(&options->user);
		options->has_user = true;
		return user_find(value, reason, &options->user) ? -EINVAL : 0;
	case OPTION_INTERVAL:
		options->has_interval = true;
		if (parse_duration(value, &options->tracing.malloc.interval_ns) != 0 ||
		    options->tracing.malloc.interval_ns < SHORTEST_INTERVAL_NS)
			return option_wrong_value(reason, "--interval", value,
						  "a duration of 10ms or more");
		return 0;
	case OPTION_BRIEF:
	case OPTION_VERBOSE:
		/* The last one counts, so that an alias can be overruled. */
		options->form = option == OPTION_BRIEF ? TEXT_BRIEF : TEXT_VERBOSE;
		return 0;
	case OPTION_FOLLOW:
		options->follows = true;
		return 0;
	case OPTION_NO_HOLD:
		options->no_hold = true;
		return 0;
	default:
		return tracing_options_take(&options->tracing, option, value, reason);
	}
}

static int check_combination(const struct trace_options *options, const struct command *command)
{
	const struct targets *targets = &options->targets;
	bool has_targets =
		targets->pids.count || targets->included.count || targets->excluded.count;

	if (options->command && has_targets)
		return command_usage_error(command,
					   "give either a command or -p and cgroups, not both");
	if (!options->command && (options->has_user || options->no_hold || options->follows))
		return command_usage_error(command, "%s needs a command after --",
					   options->has_user  ? "--user"
					   : options->no_hold ? "--no-hold"
							      : "--follow");
	return EXIT_DONE;
}

int trace_options_parse(struct trace_options *options, const struct command *command, int argc,
			char **argv)
{
	*options = (struct trace_options){.tracing = TRACING_DEFAULTS};

	int status = command_parse(command, argc, argv, known_options, take_option, options);

	if (status)
		return status;

	bool after_dashes = text_equals(argv[optind - 1], "--");

	/* Else `trace 1234` would try to run a program of that name, as root. */
	if (optind < argc && !after_dashes)
		return command_usage_error(
			command, "unexpected '%s': a command goes after --, and a pid after -p",
			argv[optind]);
	if (optind == argc && after_dashes)
		return command_usage_error(command, "no command follows --");
	options->command = optind < argc ? argv + optind : NULL;
	return check_combination(options, command);
}

void trace_options_deinit(struct trace_options *options)
{
	targets_deinit(&options->targets);
	array_deinit(&options->outputs.paths);
	tracing_options_deinit(&options->tracing);
	user_deinit(&options->user);
}
