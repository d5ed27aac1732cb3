/* The settings of `jvmsnoop collect`, from its command line and its configuration file. */
#pragma once

#include "cli/command.h"
#include "cli/tracing.h"
#include "collector/listen_address.h"
#include "event/redact/redact.h"
#include "store/retention.h"

struct collect_options {
	struct targets targets;
	struct tracing_options tracing;
	struct store_limits limits;
	enum redact_mode redact;
	const char *repository;
	const char *output, *upload, *config; /* NULL if there is none */
	union listen_address listen;	      /* zeroed if there is none */
	bool wants_help;

	/* The settings whose change takes a new start, as they were given. */
	struct buffer fingerprint;
	struct path_list texts; /* owns the values that came from the file */
};

extern const char collect_help[];

/* Logs its errors, and returns an exit status. Deinit the options whatever that is. */
int collect_options_parse(struct collect_options *options, const struct command *command, int argc,
			  char **argv);
void collect_options_deinit(struct collect_options *options);
