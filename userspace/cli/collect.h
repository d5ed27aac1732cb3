/* Reads the settings of `jvmsnoop collect` from its command line and its configuration file. */
#pragma once

#include "cli/command.h"
#include "collector/settings.h"

/* Logs its errors, and returns an exit status. Deinit the settings whatever that is. */
int collect_options_parse(struct collector_settings *options, const struct command *command,
			  int argc, char **argv);
