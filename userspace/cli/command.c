#include "cli/command.h"

#include <ctype.h>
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

int command_next_option(const struct command *command, int argc, char **argv,
			const struct option *options, bool stop_at_operand)
{
	char letters[128] = "+:";
	size_t size = strlen(letters);

	for (const struct option *option = options; option->name; option++) {
		if (option->val > CHAR_MAX || !isalpha(option->val))
			continue;
		letters[size++] = option->val;
		if (option->has_arg)
			letters[size++] = ':';
	}

	int before = optind;
	int found = getopt_long(argc, argv, stop_at_operand ? letters : letters + 1, options, NULL);

	if (found == OPTION_HELP)
		fputs(command->help, stdout);
	if (found != ':' && found != '?')
		return found;

	const char letter[] = {'-', (char)optopt, '\0'};
	bool is_long = optind > before && text_after(argv[optind - 1], "--");
	const char *typed = is_long ? argv[optind - 1] : letter;

	if (found == ':')
		command_usage_error(command, "option '%s' needs a value", typed);
	else if (is_long && optopt)
		command_usage_error(command, "option '%s' takes no value", typed);
	else
		command_usage_error(command, "unknown option '%s'", typed);
	return OPTION_WRONG;
}
