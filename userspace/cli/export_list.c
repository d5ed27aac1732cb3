/* `export --list`: a line per JVM, for people or as JSON. */
#include <inttypes.h>

#include "cli/export.h"
#include "cli/export_growth.h"
#include "cli/export_names.h"
#include "output/json.h"
#include "output/resident_table.h"
#include "s3/bucket.h"
#include "summary/describe.h"
#include "util/format.h"
#include "util/java_text.h"
#include "util/stop.h"
#include "util/text.h"

#define MAIN_LIMIT 200
#define WHOLE_SECONDS "%.19s"
#define MEMORY_CELLS "%-8.8s  %-8s  %-6s  %-21s  "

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
	CAUSE,
	KILLER_PID,
	KILLER_UID,
	KILLER_COMMAND,
	RESIDENT_BYTES,
	OOM_SCOPE,
	LIMIT,
	BREAKDOWN,
	BREAKDOWN_AGE,
	GROWN_ROW,
	GROWN_BYTES,
	GROWN_SINCE,
	POD_UID,
	POD_NAME,
	POD_NAMESPACE,
	CONTAINER_NAME,
	IMAGE,
	SERVICE,
	SERVICE_SOURCE,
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
	[CAUSE] = {"cause", .kind = JVMSNOOP_STRING},
	[KILLER_PID] = {"killerPid", .kind = JVMSNOOP_INTEGER},
	[KILLER_UID] = {"killerUid", .kind = JVMSNOOP_INTEGER},
	[KILLER_COMMAND] = {"killerCommand", .kind = JVMSNOOP_STRING},
	[RESIDENT_BYTES] = {"residentBytes", .kind = JVMSNOOP_INTEGER},
	[OOM_SCOPE] = {"oomScope", .kind = JVMSNOOP_STRING},
	[LIMIT] = {"limit", .kind = JVMSNOOP_INTEGER},
	[BREAKDOWN] = {"breakdown", .kind = JVMSNOOP_STRUCT,
		       .type = &event_types[EVENT_resident_memory]},
	[BREAKDOWN_AGE] = {"breakdownAge", .kind = JVMSNOOP_SPAN},
	[GROWN_ROW] = {"grownRow", .kind = JVMSNOOP_STRING},
	[GROWN_BYTES] = {"grownBytes", .kind = JVMSNOOP_INTEGER},
	[GROWN_SINCE] = {"grownSince", .kind = JVMSNOOP_TIME},
	[POD_UID] = {"podUid", .kind = JVMSNOOP_STRING},
	[POD_NAME] = {"podName", .kind = JVMSNOOP_STRING},
	[POD_NAMESPACE] = {"podNamespace", .kind = JVMSNOOP_STRING},
	[CONTAINER_NAME] = {"containerName", .kind = JVMSNOOP_STRING},
	[IMAGE] = {"image", .kind = JVMSNOOP_STRING},
	[SERVICE] = {"service", .kind = JVMSNOOP_STRING},
	[SERVICE_SOURCE] = {"serviceSource", .kind = JVMSNOOP_STRING},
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
		text->size = MIN(java_main_size(text->data), MAIN_LIMIT);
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
	row[POD_UID] = process->podUid;
	row[POD_NAME] = process->podName;
	row[POD_NAMESPACE] = process->podNamespace;
	row[CONTAINER_NAME] = process->containerName;
	row[IMAGE] = process->image;
	row[SERVICE] = process->service;
	row[SERVICE_SOURCE] = process->serviceSource;
	row[MAIN] = value_string(main);
	row[START_TIME] = value_time(jvm->start_ns);
	row[END_TIME] = exit ? exit->startTime : value_time(jvm->seen_ns);
	row[STATE] = value_string(states[jvm->status]);
	row[EXIT_CODE] = exit ? exit->exitCode : value_integer(UNKNOWN);
	row[SIGNAL] = exit ? exit->signal : value_integer(UNKNOWN);
	row[CHUNKS] = value_integer(jvm->chunk_count);
	row[SIZE] = value_integer(jvm->disk_size);
}

