#include <stdio.h>

#include "cli/command.h"
#include "util/file.h"
#include "util/text.h"

extern const struct command *const __start_jvmsnoop_commands[] __attribute__((weak));
extern const struct command *const __stop_jvmsnoop_commands[] __attribute__((weak));

#define for_each_command(entry)                                              \
	for (const struct command *const *entry = __start_jvmsnoop_commands; \
	     entry < __stop_jvmsnoop_commands; entry++)

static int print_help(void)
{
	puts("Usage: jvmsnoop COMMAND [OPTION]...\n"
	     "Watch the agents and native memory of HotSpot JVMs, and record them as JFR.\n"
	     "\n"
	     "Commands:");
	for_each_command(entry)
		printf("  %-8s %s\n", (*entry)->name, (*entry)->summary);
	puts("\n'jvmsnoop COMMAND --help' lists a command's options; --version prints the version.");
	return EXIT_DONE;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return log_error(EXIT_USAGE, "no command given; see 'jvmsnoop --help'");

	const char *name = argv[1];

	if (text_equals(name, "--help") || text_equals(name, "-h") || text_equals(name, "help"))
		return print_help();
	if (text_equals(name, "--version")) {
		puts("jvmsnoop " JVMSNOOP_VERSION);
		return EXIT_DONE;
	}
	for_each_command(entry)
		if (text_equals(name, (*entry)->name))
			return (*entry)->run(*entry, argc - 1, argv + 1);
	return log_error(EXIT_USAGE, "unknown command '%s'; see 'jvmsnoop --help'", name);
}

int main(int argc, char **argv)
{
	if (file_reserve_standard_fds() != 0)
		return log_error(EXIT_FAILED,
				 "cannot open /dev/null in place of a closed descriptor: %m");

	int status = dispatch(argc, argv);

	if (status == EXIT_HELP_SHOWN)
		status = EXIT_DONE;
	if (fflush(stdout) != 0 && status == EXIT_DONE)
		return log_error(EXIT_FAILED, "cannot write to standard output: %m");
	return status;
}
