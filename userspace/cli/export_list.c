/* `export --list`: a line per JVM, for people or as JSON. */
#include <inttypes.h>

#include "cli/export.h"
#include "output/json.h"
#include "s3/bucket.h"
#include "summary/describe.h"
#include "util/format.h"
#include "util/text.h"

#define HOST_LIMIT 253
#define MAIN_LIMIT 200
#define WHOLE_SECONDS "%.19s"

enum column {
	JVM_ID,
	PID,
	HOST,
	CONTAINER_ID,
	MAIN,
	START_TIME,
	END_TIME,
	STATE,
	EXIT_CODE,
	SIGNAL,
	CHUNKS,
	SIZE,
	COLUMN_COUNT,
};

static const struct jvmsnoop_field fields[COLUMN_COUNT] = {
	[JVM_ID] = {"jvmId", .kind = JVMSNOOP_STRING},
	[PID] = {"pid", .kind = JVMSNOOP_INTEGER},
	[HOST] = {"host", .kind = JVMSNOOP_STRING},
	[CONTAINER_ID] = {"containerId", .kind = JVMSNOOP_STRING},
	[MAIN] = {"mainClass", .kind = JVMSNOOP_STRING},
	[START_TIME] = {"startTime", .kind = JVMSNOOP_TIME},
	[END_TIME] = {"lastSeenTime", .kind = JVMSNOOP_TIME},
	[STATE] = {"state", .kind = JVMSNOOP_STRING},
	[EXIT_CODE] = {"exitCode", .kind = JVMSNOOP_INTEGER},
	[SIGNAL] = {"signal", .kind = JVMSNOOP_INTEGER},
	[CHUNKS] = {"chunks", .kind = JVMSNOOP_INTEGER},
	[SIZE] = {"size", .kind = JVMSNOOP_INTEGER},
};

static const struct jvmsnoop_type row_type = {"jvmsnoop.StoredJvm", .fields = fields,
					      .field_count = COLUMN_COUNT};

static const char *const states[] = {
	[STORED_RUNNING] = "running",
	[STORED_EXITED] = "exited",
	[STORED_GONE] = "gone",
	[STORED_UNKNOWN] = "unknown",
};

/* The first word of its command, which is its main class or jar. */
static const char *main_of(const struct stored_jvm *jvm, enum redact_mode redact,
			   struct buffer *text)
{
	const struct jvm_information_event *information =
		state_table_first(&jvm->state, EVENT_jvm_information);
	const char *command = information ? value_as_string(information->javaArguments) : NULL;

	if (!command)
		return NULL;
	redact_append(text, redact, command);
	if (buffer_string(text))
		text->size = MIN(strcspn(text->data, " "), MAIN_LIMIT);
	return buffer_string(text);
}

static void fill_row(const struct stored_jvm *jvm, const char *main,
		     struct jvmsnoop_value row[COLUMN_COUNT])
{
	const struct jvm_process_event *process = state_table_first(&jvm->state, EVENT_jvm_process);
	const struct jvm_exit_event *exit = state_table_first(&jvm->state, EVENT_jvm_exit);

	row[JVM_ID] = value_string(jvm->id);
	row[PID] = value_integer(jvm->pid);
	row[HOST] = process->host;
	row[CONTAINER_ID] = process->containerId;
	row[MAIN] = value_string(main);
	row[START_TIME] = value_time(jvm->start_ns);
	row[END_TIME] = exit ? exit->startTime : value_time(jvm->seen_ns);
	row[STATE] = value_string(states[jvm->status]);
	row[EXIT_CODE] = exit ? exit->exitCode : value_integer(UNKNOWN);
	row[SIGNAL] = exit ? exit->signal : value_integer(UNKNOWN);
	row[CHUNKS] = value_integer(jvm->chunk_count);
	row[SIZE] = value_integer(jvm->disk_size);
}

static void describe_status(struct buffer *out, enum stored_status status,
			    const struct jvmsnoop_value *row)
{
	if (status == STORED_EXITED)
		describe_jvm_end(out, &(struct jvm_summary){
					      .has_exited = true,
					      .exit_code = value_as_integer(row[EXIT_CODE]),
					      .signal = value_as_integer(row[SIGNAL]),
				      });
	else
		buffer_append_string(out, status == STORED_RUNNING ? "running"
					  : status == STORED_GONE  ? "ended unwatched"
								   : "not seen to end");
}

static void append_text(struct buffer *out, enum stored_status status,
			const struct jvmsnoop_value *row, int host_width)
{
	_cleanup_(buffer_deinit) struct buffer line = {0}, end = {0};

	describe_status(&end, status, row);
	buffer_printf(&line, "%-*.*s", host_width, MAX(host_width - 2, 0),
		      value_as_string(row[HOST]) ?: "-");
	buffer_printf(&line,
		      "%s  %-7" PRId64 "  %-12.12s  " WHOLE_SECONDS "  " WHOLE_SECONDS
		      "  %-17s  %-7s  %s",
		      row[JVM_ID].string, row[PID].integer,
		      value_as_string(row[CONTAINER_ID]) ?: "-",
		      format_time(value_as_integer(row[START_TIME])).text,
		      format_time(value_as_integer(row[END_TIME])).text, buffer_string(&end) ?: "",
		      format_bytes(row[SIZE].integer).text, value_as_string(row[MAIN]) ?: "-");
	text_append_escaped(out, line.data, line.size);
	buffer_append_char(out, '\n');
	out->failed |= line.failed;
}

/* With the gap after it. */
static int width_of_hosts(const struct catalog *catalog)
{
	size_t width = strlen("HOST");

	array_for_each(jvm, &catalog->jvms) {
		const struct jvm_process_event *process =
			state_table_first(&jvm->state, EVENT_jvm_process);

		width = MAX(width, MIN(strlen(value_as_string(process->host) ?: ""), HOST_LIMIT));
	}
	return width + 2;
}

int export_list(const struct export_source *source, const struct export_options *options)
{
	_cleanup_(buffer_deinit) struct buffer out = {0};
	int host_width = s3_is_url(options->repository) ? width_of_hosts(&source->catalog) : 0;

	if (!options->json && host_width)
		buffer_printf(&out, "%-*s", host_width, "HOST");
	if (!options->json)
		buffer_printf(&out, "%-16s  %-7s  %-12s  %-19s  %-19s  %-17s  %-7s  %s\n", "JVM",
			      "PID", "CONTAINER", "STARTED", "LAST SEEN", "STATE", "SIZE", "MAIN");
	array_for_each(jvm, &source->catalog.jvms) {
		_cleanup_(buffer_deinit) struct buffer main = {0};
		struct jvmsnoop_value row[COLUMN_COUNT];

		fill_row(jvm, main_of(jvm, options->outputs.redact, &main), row);
		if (options->json)
			json_append_event(&out, &row_type, row);
		else
			append_text(&out, jvm->status, row, host_width);
	}
	if (!buffer_string(&out))
		return log_error(EXIT_FAILED, "out of memory");
	if (fputs(out.data, stdout) < 0)
		return log_error(EXIT_FAILED, "cannot write to standard output: %m");
	return source->is_partial ? EXIT_PARTIAL : EXIT_DONE;
}
