#include "output/outputs.h"

#include <unistd.h>

#include "event/schema.h"
#include "output/json.h"
#include "output/path.h"
#include "output/stream.h"
#include "output/summary_text.h"
#include "output/text.h"
#include "rules/rules.h"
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

/* Appends the stage that a constructor has just made, unless that failed. */
static int append(struct chain *chain, int error, struct jvmsnoop_stage **stage)
{
	if (error)
		return log_error(error, "cannot set up the outputs: %s", strerror(-error));
	chain_append(chain, *stage);
	return 0;
}

static int append_path(const struct output_options *options, const char *path, struct chain *chain)
{
	struct jvmsnoop_stage *stage;

	if (text_equals(path, "-")) {
		struct stream_options json = {STDOUT_FILENO, "standard output", json_append_event,
					      .is_essential = options->paths.count == 1};

		return append(chain, stream_stage_new(&json, &stage), &stage);
	}

	int error = output_path_stage_new(path, options->owner, options->group, &stage);

	return error ?: append(chain, 0, &stage);
}

/* Periodic totals would drown the other lines, and are shown as a table. */
static void append_unless_total(struct buffer *buffer, const struct jvmsnoop_type *type,
				const struct jvmsnoop_value *values)
{
	if (!text_equals(type->name, event_types[EVENT_malloc_tag].name) &&
	    !text_equals(type->name, event_types[EVENT_named_allocator].name))
		text_append_event(buffer, type, values);
}

int outputs_open(const struct output_options *options, struct chain *chain)
{
	struct stream_options text = {
		.fd = options->text_fd,
		.name = options->text_fd == STDERR_FILENO ? "standard error" : "standard output",
		.append_event = append_unless_total,
		.is_essential = options->paths.count == 0,
		.is_thinned = true,
	};
	struct jvmsnoop_stage *stage, *text_stage;
	struct summary *summary;
	int error = append(chain, redact_stage_new(options->redact, &stage), &stage);

	error = error ?: append(chain, stream_stage_new(&text, &text_stage), &text_stage);
	if (error)
		return error;
	if (summary_new(false, &summary))
		return log_error(-ENOMEM, "out of memory");
	chain_append(chain, summary_stage(summary));
	/* After the text, which shows findings in the summary and not as lines. */
	error = append(chain, rules_stage_new(summary, &stage), &stage);
	array_for_each(path, &options->paths)
		error = error ?: append_path(options, *path, chain);
	/* Last, so that the files are safe before a terminal can hold us up. */
	return error ?: append(chain, summary_text_stage_new(summary, text_stage, &stage), &stage);
}

int outputs_open_files(const struct output_options *options, struct chain *chain)
{
	struct jvmsnoop_stage *stage;
	int error = append(chain, redact_stage_new(options->redact, &stage), &stage);

	array_for_each(path, &options->paths)
		error = error ?: append_path(options, *path, chain);
	return error;
}
