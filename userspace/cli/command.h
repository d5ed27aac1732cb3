/* What the subcommands share: their registry, exit statuses and the reading of options. */
#pragma once

#include <getopt.h>
#include <stdbool.h>

#include "util/log.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_PARTIAL = 3,
	EXIT_FINDINGS = 4,
	/* Around a command that we run, as env(1) has them. */
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct command {
	const char *name;
	const char *summary;
	const char *help;
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(const struct command *command, int argc, char **argv);
};

/* Each command's file registers it; the linker gathers them into one array. */
#define REGISTER_COMMAND(variable)                          \
	static const struct command *const variable##_entry \
		__attribute__((used, section("jvmsnoop_commands"))) = &(variable)

enum {
	OPTION_END = -1,
	OPTION_HELP = 'h',  /* the help has been printed */
	OPTION_WRONG = '?', /* the error has been logged */
};

/*
 * getopt_long(), with our one-line errors. `options` must map "help" to 'h'. Each option whose
 * value is a letter has that short form. With `stop_at_operand`, operands end the options.
 */
int command_next_option(const struct command *command, int argc, char **argv,
			const struct option *options, bool stop_at_operand);

/* Logs one line that ends by pointing to the command's --help. Returns EXIT_USAGE. */
int command_usage_error(const struct command *command, const char *format, ...) _printf_(2);
