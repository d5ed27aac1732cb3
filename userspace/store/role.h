/*
 * Which events stand: they stay true of a JVM, so each chunk repeats them and an export takes
 * them once. Events that are about the same thing have the same key.
 */
#pragma once

#include "event/schema.h"

enum role {
	ROLE_HISTORY,  /* it happened, and is stored once */
	ROLE_IDENTITY, /* says which JVM this is; a later one says the same */
	ROLE_STATE,    /* a later one takes its place, as if it had never been written */
	ROLE_FACT,     /* history that stands until the next with its key */
	ROLE_RELEASE,  /* history that ends the fact with its key */
};

struct standing {
	enum role role;
	uint64_t key;
};

/* `values` are in the order of our own table. */
struct standing standing_of(enum event_id id, const struct jvmsnoop_value *values);
/* The value of a field; unset if the event has none of that name. */
struct jvmsnoop_value event_field(enum event_id id, const struct jvmsnoop_value *values,
				  const char *name);
