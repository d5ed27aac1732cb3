/*
 * The types of one chunk. Each is given twice: as the chunk stores it, which is what decoding and
 * encoding need, and as the sink chain shows it.
 */
#pragma once

#include "jfr/read/element.h"

enum jfr_storage {
	JFR_STORED_STRUCT,
	JFR_STORED_WRAPPER, /* a struct that reads as its one field, such as GCName */
	JFR_STORED_BOOLEAN,
	JFR_STORED_BYTE,
	JFR_STORED_CHAR,
	JFR_STORED_SHORT,
	JFR_STORED_INT,
	JFR_STORED_LONG,
	JFR_STORED_FLOAT,
	JFR_STORED_DOUBLE,
	JFR_STORED_STRING,
	JFR_STORED_NOTHING, /* has no fields and is no primitive, so no value can be of it */
};

struct jfr_field {
	struct jfr_class *class;
	bool pooled, array;
	/* How a stored integer, with its sign extended, becomes a value of `kind`. */
	uint32_t kind;
	uint64_t mask;
	int64_t missing;
	int64_t unit_ns; /* of a time or span; 0 for ticks */
};

struct jfr_class {
	uint64_t id;
	const char *name; /* as stored; `type` has JDK 9's names as later JDKs spell them */
	enum jfr_storage storage;
	bool is_event;
	bool is_internal; /* our writer adds it only for other readers to find */
	uint32_t varints; /* if a value is only this many varints; else 0 */
	struct jfr_field *fields;
	struct jvmsnoop_type type; /* its fields match `fields` one for one */
	const struct jfr_element *element;
};

struct jfr_metadata {
	uint64_t id;
	struct jfr_element root;
	struct jfr_class *classes; /* by rising id */
	uint32_t class_count;
	struct arena arena;
};

/* NULL if the chunk declares no such type. */
struct jfr_class *jfr_metadata_class(const struct jfr_metadata *metadata, uint64_t id);
/* The class that an attribute names by its id, or NULL. */
struct jfr_class *jfr_metadata_class_of(const struct jfr_metadata *metadata,
					const struct jfr_element *element);
/* NULL if no class has this name. */
const struct jfr_class *jfr_metadata_find(const struct jfr_metadata *metadata, const char *name);
/* Reads an id as attributes spell it. `text` may be NULL. */
bool jfr_parse_class_id(const char *text, uint64_t *ret);
