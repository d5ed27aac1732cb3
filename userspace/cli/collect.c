#include "cli/collect.h"

#include <ctype.h>
#include <sysexits.h>

#include "cli/targets.h"
#include "cli/tracing.h"
#include "collector/collector.h"
#include "collector/config.h"
#include "collector/control.h"
#include "host/user.h"
#include "s3/bucket.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/parse.h"
#include "util/text.h"

#define TOTALS_INTERVAL_NS (60 * NS_PER_S)
#define DEFAULT_MAX_SIZE (1LL << 30)
#define SMALLEST_MAX_SIZE (1 << 20)
#define DEFAULT_MAX_AGE_NS (7 * 86400 * NS_PER_S)

enum {
	OPTION_CONFIG = 0x100,
	OPTION_CHECK,
	OPTION_LISTEN,
	OPTION_MAX_AGE,
	OPTION_MAX_SIZE,
	OPTION_REDACT,
	OPTION_RELOAD,
	OPTION_REPOSITORY,
	OPTION_UPLOAD,
	OPTION_WATCH_CONFIG,
};

static const struct option known_options[] = {
	TARGET_OPTIONS,
	TRACING_OPTIONS,
	{"repository", required_argument, NULL, OPTION_REPOSITORY},
	{"upload", required_argument, NULL, OPTION_UPLOAD},
	{"max-size", required_argument, NULL, OPTION_MAX_SIZE},
	{"max-age", required_argument, NULL, OPTION_MAX_AGE},
	{"output", required_argument, NULL, 'o'},
	{"redact", required_argument, NULL, OPTION_REDACT},
	{"listen", required_argument, NULL, OPTION_LISTEN},
	{"config", required_argument, NULL, OPTION_CONFIG},
	{"watch-config", no_argument, NULL, OPTION_WATCH_CONFIG},
	{"check", no_argument, NULL, OPTION_CHECK},
	{"reload", no_argument, NULL, OPTION_RELOAD},
	{"help", no_argument, NULL, OPTION_HELP},
	{0},
};

/* How the file may spell them. Any other value is taken as it is, and may be set once. */
static const char *const keyword_settings[] = {"redact", "uprobes", "malloc", "listen", NULL};
static const char *const amount_settings[] = {"max-size",    "max-age",	      "ring-size",
					      "live-blocks", "malloc-budget", NULL};
static const char *const repeatable_settings[] = {"pid", "cgroup",    "exclude-cgroup",
						  "jdk", "allocator", NULL};

static const char help[] =
	"Usage: jvmsnoop collect [OPTION]...\n"
	"Watch every JVM on the host, or the chosen ones, and keep their events in a repository\n"
	"that outlives them. 'jvmsnoop export' gets them out. Needs root.\n"
	"\n" TARGET_OPTIONS_HELP
	"      --repository DIR  where to keep them (default " REPOSITORY_DEFAULT_PATH ")\n"
	"      --max-size SIZE   delete the oldest events beyond this size (default 1G)\n"
	"      --max-age TIME    delete events older than this (default 7d)\n"
	"      --upload s3://BUCKET/PREFIX\n"
	"                        copy finished files there; set up by the AWS_* variables\n"
	"  -o, --output FILE     also append JSON lines to FILE.jsonl, or with - to standard output\n"
	"      --listen [ADDRESS:]PORT\n"
	"                        serve /metrics and /healthz; on loopback without ADDRESS\n"
	"      --redact MODE     hide secrets (the default), all option values, or none\n" TRACING_OPTIONS_HELP
	"      --config FILE     read 'name = value' for the options above; SIGHUP reads it again\n"
	"      --watch-config    also read it again whenever it has changed, as a ConfigMap does\n"
	"      --check           only say whether the settings are valid; needs no root\n"
	"      --reload          have the service read its file again, and fail if it refuses\n"
	"  -h, --help            show this help\n";

enum origin {
	NOT_GIVEN,
	FROM_FLAG,
	FROM_FILE,
};

struct parser {
	struct config_reader reader;
	struct collector_settings *options;
	enum origin origins[ARRAY_SIZE(known_options)];
};

static int take_option(struct collector_settings *options, int option, const char *value,
		       struct reason *reason)
{
	struct store_limits *limits = &options->limits;

