/* Finds the JVM among the files that a process has mapped, whatever that file is called. */
#pragma once

#include "host/maps.h"
#include "hotspot/libjvm.h"

/* Remembers the large files that proved not to be HotSpot. Zeroed, it is ready. */
struct finder {
	struct other_file *others;
};

void finder_deinit(struct finder *finder);

/*
 * The executable mapping of the process's libjvm, or NULL. A file that is named libjvm.so counts
 * even if it is no HotSpot: finder_open() then says what is wrong with it.
 */
const struct mapping *finder_find(struct finder *finder, const struct process *process,
				  const struct maps *maps);
/* Logs why a pid that the user named has no JVM; `error` is that of reading it. Returns -errno. */
int finder_log_not_found(pid_t pid, int error);
/* Opens the mapped file, with its debug file. -ENOEXEC if it was read, and is of no use. */
int finder_open(const struct process *process, const struct mapping *mapping, struct reason *reason,
		struct libjvm **ret);
/* What is added to the file's ELF addresses in the process that has this mapping of its code. */
int finder_load_bias(const struct libjvm *libjvm, const struct mapping *mapping, uint64_t *ret);
