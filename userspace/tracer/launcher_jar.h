/*
 * For a Launcher-Agent-Class, `java -jar` hands its own jar to libinstrument with no startup.
 * libjvm shows only an env, so the jar is found in the Java command and checked by its manifest.
 */
#pragma once

#include "host/process.h"

/* The jar's path, or NULL. `command_slot` is where the process keeps its pointer to the command. */
char *launcher_jar_find(const struct process *process, uint64_t command_slot);