/* The row borrows from `command`. */
static void fill_death(const struct stored_jvm *jvm, enum redact_mode redact,
		       struct buffer *command, struct jvmsnoop_value row[COLUMN_COUNT])
{
	const struct jvm_exit_event *exit = state_table_first(&jvm->state, EVENT_jvm_exit);

	if (!exit)
		return;
	row[CAUSE] = exit->cause;
	row[KILLER_PID] = exit->killerPid;
	row[KILLER_UID] = exit->killerUid;
	row[RESIDENT_BYTES] = exit->residentBytes;
	row[OOM_SCOPE] = exit->oomScope;
	row[LIMIT] = exit->limit;
	if (!value_as_string(exit->killerCommand))
		return;
	redact_append(command, redact, exit->killerCommand.string);
	row[KILLER_COMMAND] = value_string(buffer_string(command));
}

static int fill_memory(const struct stored_jvm *jvm, struct archive *archive,
		       struct resident_memory *last, struct jvmsnoop_value row[COLUMN_COUNT])
{
	const struct resident_memory_event *event =
		state_table_first(&jvm->state, EVENT_resident_memory);
	struct stored_breakdown first;

	if (!event)
		return 0;

	int64_t time_ns = value_as_integer(event->startTime);
	int64_t end_ns = value_as_integer(row[END_TIME]);

	resident_memory_from_event(event, last);
	row[BREAKDOWN] = (struct jvmsnoop_value){JVMSNOOP_STRUCT,
						 event_types[EVENT_resident_memory].field_count,
						 .items = event->values};
	if (time_ns > 0 && end_ns > 0)
		row[BREAKDOWN_AGE] = value_span(MAX(end_ns - time_ns, 0));

	int error = stored_jvm_first_breakdown(jvm, archive, &first);

	if (error || !first.time_ns)
		return error;

	const struct row_growth growth = row_growth_between(&first.memory, last);

	row[GROWN_ROW] = value_string(growth.row);
	row[GROWN_BYTES] = value_integer(growth.bytes);
	row[GROWN_SINCE] = value_time(growth.row ? first.time_ns : UNKNOWN);
	return 0;
}

static void append_memory_cells(struct buffer *line, const struct jvmsnoop_value *row,
				const struct resident_memory *last)
{
	char growth[80] = "-";

	if (row[GROWN_ROW].kind)
		snprintf(growth, sizeof(growth), "%s +%s", row[GROWN_ROW].string,
			 format_bytes(row[GROWN_BYTES].integer).text);
	buffer_printf(line, MEMORY_CELLS, value_as_string(row[CAUSE]) ?: "-",
		      row[BREAKDOWN].kind ? format_bytes(last->total).text : "-",
		      row[BREAKDOWN].kind ? format_span(value_as_integer(row[BREAKDOWN_AGE])).text
					  : "-",
		      growth);
}

static void describe_status(struct buffer *out, enum stored_status status,
			    const struct jvmsnoop_value *row)
{
	if (status == STORED_EXITED)
		describe_jvm_end(
			out, &(struct jvm_summary){
				     .has_exited = true,
				     .exit_code = value_as_integer(row[EXIT_CODE]),
				     .signal = value_as_integer(row[SIGNAL]),
				     .death.cause = end_cause_by_name(value_as_string(row[CAUSE])),
			     });
	else
		buffer_append_string(out, status == STORED_RUNNING ? "running"
					  : status == STORED_GONE  ? "ended unwatched"
								   : NO_EXIT_RECORDED);
}

