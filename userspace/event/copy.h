/* Copies of events that outlast the call which brought them. */
#pragma once

#include "event/extension.h"
#include "util/arena.h"

/* Fills `ret` with a value per field; all that they point to goes into `arena`. 0 or -ENOMEM. */
int event_copy(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values,
	       struct arena *arena, struct jvmsnoop_value *ret);
/* Likewise, but as every output can hold it: its strings are escaped, and its booleans set. */
int event_copy_safe(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values,
		    struct arena *arena, struct jvmsnoop_value *ret);