	if (option != OPTION_MAX_SIZE && option != OPTION_MAX_AGE && option != OPTION_LISTEN)
		buffer_printf(&options->fingerprint, "%d=%s\n", option, value);
	switch (option) {
	case OPTION_MAX_SIZE:
		if (parse_size(value, &limits->max_size) || limits->max_size < SMALLEST_MAX_SIZE)
			return option_wrong_value(reason, "--max-size", value,
						  "a size of at least 1M, such as 500M or 2G");
		return 0;
	case OPTION_MAX_AGE:
		if (parse_duration(value, &limits->max_age_ns) || limits->max_age_ns < NS_PER_S)
			return option_wrong_value(reason, "--max-age", value,
						  "a duration of at least 1s, such as 12h or 7d");
		return 0;
	case OPTION_LISTEN:
		if (listen_address_parse(value, &options->listen))
			return option_wrong_value(
				reason, "--listen", value,
				"a port, or an IP address and a port: 9743, 0.0.0.0:9743, [::]:9743");
		return 0;
	case OPTION_TARGET_PID:
	case OPTION_TARGET_CGROUP:
	case OPTION_TARGET_EXCLUDE_CGROUP:
		return target_options_take(&options->targets, option, value, reason);
	case OPTION_REPOSITORY:
		options->repository = value;
		return *value ? 0
			      : option_wrong_value(reason, "--repository", value, "a directory");
	case OPTION_UPLOAD:
		options->upload = value;
		return s3_url_check(value, reason);
	case OPTION_CONFIG:
		options->config = value;
		return 0;
	case OPTION_WATCH_CONFIG:
		options->watches_config = true;
		return 0;
	case OPTION_REDACT:
		return option_take_redact(value, reason, &options->redact);
	case 'o':
		if (options->output)
			return reason_set(reason, -EINVAL, "collect takes one -o");
		options->output = value;
		if (!text_equals(value, "-") && !text_ends_with(value, ".jsonl"))
			return option_wrong_value(reason, "-o", value,
						  "FILE.jsonl or - here (export writes JFR files)");
		return 0;
	default:
		return tracing_options_take(&options->tracing, option, value, reason);
	}
}

static bool is_among(const char *name, const char *const *names)
{
	return parse_keyword(name, names, &(unsigned){0}) == 0;
}

/* Whether at most `edits` letters must be added, dropped or changed to make one of the other. */
static bool is_near(const char *a, const char *b, int edits)
{
	while (*a && *a == *b)
		a++, b++;
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= (size_t)edits;
	return edits > 0 && (is_near(a + 1, b, edits - 1) || is_near(a, b + 1, edits - 1) ||
			     is_near(a + 1, b + 1, edits - 1));
}

static bool is_setting(const struct option *option)
{
	int id = option->val;

	return id != OPTION_CONFIG && id != OPTION_WATCH_CONFIG && id != OPTION_CHECK &&
	       id != OPTION_RELOAD && id != OPTION_HELP;
}

/* One may be a later version's. But to go on past a misspelt cgroup or redact would do harm. */
static int take_unknown(const struct config_reader *reader, const char *name, struct reason *reason)
{
	for (const struct option *option = known_options; option->name; option++)
		if (is_setting(option) && is_near(name, option->name, strlen(name) > 4 ? 2 : 1))
			return reason_set(reason, -EINVAL,
					  "unknown setting '%s'; did you mean '%s'?", name,
					  option->name);
	log_message("%s:%d: unknown setting '%s' is ignored; see 'jvmsnoop collect --help'",
		    reader->path, reader->line, name);
	return 0;
}

/* "2 GiB" is 2g, and "Secrets" is secrets. A list of pids may have spaces too. */
static void normalize_value(const char *name, const char *value, struct buffer *out)
{
	bool is_amount = is_among(name, amount_settings);
	bool is_loose = is_amount || is_among(name, keyword_settings) ||
			(text_equals(name, "jdk") && strcasecmp(value, "none") == 0);
	bool is_list = text_equals(name, "pid");

	for (const char *at = value; *at; at++) {
		bool is_inside_number = at > value && isdigit((unsigned char)at[-1]) &&
					isdigit((unsigned char)at[strspn(at, " \t")]);

		if (!isblank((unsigned char)*at) || is_inside_number || !(is_loose || is_list))
			buffer_append_char(out, is_loose ? tolower((unsigned char)*at) : *at);
	}
	if (buffer_string(out) && is_amount && text_ends_with(out->data, "b"))
		out->size -= text_ends_with(out->data, "ib") ? 2 : 1;
}

static int take_value_of(struct collector_settings *options, const struct option *option,
			 const char *value, struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer normal = {0};
	bool is_on;

	if (!option->has_arg) {
		if (parse_boolean(value, &is_on))
			return option_wrong_value(reason, option->name, value, "yes or no");
		return is_on ? take_option(options, option->val, "", reason) : 0;
	}
	if (!*value)
		return reason_set(reason, -EINVAL, "%s has no value", option->name);
	normalize_value(option->name, value, &normal);
	value = normal.failed ? NULL : arena_copy(&options->texts, normal.data, normal.size);
	return value ? take_option(options, option->val, value, reason)
		     : reason_set(reason, -ENOMEM, "out of memory");
}

