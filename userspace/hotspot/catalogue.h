/* The libjvm files that one run of ps has met. Each is parsed once, however many JVMs map it. */
#pragma once

#include <sys/stat.h>

#include "hotspot/inspect/inspect.h"

struct ps_libjvm {
	int error; /* with `reason`; then the rest is not set */
	struct reason reason;
	struct libjvm_facts facts;
	struct inspection_plan *plan;
	uint64_t code_address; /* the ELF address at which its executable mapping starts */
};

struct ps_libjvms {
	struct cached_libjvm *items;
	size_t count, capacity;
};

/* The result is valid until the next call. NULL without memory. */
const struct ps_libjvm *ps_libjvms_get(struct ps_libjvms *libjvms, const struct process *process,
				       const struct mapping *mapping);
void ps_libjvms_deinit(struct ps_libjvms *libjvms);
