/* What the subcommands share: their registry, exit statuses and the reading of options. */
#pragma once

#include <getopt.h>
#include <stdbool.h>

#include "event/redact/redact.h"
#include "util/log.h"

enum exit_status {
	EXIT_HELP_SHOWN = -1, /* ends a command early; main() makes it EXIT_DONE */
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
	bool stops_at_operand; /* the options after one are not its own */
};

/* Each command's file registers it; the linker gathers them into one array. */
#define REGISTER_COMMAND(variable)                          \
	static const struct command *const variable##_entry \
		__attribute__((used, section("jvmsnoop_commands"))) = &(variable)

#define OPTION_HELP 'h'

/*
 * Gives each option to `take`, and leaves `optind` at the operands. Each option whose value is a
 * letter has that short form. Logs its errors and returns an exit status: -EINVAL is wrong usage.
 */
int command_parse(const struct command *command, int argc, char **argv,
		  const struct option *options,
		  int (*take)(void *context, int option, const char *value, struct reason *reason),
		  void *context);

/* Logs one line that ends by pointing to the command's --help. Returns EXIT_USAGE. */
int command_usage_error(const struct command *command, const char *format, ...) _printf_(2);
/* Says that `option` takes what is `wanted`. Returns -EINVAL. */
int option_wrong_value(struct reason *reason, const char *option, const char *value,
		       const char *wanted);
int option_take_redact(const char *value, struct reason *reason, enum redact_mode *ret);
