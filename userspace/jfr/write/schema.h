/*
 * Event types as JFR classes: how each field is stored, and the metadata that declares it. A schema
 * only grows, keeps nothing of the types that it is given, and may serve many chunks and files.
 *
 * For chunks that join a JVM's recording, it starts from that recording's classes and clock.
 * Readers mistrust a second type of a name: Mission Control renames it, and `jfr view` takes its
 * columns from the first. So a type that the recording has is stored as the recording stores it.
 */
#pragma once

#include "jfr/header.h"
#include "jfr/read/class.h"
#include "util/buffer.h"

struct jfr_schema;

struct jfr_schema_field {
	int source; /* index among the type's values; -1 if it has none for this field */
	uint32_t kind, flags;
	enum jfr_storage storage;
	uint64_t pool_id; /* if a key is stored, the class in whose pool the value lies; else 0 */
	const struct jfr_schema_class *class; /* of a struct */
	int64_t unit_ns;		      /* of a time or span; 0 for ticks */
	int64_t missing;		      /* the integer that is stored for an unset value */
};

struct jfr_schema_class {
	uint64_t id;
	const struct jfr_header *clock;
	struct jfr_schema_field *fields; /* in the order that they are stored */
	uint32_t field_count;
	const char *unwritable_field; /* of a recording's class; then no value of it is stored */
};

/*
 * It starts with all of event/table.h, as `jfr view` needs types declared that have no events.
 * A tick is a nanosecond since 1970.
 */
int jfr_schema_new(struct jfr_schema **ret);
/* Likewise, but for joining a recording, whose metadata and first header it borrows. */
int jfr_schema_new_joining(const struct jfr_metadata *recorded, const struct jfr_header *clock,
			   struct jfr_schema **ret);
void jfr_schema_free(struct jfr_schema *schema);

/*
 * Equal types get the same class, which lasts as long as the schema. Fails with -EINVAL if the
 * type's startTime is no time or its duration no span, and with -E2BIG if it has too many structs.
 */
int jfr_schema_declare(struct jfr_schema *schema, const struct jvmsnoop_type *type,
		       const struct jfr_schema_class **ret);
/* The newest event class with this name, or NULL. */
const struct jfr_schema_class *jfr_schema_find(const struct jfr_schema *schema, const char *name);

/* Changes whenever the schema does: JDK 17 and later reuse the last one for an equal id. */
uint64_t jfr_schema_id(const struct jfr_schema *schema);
/* A header with the version and the clock of the schema's chunks. */
const struct jfr_header *jfr_schema_clock(const struct jfr_schema *schema);
void jfr_schema_put_metadata(const struct jfr_schema *schema, int64_t time_ns, struct buffer *out);
