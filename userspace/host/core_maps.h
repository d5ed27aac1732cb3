/* The two ways to a core's mapped files. Each fails only without memory. */
#pragma once

#include "host/core.h"
#include "util/cursor.h"

/* From the NT_FILE note. `ret_unit` is that of its offsets: a page, but a byte from gcore. */
int core_maps_from_note(struct core *core, struct cursor note, uint64_t *ret_unit);
/* From the dynamic loader's list. gcore writes its notes last, so a cut takes them first. */
int core_maps_from_loader(struct core *core);
