/* Finds the JVM among the files that a process has mapped, whatever that file is called. */
#pragma once

#include "host/maps.h"
#include "hotspot/libjvm.h"

/* Remembers the large files that proved not to be HotSpot. Zeroed, it is ready. */
struct finder {
	ARRAY(struct other_file) others;
};

void finder_deinit(struct finder *finder);

/*
 * The executable mapping of the process's libjvm, or NULL. A file that is named libjvm.so counts
 * even if it is no HotSpot: its analysis then says what is wrong with it.
 */
const struct mapping *finder_find(struct finder *finder, const struct process *process,
				  const struct maps *maps);
/* Logs why a pid that the user named has no JVM; `error` is that of reading it. Returns -errno. */
int finder_log_not_found(pid_t pid, int error);
/* A descriptor of the mapped file, or -errno with the reason. */
int finder_open(const struct process *process, const struct mapping *mapping,
		struct reason *reason);
