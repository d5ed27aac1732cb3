/*
 * Event types as JFR classes, and the metadata event that declares them. A schema only grows,
 * keeps nothing of the types that it is given, and may serve many chunks and files.
 */
#pragma once

#include "event/extension.h"
#include "util/buffer.h"

struct jfr_schema;

struct jfr_schema_field {
	int source; /* index among the type's values; -1 for a startTime that the type lacks */
	uint32_t kind, flags;
	const struct jfr_schema_class *class; /* of a struct */
};

struct jfr_schema_class {
	uint64_t id;
	struct jfr_schema_field *fields; /* in the order that they are stored */
	uint32_t field_count;
};

/* It starts with all of event/table.h, as `jfr view` needs types declared that have no events. */
int jfr_schema_new(struct jfr_schema **ret);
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
void jfr_schema_put_metadata(const struct jfr_schema *schema, int64_t time_ns, struct buffer *out);
