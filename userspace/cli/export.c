#include "cli/export.h"

#include <signal.h>

#include "host/cgroup.h"
#include "host/user.h"
#include "output/merge.h"
#include "s3/bucket.h"
#include "source/core.h"
#include "store/repository.h"
#include "util/clock.h"
#include "util/parse.h"
#include "util/parse_time.h"
#include "util/progress.h"
#include "util/text.h"

enum {
	OPTION_CONTAINER = 0x100,
	OPTION_CONTAINER_NAME,
	OPTION_CORE,
	OPTION_EVENTS,
	OPTION_HOST,
	OPTION_IMAGE,
	OPTION_JSON,
	OPTION_JVM,
	OPTION_LIST,
	OPTION_MERGE,
	OPTION_NAMESPACE,
	OPTION_POD,
	OPTION_REDACT,
	OPTION_REPOSITORY,
	OPTION_SERVICE,
	OPTION_SINCE,
	OPTION_SYSROOT,
	OPTION_UNTIL,
};

static const struct option known_options[] = {
	{"repository", required_argument, NULL, OPTION_REPOSITORY},
	{"host", required_argument, NULL, OPTION_HOST},
	{"list", no_argument, NULL, OPTION_LIST},
	{"json", no_argument, NULL, OPTION_JSON},
	{"jvm", required_argument, NULL, OPTION_JVM},
	{"pid", required_argument, NULL, 'p'},
	{"container", required_argument, NULL, OPTION_CONTAINER},
	{"container-name", required_argument, NULL, OPTION_CONTAINER_NAME},
	{"image", required_argument, NULL, OPTION_IMAGE},
	{"pod", required_argument, NULL, OPTION_POD},
	{"namespace", required_argument, NULL, OPTION_NAMESPACE},
	{"service", required_argument, NULL, OPTION_SERVICE},
	{"events", required_argument, NULL, OPTION_EVENTS},
	{"since", required_argument, NULL, OPTION_SINCE},
	{"until", required_argument, NULL, OPTION_UNTIL},
	{"merge", required_argument, NULL, OPTION_MERGE},
	{"core", required_argument, NULL, OPTION_CORE},
	{"sysroot", required_argument, NULL, OPTION_SYSROOT},
	{"output", required_argument, NULL, 'o'},
	{"redact", required_argument, NULL, OPTION_REDACT},
	{"help", no_argument, NULL, OPTION_HELP},
	{0},
};

static const char help[] =
	"Usage: jvmsnoop export [OPTION]... -o FILE\n"
	"       jvmsnoop export [OPTION]... --list\n"
	"       jvmsnoop export --core FILE [--sysroot DIR] -o FILE\n"
	"Write what the collector has stored of some JVMs, dead or alive, as one recording.\n"
	"\n"
	"      --repository DIR  where the collector stores events (default " REPOSITORY_DEFAULT_PATH
	")\n"
	"                        or s3://BUCKET/PREFIX, to which collectors have uploaded\n"
	"      --host NAME       only the JVMs of this host\n"
	"      --list            show the JVMs and how each ended; with --json, as JSON lines\n"
	"      --jvm ID          only the JVM whose id starts with ID\n"
	"  -p, --pid PID         only the JVM that had this pid on the host\n"
	"      --container ID    only the JVMs of the container whose id starts with ID\n"
	"      --container-name NAME  only those of the containers of this name\n"
	"      --image NAME      only those of this image, with or without its tag\n"
	"      --pod NAME|UID    only those of this pod\n"
	"      --namespace NAME  only those of the pods in this namespace\n"
	"      --service NAME    only those of this service\n"
	"      --events GLOB,... only these types, such as AgentStartup,'jdk.*Agent'\n"
	"      --since TIME      leave out what ended before TIME: 2026-12-25T04:00:00Z,\n"
	"                        the local '2026-12-25 04:00', or -2h\n"
	"      --until TIME      leave out what began after TIME\n"
	"      --merge APP.jfr   add one JVM's events to that JVM's own recording\n"
	"      --core FILE       read a JVM's core dump, and no repository\n"
	"      --sysroot DIR     where the files that the core names are (default /)\n"
	"  -o, --output FILE     write FILE.jfr or FILE.jsonl, or with - JSON lines on standard\n"
	"                        output; %p or %t in FILE gives one file per JVM; may be repeated\n"
	"      --redact MODE     hide secrets (the default), all option values, or none\n"
	"  -h, --help            show this help\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage, 3 a part could not be read.\n";

