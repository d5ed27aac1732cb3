/* The tree that a metadata event holds, before any meaning is given to it. */
#pragma once

#include "jfr/read/scan.h"
#include "util/log.h"

struct jfr_attribute {
	const char *key, *value;
};

/* All strings are escaped as by text_append_escaped(), for they end up as names on terminals. */
struct jfr_element {
	const char *name;
	struct jfr_attribute *attributes;
	struct jfr_element *children;
	uint32_t attribute_count, child_count;
};

/* Reads an event's string table and the tree after it, into `arena`. */
int jfr_element_parse(struct jfr_scan *scan, struct arena *arena, struct jfr_element *ret,
		      struct reason *reason);
/* NULL if there is none. */
const char *jfr_element_attribute(const struct jfr_element *element, const char *key);
/* The first child of this name that comes after `previous`, which may be NULL. NULL if none. */
const struct jfr_element *jfr_element_child(const struct jfr_element *parent, const char *name,
					    const struct jfr_element *previous);

#define jfr_for_each_child(child, parent, name)                                              \
	for (const struct jfr_element *child = jfr_element_child(parent, name, NULL); child; \
	     child = jfr_element_child(parent, name, child))
