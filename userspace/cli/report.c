#include <signal.h>

#include "cli/inputs.h"
#include "host/user.h"
#include "output/html.h"
#include "output/json.h"
#include "output/summary_text.h"
#include "rules/rules.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/progress.h"
#include "util/staged_file.h"
#include "util/text.h"

struct report {
	struct input_options input;
	bool json;
	const char *fail_on, *page_path;
	int directory_fd;
	struct staged_file *page;
	struct chain chain;
	struct summary *summary;
};

enum {
	OPTION_JSON = 0x100,
	OPTION_FAIL_ON,
};

static const struct option option_table[] = {
	{"json", no_argument, NULL, OPTION_JSON},
	{"output", required_argument, NULL, 'o'},
	{"fail-on", required_argument, NULL, OPTION_FAIL_ON},
	INPUT_OPTIONS,
	{"help", no_argument, NULL, OPTION_HELP},
	{0},
};

static void report_deinit(struct report *report)
{
	chain_deinit(&report->chain);
	staged_file_free(report->page);
	closep(&report->directory_fd);
	input_options_deinit(&report->input);
}

static int take_option(void *context, int option, const char *value, struct reason *reason)
{
	struct report *report = context;

	switch (option) {
	case OPTION_JSON:
		report->json = true;
		return 0;
	case 'o':
		if (!text_ends_with(value, ".html"))
			return option_wrong_value(reason, "-o", value, "a name that ends in .html");
		if (take_value(report->page_path, value))
			return reason_set(reason, -EINVAL, "-o can be given only once");
		return 0;
	case OPTION_FAIL_ON:
		if (!text_equals(value, "info") && !text_equals(value, "warning"))
			return option_wrong_value(reason, "--fail-on", value, "info or warning");
		report->fail_on = value;
		return 0;
	default:
		return input_options_take(&report->input, option, value, reason);
	}
}

static int open_page(struct report *report)
{
	const char *path = report->page_path;
	_cleanup_(user_deinit) struct user owner = {.uid = -1, .gid = -1};
	struct reason reason;

	user_find_invoking(&owner);
	report->directory_fd = staged_file_open_directory(path, owner.uid, &reason);
	if (report->directory_fd < 0 ||
	    staged_file_open(report->directory_fd, text_basename(path), owner.uid, owner.gid,
			     &reason, &report->page))
		return log_error(EXIT_FAILED, "cannot write %s: %s", path, reason.text);
	return EXIT_DONE;
}

static int build_chain(struct report *report)
{
	if (inputs_start_chain(&report->input, &report->chain) ||
	    summary_stage_add(&report->chain, report->page != NULL, &report->summary) ||
	    rules_stage_add(&report->chain, report->summary))
		return EXIT_FAILED;
	return EXIT_DONE;
}

static int drain_page(void *file, struct buffer *piece)
{
	return staged_file_append(file, piece->data, take_value(piece->size, 0));
}

static int write_page(struct report *report)
{
	PROGRESS_STEP(progress, "writing the page", 0);
	int error = html_write_report(report->summary, drain_page, report->page)
			    ?: staged_file_publish(report->page);

	if (error)
		return log_error(EXIT_FAILED,
				 "cannot write %s: %s; free some space or choose another path",
				 report->page_path, strerror(-error));
	return EXIT_DONE;
}

static void append_json(struct buffer *out, const struct jvm_summary *jvm)
{
	list_for_each(finding, jvm->findings) {
		struct finding_event event = finding_as_event(jvm, finding);

		json_append_event(out, &event_types[EVENT_finding], event.values);
	}
}

static int drain_text(struct buffer *out)
{
	return out->failed ? -ENOMEM
			   : file_write_all(STDOUT_FILENO, out->data, take_value(out->size, 0));
}

static int print_report(const struct report *report)
{
	const struct jvm_summary *first = summary_finished(report->summary);
	_cleanup_(buffer_deinit) struct buffer out = {0};
	int error = 0;

	summary_for_each_finished(jvm, report->summary) {
		if (!report->json && jvm != first)
			buffer_append_char(&out, '\n');
		if (report->json)
			append_json(&out, jvm);
		else
			summary_text_append(&out, jvm, true);
		error = drain_text(&out);
		if (error)
			break;
	}
	if (report->json)
		append_json(&out, summary_outside_jvms(report->summary));
	else
		summary_text_append_end(&out, report->summary, first != NULL);
	error = error ?: drain_text(&out);
	/* The reader has seen enough, and the status still tells of the findings. */
	if (error && error != -EPIPE)
		return log_error(EXIT_FAILED, "cannot write to standard output: %s",
				 strerror(-error));
	return EXIT_DONE;
}

static bool jvm_fails(const struct jvm_summary *jvm, const char *fail_on)
{
	list_for_each(finding, jvm->findings)
		if (text_equals(finding->severity, "warning") ||
		    text_equals(finding->severity, fail_on))
			return true;
	return false;
}

static bool any_fails(const struct report *report)
{
	summary_for_each_finished(jvm, report->summary)
		if (jvm_fails(jvm, report->fail_on))
			return true;
	return jvm_fails(summary_outside_jvms(report->summary), report->fail_on);
}

static int run_report(const struct command *self, int argc, char **argv)
{
	_cleanup_(report_deinit) struct report report = {.directory_fd = -1};
	int status = command_parse(self, argc, argv, option_table, take_option, &report);

	if (status)
		return status;
	if (optind == argc)
		return command_usage_error(self, "no recording given (- is standard input)");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	progress_enable();
	status = report.page_path ? open_page(&report) : EXIT_DONE;
	status = status ?: build_chain(&report);
	status = status ?: inputs_read(&report.input, argv + optind, argc - optind, &report.chain);
	if (status != EXIT_DONE && status != EXIT_PARTIAL)
		return status;

	int page_status = report.page ? write_page(&report) : EXIT_DONE;

	if (print_report(&report) || page_status)
		return EXIT_FAILED;
	return report.fail_on && any_fails(&report) ? EXIT_FINDINGS : status;
}

static const struct command command = {
	.name = "report",
	.summary = "say what is wrong in JFR recordings, jvmsnoop's or a JVM's",
	.help = "Usage: jvmsnoop report [OPTION]... FILE...\n"
		"Sum up each JVM in JFR recordings: its agents, its memory, and what is wrong.\n"
		"A FILE may be wrapped in gzip, zip or LZ4, or be a collector's repository;\n"
		"- is standard input.\n"
		"\n"
		"      --json            print a jvmsnoop.Finding line per rule and JVM\n"
		"  -o, --output FILE.html\n"
		"                        also write the report as one self-contained page\n"
		"      --fail-on LEVEL   exit with 4 on a finding of info or warning, or worse\n" INPUT_OPTIONS_HELP
		"  -h, --help            print this help\n\n"
		"Exit status: 0 done, 1 failed, 2 wrong usage, 3 a part could not be read,\n"
		"4 --fail-on found something.\n",
	.run = run_report,
};
REGISTER_COMMAND(command);
