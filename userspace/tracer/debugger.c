#include "tracer/debugger.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/log.h"

#define STATUS_LIMIT (1 << 20)
#define LABEL "\nTracerPid:"

/* The process that ptraces it, or 0. */
static long debugger_of(const struct process *process)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	if (process->dir_fd < 0 ||
	    file_read_at(process->dir_fd, "status", STATUS_LIMIT, &status) != 0)
		return 0;

	const char *line = strstr(status.data, LABEL);

	return line ? strtol(line + strlen(LABEL), NULL, 10) : 0;
}

void debugger_warn_at_start(const struct process *process)
{
	long debugger = debugger_of(process);

	if (debugger)
		log_message(
			"JVM %d is under a debugger (process %ld): a breakpoint on a probed instruction can kill it with SIGTRAP; set none in libjvm while it is watched",
			process->pid, debugger);
}

void debugger_warn_at_end(const struct process *process)
{
	long debugger = debugger_of(process);

	if (debugger)
		log_message(
			"JVM %d is under a debugger (process %ld) as watching ends: if a breakpoint was set on a probed instruction, it may later die of SIGTRAP; restart it when you can",
			process->pid, debugger);
}