static int take_time(const char *option, const char *value, struct reason *reason, int64_t *ret)
{
	if (parse_time(value, clock_wall_ns(), ret) == 0)
		return 0;
	return option_wrong_value(reason, option, value,
				  "a time such as 2026-12-25T04:00:00Z, '2026-12-25 04:00' or -2h");
}

static int take_id(const char *option, const char *value, struct reason *reason, const char **ret)
{
	/* As kubectl shows it, a container's id follows the name of its runtime. */
	const char *scheme_end = strstr(value, "://");

	*ret = scheme_end ? scheme_end + strlen("://") : value;
	return **ret ? 0 : option_wrong_value(reason, option, value, "an id, or the start of one");
}

static int take_name(const char *option, const char *value, struct reason *reason, const char **ret)
{
	if (take_value(*ret, value))
		return reason_set(reason, -EINVAL, "%s takes one name", option);
	return *value ? 0 : option_wrong_value(reason, option, value, "a name");
}

/* Here and for a pod, the form decides: else a name could be chosen to pass for another's id. */
static int take_container(const char *value, struct reason *reason, struct selection *selection)
{
	if (strstr(value, "://") || !value[strspn(value, "0123456789abcdefABCDEF")])
		return take_id("--container", value, reason, &selection->container_id);
	return take_name("--container", value, reason, &selection->container_name);
}

static int take_pod(const char *value, struct reason *reason, struct selection *selection)
{
	/* As `kubectl get -o name` prints it. */
	const char *name = text_after(value, "pod/") ?: value;

	if (strchr(name, '/'))
		return option_wrong_value(reason, "--pod", value,
					  "a name or a uid; the namespace goes after --namespace");
	return take_name("--pod", name, reason,
			 container_is_pod_uid(value) ? &selection->pod_uid : &selection->pod_name);
}

static int take_events(const char *value, struct reason *reason, struct buffer *events)
{
	for (const char *glob = value; glob;
	     glob = strchr(glob, ',') ? strchr(glob, ',') + 1 : NULL)
		if (strspn(glob, " ") == strcspn(glob, ","))
			return reason_set(reason, -EINVAL, "--events has an empty pattern");
	buffer_printf(events, "%s%s", events->size ? "," : "", value);
	return buffer_string(events) ? 0 : reason_set(reason, -ENOMEM, "out of memory");
}

static int take_option(void *context, int option, const char *value, struct reason *reason)
{
	struct export_options *options = context;
	struct selection *selection = &options->selection;
	uint64_t pid;

	switch (option) {
	case OPTION_REPOSITORY:
		options->repository = value;
		return s3_is_url(value) ? s3_url_check(value, reason) : 0;
	case OPTION_MERGE:
		if (take_value(options->merge, value))
			return reason_set(reason, -EINVAL, "--merge takes one recording");
		return 0;
	case OPTION_CORE:
		if (take_value(options->core, value))
			return reason_set(reason, -EINVAL, "--core takes one core dump");
		return 0;
	case OPTION_SYSROOT:
		options->sysroot = value;
		return 0;
	case OPTION_HOST:
		options->host = value;
		return *value ? 0 : option_wrong_value(reason, "--host", value, "a host's name");
	case OPTION_LIST:
		options->list = true;
		return 0;
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_JVM:
		return take_id("--jvm", value, reason, &selection->jvm_id);
	case OPTION_CONTAINER:
		return take_container(value, reason, selection);
	case OPTION_CONTAINER_NAME:
		return take_name("--container-name", value, reason, &selection->container_name);
	case OPTION_IMAGE:
		return take_name("--image", value, reason, &selection->image);
	case OPTION_POD:
		return take_pod(value, reason, selection);
	case OPTION_NAMESPACE:
		return take_name("--namespace", value, reason, &selection->pod_namespace);
	case OPTION_SERVICE:
		return take_name("--service", value, reason, &selection->service);
	case OPTION_EVENTS:
		return take_events(value, reason, &options->events);
	case 'p':
		if (selection->pid || parse_unsigned(value, INT32_MAX, &pid) || pid == 0)
			return option_wrong_value(reason, "-p", value, "one process id");
		selection->pid = pid;
		return 0;
	case OPTION_SINCE:
		return take_time("--since", value, reason, &selection->since_ns);
	case OPTION_UNTIL:
		return take_time("--until", value, reason, &selection->until_ns);
	case OPTION_REDACT:
		return option_take_redact(value, reason, &options->outputs.redact);
	default:
		return output_options_add(&options->outputs, value, reason);
	}
}