static void append_text(struct buffer *out, const struct jvmsnoop_value *row,
			const struct resident_memory *last, const struct name_columns *names,
			const struct stored_jvm *jvm)
{
	_cleanup_(buffer_deinit) struct buffer line = {0}, end = {0};

	describe_status(&end, jvm->status, row);
	name_columns_append_host(&line, names, jvm);
	buffer_printf(
		&line,
		"%s  %-7" PRId64 "  %-12.12s  " WHOLE_SECONDS "  " WHOLE_SECONDS "  %-17s  %-7s  ",
		row[JVM_ID].string, row[PID].integer, value_as_string(row[CONTAINER_ID]) ?: "-",
		format_time(value_as_integer(row[START_TIME])).text,
		format_time(value_as_integer(row[END_TIME])).text, buffer_string(&end) ?: "",
		format_bytes(row[SIZE].integer).text);
	append_memory_cells(&line, row, last);
	name_columns_append_rest(&line, names, jvm);
	buffer_append_string(&line, value_as_string(row[MAIN]) ?: "-");
	text_append_escaped(out, line.data, line.size);
	buffer_append_char(out, '\n');
	out->failed |= line.failed;
}

static void append_headings(struct buffer *out, const struct name_columns *names)
{
	name_columns_append_host(out, names, NULL);
	buffer_printf(out, "%-16s  %-7s  %-12s  %-19s  %-19s  %-17s  %-7s  " MEMORY_CELLS, "JVM",
		      "PID", "CONTAINER", "STARTED", "LAST SEEN", "STATE", "SIZE", "CAUSE",
		      "RESIDENT", "AGE", "GREW");
	name_columns_append_rest(out, names, NULL);
	buffer_append_string(out, "MAIN\n");
}

/* An empty list is an answer and no failure: scripts poll for their first JVM. */
static int say_nothing_matched(const struct export_source *source,
			       const struct export_options *options)
{
	const struct selection *chosen = &options->selection;
	bool is_choice = selection_names_jvms(chosen) || options->host ||
			 chosen->since_ns != SELECT_ALL.since_ns ||
			 chosen->until_ns != SELECT_ALL.until_ns;

	if (is_choice)
		log_message("no JVM in %s matches; --list alone shows all its JVMs",
			    source->archive->name);
	else if (!options->json)
		log_message("the repository %s holds no JVM", source->archive->name);
	return source->is_partial ? EXIT_PARTIAL : EXIT_DONE;
}

int export_list(const struct export_source *source, const struct export_options *options)
{
	_cleanup_(buffer_deinit) struct buffer out = {0};
	const struct name_columns names =
		name_columns_of(&source->catalog, s3_is_url(options->repository));
	bool shows_breakdown = !options->json && source->catalog.jvms.count == 1 &&
			       (options->selection.jvm_id || options->selection.pid);

	if (source->catalog.jvms.count == 0)
		return say_nothing_matched(source, options);
	if (!options->json)
		append_headings(&out, &names);
	array_for_each(jvm, &source->catalog.jvms) {
		_cleanup_(buffer_deinit) struct buffer main = {0}, killer = {0};
		struct jvmsnoop_value row[COLUMN_COUNT] = {0};
		struct resident_memory last = {0};

		fill_row(jvm, main_of(jvm, options->outputs.redact, &main), row);
		fill_death(jvm, options->outputs.redact, &killer, row);
		if (fill_memory(jvm, source->archive, &last, row))
			return EXIT_FAILED;
		if (options->json)
			json_append_event(&out, &row_type, row);
		else
			append_text(&out, row, &last, &names, jvm);
		if (shows_breakdown && row[BREAKDOWN].kind) {
			buffer_append_char(&out, '\n');
			resident_table_append(&out, &last);
		}
	}
	if (!buffer_string(&out))
		return log_error(EXIT_FAILED, "out of memory");

	int error = stop_write_all(STDOUT_FILENO, out.data, out.size);

	if (error)
		return log_error(EXIT_FAILED, "cannot write to standard output: %s",
				 strerror(-error));
	return source->is_partial ? EXIT_PARTIAL : EXIT_DONE;
}
