/* Finds the libjvm of a core dump on disk, and makes sure that it is the one that was loaded. */
#pragma once

#include "host/core.h"
#include "hotspot/analysis.h"

/* Where the file's first byte is mapped, or NULL if this is no JVM. Paths start at `root_fd`. */
const struct mapping *core_libjvm_find(const struct core *core, int root_fd);
/*
 * Fails with -ESTALE if the file is another build, and with -ENODATA if the core holds too little
 * of it to tell. Build ids are not relied on, as many JDKs have none.
 */
int core_libjvm_analyse(const struct core *core, const struct mapping *mapping, int root_fd,
			struct reason *reason, struct libjvm_analysis *analysis,
			uint64_t *ret_load_bias);
