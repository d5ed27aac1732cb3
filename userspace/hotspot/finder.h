/* Finds the JVM among the files that a process has mapped, whatever that file is called. */
#pragma once

#include "host/maps.h"
#include "hotspot/libjvm.h"

/* Remembers of each large file whether it is HotSpot. Zeroed, it is ready. */
struct finder {
	ARRAY(struct large_file) files;
};

void finder_deinit(struct finder *finder);

/*
 * The executable mapping of the process's libjvm, or NULL. A file that is named libjvm.so counts
 * even if it is no HotSpot: its analysis then says what is wrong with it. With a NULL `process`
 * it opens no file, and goes by what it knows.
 */
const struct mapping *finder_find(struct finder *finder, const struct process *process,
				  const struct maps *maps);
/* Whether it could tell more of these maps by opening files. */
bool finder_needs_files(struct finder *finder, const struct maps *maps);
void finder_learn(struct finder *finder, const struct finder *other);
/* Logs why a pid that the user named has no JVM; `error` is that of reading it. Returns -errno. */
int finder_log_not_found(pid_t pid, int error);
/* A descriptor of the mapped file, or -errno with the reason. */
int finder_open(const struct process *process, const struct mapping *mapping,
		struct reason *reason);
