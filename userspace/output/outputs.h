/* The sink chain of a command that records: redaction, then the files of -o and the terminal. */
#pragma once

#include <sys/types.h>

#include "event/chain.h"
#include "event/redact/redact.h"
#include "output/style.h"
#include "util/array.h"
#include "util/log.h"

struct output_options {
	ARRAY(const char *) paths;
	enum redact_mode redact;
	int text_fd; /* gets the events in a readable form, and the summary */
	struct text_style style;
	uid_t owner; /* of the files that are made; -1 leaves owner and group alone */
	gid_t group;
};

/* Takes an -o argument. Fails, with the reason, if it is no name that we can write to. */
int output_options_add(struct output_options *options, const char *path, struct reason *reason);
/* Whether "-o -" was given. */
bool output_options_use_stdout(const struct output_options *options);

/*
 * Builds the chain, and finds out now if a file cannot be written. This and the stages log their
 * own errors. A chain that is freed without a flush leaves existing files as they were.
 */
int outputs_open(const struct output_options *options, struct chain *chain);
/*
 * Likewise, but with only redaction and the files of -o: no text, no summary and no rules.
 * `events` is NULL, or the types to keep, as for filter_stage_add().
 */
int outputs_open_files(const struct output_options *options, const char *events,
		       struct chain *chain);
