/* The command line of `jvmsnoop trace`. */
#pragma once

#include "cli/command.h"
#include "cli/tracing.h"
#include "host/user.h"
#include "output/outputs.h"

struct trace_options {
	struct targets targets;
	struct output_options outputs;
	struct tracing_options tracing;
	enum text_form form;
	int64_t duration_ns; /* 0 for no limit */
	bool has_interval, follows, no_hold, has_user;
	struct user user;
	char **command; /* NULL if there is none */
};

extern const char trace_help[];

/* Logs its errors, and returns an exit status. Deinit the options whatever that is. */
int trace_options_parse(struct trace_options *options, const struct command *command, int argc,
			char **argv);
void trace_options_deinit(struct trace_options *options);
