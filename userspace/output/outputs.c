#include "output/outputs.h"

#include <unistd.h>

#include "event/filter.h"
#include "event/schema.h"
#include "output/brief.h"
#include "output/json.h"
#include "output/path.h"
#include "output/stream.h"
#include "output/summary_text.h"
#include "output/text.h"
#include "rules/rules.h"
#include "util/cleanup.h"
#include "util/text.h"

int output_options_add(struct output_options *options, const char *path, struct reason *reason)
{
	int error = text_equals(path, "-") ? 0 : output_path_check(path, reason);

	if (error)
		return error;
	array_for_each(known, &options->paths)
		if (text_equals(*known, path))
			return reason_set(reason, -EINVAL, "'-o %s' is given twice", path);
	return array_push(&options->paths, path) ? reason_set(reason, -ENOMEM, "out of memory") : 0;
}

bool output_options_use_stdout(const struct output_options *options)
{
	array_for_each(path, &options->paths)
		if (text_equals(*path, "-"))
			return true;
	return false;
}

static int add_paths(const struct output_options *options, struct chain *chain)
{
	const struct stream_options json = {STDOUT_FILENO, "standard output", json_append_event,
					    .is_essential = options->paths.count == 1};
	int error = 0;

	array_for_each(path, &options->paths) {
		if (text_equals(*path, "-"))
			error = error ?: stream_stage_add(chain, &json);
		else
			error = error
					?: output_path_stage_add(chain, *path, options->owner,
								 options->group);
	}
	return error;
}

/* Periodic totals would drown the other lines, and are shown as a table. */
static void append_unless_total(struct buffer *buffer, const struct jvmsnoop_type *type,
				const struct jvmsnoop_value *values)
{
	if (!text_equals(type->name, event_types[EVENT_malloc_tag].name) &&
	    !text_equals(type->name, event_types[EVENT_allocation_site].name) &&
	    !text_equals(type->name, event_types[EVENT_leak_search].name) &&
	    !text_equals(type->name, event_types[EVENT_named_allocator].name) &&
	    !text_equals(type->name, event_types[EVENT_resident_memory].name))
		text_append_event_briefly(buffer, type, values);
}

int outputs_open(const struct output_options *options, struct chain *chain)
{
	struct stream_options text = {
		.fd = options->text_fd,
		.name = options->text_fd == STDERR_FILENO ? "standard error" : "standard output",
		.append_event = options->style.is_brief ? NULL : append_unless_total,
		.is_essential = options->paths.count == 0,
		.is_thinned = true,
	};
	struct summary *summary = NULL;
	int error = redact_stage_add(chain, options->redact) ?: stream_stage_add(chain, &text);
	struct jvmsnoop_stage *text_stage = chain_last(chain);

	error = error ?: summary_stage_add(chain, false, &summary);
	/* After the text, which shows findings in the summary and not as lines. */
	error = error ?: rules_stage_add(chain, summary) ?: add_paths(options, chain);
	/* Last, so that the files are safe before a terminal can hold us up. */
	if (!error && options->style.is_brief)
		error = brief_stage_add(chain, summary, text_stage, options->style);
	return error ?: summary_text_stage_add(chain, summary, text_stage, options->style);
}

/* The start time in a file's name comes from JvmProcess, so that has to pass. */
static int add_filter(const struct output_options *options, const char *events, struct chain *chain)
{
	_cleanup_(buffer_deinit) struct buffer patterns = {0};

	buffer_append_string(&patterns, events);
	array_for_each(path, &options->paths)
		if (strstr(*path, "%t"))
			buffer_printf(&patterns, ",%s", event_types[EVENT_jvm_process].name);
	if (!buffer_string(&patterns))
		return log_error(-ENOMEM, "out of memory");
	return filter_stage_add(chain, patterns.data);
}

int outputs_open_files(const struct output_options *options, const char *events,
		       struct chain *chain)
{
	int error = redact_stage_add(chain, options->redact);

	if (!error && events)
		error = add_filter(options, events, chain);
	return error ?: add_paths(options, chain);
}
