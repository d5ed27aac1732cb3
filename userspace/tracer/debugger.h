/* Warns of a debugger on a probed JVM: its breakpoints and the kernel's can undo each other. */
#pragma once

#include "host/process.h"

void debugger_warn_at_start(const struct process *process);
void debugger_warn_at_end(const struct process *process);