static bool speaks_of_repository(const struct export_options *options)
{
	const struct selection *chosen = &options->selection, all = SELECT_ALL;

	return options->repository || options->list || options->merge || options->host ||
	       selection_names_jvms(chosen) || chosen->since_ns != all.since_ns ||
	       chosen->until_ns != all.until_ns;
}

static int check_combination(const struct export_options *options, const struct command *self)
{
	struct reason reason;

	if (options->core && speaks_of_repository(options))
		return command_usage_error(
			self, "--core goes only with --sysroot, -o, --events and --redact");
	if (options->sysroot && !options->core)
		return command_usage_error(self, "--sysroot goes with --core");
	if (options->merge && merge_output_check(&options->outputs, &reason))
		return command_usage_error(self, "%s", reason.text);
	if (options->list && options->outputs.paths.count)
		return command_usage_error(self, "give either --list or -o, not both");
	if (!options->list && !options->outputs.paths.count)
		return command_usage_error(self, "say where to write with -o, or give --list");
	if (options->events.size && (options->list || options->merge))
		return command_usage_error(self, "--events does not go with --list or --merge");
	if (options->json && !options->list)
		return command_usage_error(self, "--json goes with --list; for events, give -o -");
	if (options->selection.since_ns > options->selection.until_ns)
		return command_usage_error(self, "--since is later than --until");
	return EXIT_DONE;
}

static void give_files_to_invoker(struct output_options *outputs)
{
	_cleanup_(user_deinit) struct user invoking = {0};
	bool under_sudo = user_find_invoking(&invoking) == 0;

	outputs->owner = under_sudo ? invoking.uid : (uid_t)-1;
	outputs->group = under_sudo ? invoking.gid : (gid_t)-1;
}

static int export_core(const struct export_options *options)
{
	_cleanup_(chain_deinit) struct chain chain = {0};
	bool is_partial = false;

	if (outputs_open_files(&options->outputs, options->events.data, &chain) ||
	    core_source_read(options->core, options->sysroot, &chain, &is_partial) != 0)
		return EXIT_FAILED;
	return is_partial ? EXIT_PARTIAL : EXIT_DONE;
}

static int export_repository(const struct export_options *options)
{
	_cleanup_(export_source_deinit) struct export_source source = {0};
	_cleanup_(merge_output_deinit) struct merge_output merged = MERGE_OUTPUT_NONE;
	_cleanup_(chain_deinit) struct chain chain = {0};
	int status = export_source_open(&source, options);

	if (status || options->list)
		return status ?: export_list(&source, options);
	if (options->merge ? merge_output_open(&merged, options->merge, &options->outputs, &chain)
			   : outputs_open_files(&options->outputs, options->events.data, &chain))
		return EXIT_FAILED;
	status = export_source_send(&source, &options->selection, &chain);
	return status == EXIT_DONE && merged.is_partial ? EXIT_PARTIAL : status;
}

static void export_options_deinit(struct export_options *options)
{
	array_deinit(&options->outputs.paths);
	buffer_deinit(&options->events);
}

static int run_export(const struct command *self, int argc, char **argv)
{
	_cleanup_(export_options_deinit) struct export_options options = {.selection = SELECT_ALL};
	int status = command_parse(self, argc, argv, known_options, take_option, &options);

	if (status)
		return status;
	if (optind < argc)
		return command_usage_error(self,
					   "unexpected '%s': a repository goes after --repository",
					   argv[optind]);
	/* In a bucket, the host is part of each key. */
	if (!s3_is_url(options.repository))
		options.selection.host = options.host;
	signal(SIGXFSZ, SIG_IGN);
	give_files_to_invoker(&options.outputs);
	if (output_options_use_stdout(&options.outputs))
		progress_enable_unless_piped();
	else
		progress_enable();
	return check_combination(&options, self)
		       ?: (options.core ? export_core : export_repository)(&options);
}

static const struct command command = {
	.name = "export",
	.summary = "write a recording of JVMs that the collector has watched",
	.help = help,
	.run = run_export,
};
REGISTER_COMMAND(command);
