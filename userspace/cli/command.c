#include "cli/command.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

int command_usage_error(const struct command *command, const char *format, ...)
{
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return log_error(EXIT_USAGE, "%s; see 'jvmsnoop %s --help'", text, command->name);
}

int option_wrong_value(struct reason *reason, const char *option, const char *value,
		       const char *wanted)
{
	return reason_set(reason, -EINVAL, "%s takes %s, not '%s'", option, wanted, value);
}

int option_take_redact(const char *value, struct reason *reason, enum redact_mode *ret)
{
	if (redact_mode_parse(value, ret))
		return option_wrong_value(reason, "--redact", value, "secrets, all or none");
	return 0;
}

/* `word` is the argument that getopt has just left behind, or "" if it is within one. */
static int refuse_option(const struct command *command, bool lacks_value, const char *word)
{
	const char letter[] = {'-', (char)optopt, '\0'};
	bool is_long = text_after(word, "--");
	const char *typed = is_long ? word : letter;

	if (lacks_value)
		return command_usage_error(command, "option '%s' needs a value", typed);
	if (is_long && optopt)
		return command_usage_error(command, "option '%s' takes no value", typed);
	return command_usage_error(command, "unknown option '%s'", typed);
}

int command_parse(const struct command *command, int argc, char **argv,
		  const struct option *options,
		  int (*take)(void *context, int option, const char *value, struct reason *reason),
		  void *context)
{
	char letters[128] = "+:";
	size_t size = strlen(letters);
	struct reason reason;

	for (const struct option *option = options; option->name; option++) {
		if (option->val > CHAR_MAX || !isalpha(option->val))
			continue;
		letters[size++] = option->val;
		if (option->has_arg)
			letters[size++] = ':';
	}
	/* This makes getopt start afresh, for a collector's reload. */
	optind = 0;
	for (int before = 1;; before = optind) {
		int found = getopt_long(argc, argv, letters + !command->stops_at_operand, options,
					NULL);

		if (found == -1)
			return EXIT_DONE;
		if (found == ':' || found == '?')
			return refuse_option(command, found == ':',
					     optind > before ? argv[optind - 1] : "");
		if (found == OPTION_HELP) {
			fputs(command->help, stdout);
			return EXIT_HELP_SHOWN;
		}

		int error = take(context, found, optarg ?: "", &reason);

		if (error == -EINVAL)
			return command_usage_error(command, "%s", reason.text);
		if (error)
			return log_error(EXIT_FAILED, "%s", reason.text);
	}
}