static int take_setting(struct config_reader *reader, const char *name, const char *value,
			struct reason *reason)
{
	struct parser *parser = container_of(reader, struct parser, reader);
	const struct option *option = known_options;

	while (option->name && !(is_setting(option) && text_equals(option->name, name)))
		option++;
	if (!option->name)
		return take_unknown(reader, name, reason);

	enum origin *origin = &parser->origins[option - known_options];

	if (*origin == FROM_FLAG)
		return 0;
	if (*origin == FROM_FILE && !is_among(name, repeatable_settings))
		return reason_set(reason, -EINVAL, "%s is set twice", name);
	*origin = FROM_FILE;
	return take_value_of(parser->options, option, value, reason);
}

static int take_flag(void *context, int option, const char *value, struct reason *reason)
{
	struct parser *parser = context;

	if (option == OPTION_CHECK || option == OPTION_RELOAD)
		return 0;
	for (size_t i = 0; known_options[i].name; i++)
		if (known_options[i].val == option)
			parser->origins[i] = FROM_FLAG;
	return take_option(parser->options, option, value, reason);
}

int collect_options_parse(struct collector_settings *options, const struct command *command,
			  int argc, char **argv)
{
	struct parser parser = {{take_setting}, options};

	*options = (struct collector_settings){.tracing = TRACING_DEFAULTS,
					       .limits = {DEFAULT_MAX_SIZE, DEFAULT_MAX_AGE_NS},
					       .repository = REPOSITORY_DEFAULT_PATH};
	options->tracing.malloc.interval_ns = TOTALS_INTERVAL_NS;

	int status = command_parse(command, argc, argv, known_options, take_flag, &parser);

	if (status)
		return status;
	if (optind < argc)
		return command_usage_error(command, "unexpected '%s'", argv[optind]);

	if (options->watches_config && !options->config)
		return command_usage_error(command, "--watch-config needs --config FILE");

	_cleanup_(user_deinit) struct user invoking = {0};

	/* A file that only the configuration names is the service's, whoever starts it. */
	if (options->output && user_find_invoking(&invoking) == 0)
		options->output_owner = invoking.uid;

	int error = options->config ? config_read(&parser.reader, options->config) : 0;

	if (!error && !buffer_string(&options->fingerprint))
		error = log_error(-ENOMEM, "out of memory");
	return error == -EINVAL ? EXIT_USAGE : error ? EXIT_FAILED : EXIT_DONE;
}

struct command_line {
	struct settings_source source;
	const struct command *command;
	int argc;
	char **argv;
	int status; /* of the first reading; a reload that fails ends nothing */
	bool was_read, checks, reloads;
};

static int read_settings(struct settings_source *source, struct collector_settings *settings)
{
	struct command_line *line = container_of(source, struct command_line, source);
	int status = collect_options_parse(settings, line->command, line->argc, line->argv);

	if (!take_value(line->was_read, true))
		line->status = status;
	return status ? -EINVAL : 0;
}

/* What must be known before the settings are read. */
static int take_mode(void *context, int option, const char *value, struct reason *reason)
{
	struct command_line *line = context;

	line->checks |= option == OPTION_CHECK;
	line->reloads |= option == OPTION_RELOAD;
	if (option == OPTION_CONFIG)
		line->source.config = value;
	return 0;
}

static int check(const struct command_line *line)
{
	_cleanup_(collector_settings_deinit) struct collector_settings settings = {0};
	int status = collect_options_parse(&settings, line->command, line->argc, line->argv);

	if (!status)
		log_message("the settings %s%s are valid", settings.config ? "in " : "given",
			    settings.config ?: "");
	return status;
}

static int run(const struct command *command, int argc, char **argv)
{
	struct command_line line = {{read_settings}, command, argc, argv};
	int status = command_parse(command, argc, argv, known_options, take_mode, &line);

	if (status)
		return status;
	if (line.reloads && argc > 2)
		return command_usage_error(command, "--reload takes no other option");
	if (line.reloads)
		return control_ask_reload() ? EXIT_FAILED : EXIT_DONE;
	if (line.checks)
		return check(&line);

	int result = collector_run(&line.source);

	if (result < 0)
		return line.status ?: EXIT_FAILED;
	return result == COLLECTOR_WANTS_RESTART ? EX_TEMPFAIL : EXIT_DONE;
}

static const struct command collect_command = {
	.name = "collect",
	.summary = "keep every JVM's events on disk, as a daemon",
	.help = help,
	.run = run,
};
REGISTER_COMMAND(collect_command);
