/* Making and reading event values. A zeroed value is unset. */
#pragma once

#include <string.h>

#include "event/extension.h"
#include "util/hash.h"
#include "util/unknown.h"

static inline struct jvmsnoop_value value_of_kind(enum jvmsnoop_kind kind, int64_t number)
{
	if (number == UNKNOWN)
		return (struct jvmsnoop_value){0};
	return (struct jvmsnoop_value){.kind = kind, .integer = number};
}

static inline struct jvmsnoop_value value_boolean(bool flag)
{
	return value_of_kind(JVMSNOOP_BOOLEAN, flag);
}

static inline struct jvmsnoop_value value_integer(int64_t number)
{
	return value_of_kind(JVMSNOOP_INTEGER, number);
}

static inline struct jvmsnoop_value value_time(int64_t wall_ns)
{
	return value_of_kind(JVMSNOOP_TIME, wall_ns);
}

static inline struct jvmsnoop_value value_span(int64_t span_ns)
{
	return value_of_kind(JVMSNOOP_SPAN, span_ns);
}

static inline struct jvmsnoop_value value_real(double number)
{
	return (struct jvmsnoop_value){.kind = JVMSNOOP_REAL, .real = number};
}

/* Borrows `text`; NULL is unset. */
static inline struct jvmsnoop_value value_string(const char *text)
{
	if (!text)
		return (struct jvmsnoop_value){0};
	return (struct jvmsnoop_value){
		.kind = JVMSNOOP_STRING, .size = strlen(text), .string = text};
}

/* A boolean, integer, time or span; UNKNOWN for any other value. */
static inline int64_t value_as_integer(struct jvmsnoop_value value)
{
	return value.kind >= JVMSNOOP_BOOLEAN && value.kind <= JVMSNOOP_SPAN ? value.integer
									     : UNKNOWN;
}

static inline bool value_is_true(struct jvmsnoop_value value)
{
	return value.kind == JVMSNOOP_BOOLEAN && value.integer;
}

/* NULL for any value but a string. */
static inline const char *value_as_string(struct jvmsnoop_value value)
{
	return value.kind == JVMSNOOP_STRING ? value.string : NULL;
}

/* Continues a hash with a string, boolean, integer, time or span. All other values hash alike. */
static inline uint64_t value_hash(uint64_t hash, struct jvmsnoop_value value)
{
	if (value.kind == JVMSNOOP_STRING)
		return hash_bytes(hash, value.string, value.size + 1);
	return hash_bytes(hash, &(int64_t){value_as_integer(value)}, sizeof(int64_t));
}
