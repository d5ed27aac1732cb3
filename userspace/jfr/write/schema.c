#include "jfr/write/schema.h"

#include "event/schema.h"
#include "jfr/write/bytes.h"
#include "jfr/write/metadata.h"
#include "jfr/write/types.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/text.h"

#define MAX_REACHABLE_TYPES 256

struct known_class {
	struct jfr_schema_class public;
	char *name;
	uint64_t signature;
	bool is_event;
	bool is_placeholder;   /* from our table, and nobody has asked for it yet */
	bool is_retired;       /* a placeholder whose name another type took */
	struct buffer element; /* empty if the recording declares it */
};

struct jfr_schema {
	const struct jfr_metadata *recorded;
	const struct jfr_header *clock;
	ARRAY(struct known_class *) classes;
	struct jfr_tree *tree;
	uint64_t id;
	bool failed;
};

/* A hash of a type and of every struct that it reaches. */
struct signature {
	uint64_t hash;
	const struct jvmsnoop_type *seen[MAX_REACHABLE_TYPES];
	size_t seen_count;
};

static int sign(struct signature *signature, const struct jvmsnoop_type *type)
{
	size_t index = 0;

	while (index < signature->seen_count && signature->seen[index] != type)
		index++;
	signature->hash = hash_bytes(signature->hash, &index, sizeof(index));
	if (index < signature->seen_count)
		return 0;
	if (index == MAX_REACHABLE_TYPES)
		return -E2BIG;
	signature->seen[signature->seen_count++] = type;
	signature->hash = hash_bytes(signature->hash, type->name, strlen(type->name) + 1);
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];
		uint32_t shape[] = {field->kind, field->flags, type->field_count};

		signature->hash = hash_bytes(signature->hash, field->name, strlen(field->name) + 1);
		signature->hash = hash_bytes(signature->hash, shape, sizeof(shape));

		int error = field->kind != JVMSNOOP_STRUCT ? 0
			    : field->type		   ? sign(signature, field->type)
							   : -EINVAL;

		if (error)
			return error;
	}
	return 0;
}

static bool is_absent_or(const struct jvmsnoop_type *type, int index, enum jvmsnoop_kind kind)
{
	return index < 0 || (type->fields[index].kind == kind &&
			     !(type->fields[index].flags & JVMSNOOP_FIELD_ARRAY));
}

static int declare(struct jfr_schema *schema, const struct jvmsnoop_type *type, bool is_event,
		   struct known_class **ret);

static int declare_nested(struct jfr_schema *schema, const struct jvmsnoop_field *field,
			  const struct jfr_schema_class **ret)
{
	struct known_class *class = NULL;
	int error =
		field->kind == JVMSNOOP_STRUCT ? declare(schema, field->type, false, &class) : 0;

	*ret = class ? &class->public : NULL;
	return error;
}

static struct jfr_schema_field lay_out_field(int source, uint32_t kind, uint32_t flags,
					     const struct jfr_schema_class *nested)
{
	struct jfr_schema_field field = {
		source, kind, flags, JFR_STORED_LONG, .class = nested, .missing = INT64_MIN};
	bool narrow = flags & JVMSNOOP_FIELD_INT32;

	if (nested) {
		field.storage = JFR_STORED_STRUCT;
		/* Only a key can be null or refer to its own type, but the JDK reads no array of
		 * keys. */
		field.pool_id = flags & JVMSNOOP_FIELD_ARRAY ? 0 : nested->id;
	} else if (kind == JVMSNOOP_BOOLEAN) {
		field.storage = JFR_STORED_BOOLEAN;
	} else if (kind == JVMSNOOP_STRING) {
		field.storage = JFR_STORED_STRING;
	} else if (kind == JVMSNOOP_REAL) {
		field.storage = narrow ? JFR_STORED_FLOAT : JFR_STORED_DOUBLE;
	} else if (kind == JVMSNOOP_TIME || kind == JVMSNOOP_SPAN) {
		/* Never narrow: nanoseconds do not fit an int. */
		field.unit_ns = flags & JVMSNOOP_FIELD_MILLIS ? NS_PER_MS : 0;
	} else if (narrow) {
		field.storage = JFR_STORED_INT;
		field.missing = INT32_MIN;
	}
	return field;
}

/* Readers take an event's first field for its startTime and its second for its duration. */
static int lay_out(struct jfr_schema *schema, struct known_class *class,
		   const struct jvmsnoop_type *type)
{
	int start = class->is_event ? event_field_index(type, "startTime") : -1;
	int duration = class->is_event ? event_field_index(type, "duration") : -1;
	struct jfr_schema_field *next = class->public.fields;

	if (class->is_event)
		*next++ = lay_out_field(start, JVMSNOOP_TIME, 0, NULL);
	if (duration >= 0)
		*next++ = lay_out_field(duration, JVMSNOOP_SPAN, 0, NULL);
	for (int i = 0; i < (int)type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];
		const struct jfr_schema_class *nested;
		int error = declare_nested(schema, field, &nested);

		if (error)
			return error;
		if (i != start && i != duration)
			*next++ = lay_out_field(i, field->kind, field->flags, nested);
	}
	class->public.field_count = next - class->public.fields;
	jfr_tree_put_class(schema->tree, &class->public, class->is_event, type, &class->element);
	return class->element.failed ? -ENOMEM : 0;
}

/* How a recording's field is written. JFR_STORED_NOTHING if it can only be left null or empty. */
static enum jfr_storage storage_of(const struct jfr_field *field,
				   const struct jfr_schema_class *nested)
{
	const struct jfr_class *class = field->class;

	/* A name, such as a collector's or a method's, is a string in a struct of its own. */
	if (class->storage == JFR_STORED_WRAPPER && !class->fields[0].pooled &&
	    class->fields[0].class->storage == JFR_STORED_STRING)
		return JFR_STORED_STRING;
	if (class->storage == JFR_STORED_STRUCT && nested && nested->id == class->id &&
	    (field->pooled || field->array))
		return JFR_STORED_STRUCT;
	if (class->storage == JFR_STORED_BOOLEAN ||
	    (class->storage >= JFR_STORED_INT && class->storage <= JFR_STORED_DOUBLE))
		return field->pooled ? JFR_STORED_NOTHING : class->storage;
	return class->storage == JFR_STORED_STRING ? JFR_STORED_STRING : JFR_STORED_NOTHING;
}

/* The recording's fields, each filled from the type's field of that name and kind. */
static int lay_out_as(struct jfr_schema *schema, struct jfr_schema_class *class,
		      const struct jvmsnoop_type *type, const struct jfr_class *recorded)
{
	for (uint32_t i = 0; i < recorded->type.field_count; i++) {
		const struct jvmsnoop_field *shown = &recorded->type.fields[i];
		const struct jfr_field *stored = &recorded->fields[i];
		int source = event_field_index(type, shown->name);
		const struct jfr_schema_class *nested = NULL;
		int error = source < 0 ? 0 : declare_nested(schema, &type->fields[source], &nested);
		enum jfr_storage storage = storage_of(stored, nested);
		/* The JDK's instant events have a duration until JDK 21. */
		bool is_instant = source < 0 && text_equals(shown->name, "duration");

		if (error)
			return error;
		if (storage == JFR_STORED_NOTHING && !stored->pooled && !stored->array)
			class->unwritable_field = shown->name;
		class->fields[class->field_count++] = (struct jfr_schema_field){
			storage == JFR_STORED_NOTHING ? -1 : source,
			shown->kind,
			shown->flags,
			storage,
			stored->pooled ? stored->class->id : 0,
			nested,
			stored->unit_ns,
			is_instant ? 0 : stored->missing,
		};
	}
	return 0;
}

static void class_free(struct known_class *class)
{
	buffer_deinit(&class->element);
	free(class->public.fields);
	free(class->name);
	free(class);
}
DEFINE_CLEANUP(struct known_class *, class_free)

static struct known_class *add_class(struct jfr_schema *schema, const struct jvmsnoop_type *type,
				     const struct jfr_class *recorded)
{
	_cleanup_(class_freep) struct known_class *class = calloc(1, sizeof(*class));

	if (!class)
		return NULL;
	class->public.id = recorded ? recorded->id : jfr_tree_take_id(schema->tree);
	class->public.clock = schema->clock;
	class->public.fields = calloc((recorded ? &recorded->type : type)->field_count + 1,
				      sizeof(*class->public.fields));
	class->name = strdup(type->name);
	if (!class->public.fields || !class->name || array_push(&schema->classes, class))
		return NULL;
	return take_ptr(class);
}

static int declare(struct jfr_schema *schema, const struct jvmsnoop_type *type, bool is_event,
		   struct known_class **ret)
{
	struct signature signature = {HASH_SEED + is_event};
	int error = sign(&signature, type);

	if (error)
		return error;
	array_for_each(known, &schema->classes) {
		if ((*known)->signature == signature.hash && !(*known)->is_retired) {
			*ret = *known;
			return 0;
		}
	}
	/* Mission Control renames the second type of a name, which hides it from its rules. */
	array_for_each(known, &schema->classes)
		if (is_event && (*known)->is_placeholder && text_equals((*known)->name, type->name))
			(*known)->is_retired = true;

	const struct jfr_class *recorded = jfr_metadata_find(schema->recorded, type->name);
	struct known_class *class = add_class(schema, type, recorded);

	if (!class)
		return -ENOMEM;
	class->signature = signature.hash;
	class->is_event = is_event;
	error = recorded ? lay_out_as(schema, &class->public, type, recorded)
			 : lay_out(schema, class, type);
	/* An id is positive, and never the 0 that stands for none. */
	schema->id = hash_bytes(schema->id, &signature.hash, sizeof(signature.hash)) >> 1 | 1;
	schema->failed |= error != 0;
	*ret = class;
	return schema->failed ? -ENOMEM : 0;
}

int jfr_schema_declare(struct jfr_schema *schema, const struct jvmsnoop_type *type,
		       const struct jfr_schema_class **ret)
{
	struct known_class *class;

	if (!is_absent_or(type, event_field_index(type, "startTime"), JVMSNOOP_TIME) ||
	    !is_absent_or(type, event_field_index(type, "duration"), JVMSNOOP_SPAN))
		return -EINVAL;

	int error = declare(schema, type, true, &class);

	if (error)
		return error;
	class->is_placeholder = false;
	*ret = &class->public;
	return 0;
}

const struct jfr_schema_class *jfr_schema_find(const struct jfr_schema *schema, const char *name)
{
	for (size_t i = schema->classes.count; i > 0; i--) {
		const struct known_class *class = schema->classes.items[i - 1];

		if (class->is_event && text_equals(class->name, name))
			return &class->public;
	}
	return NULL;
}

uint64_t jfr_schema_id(const struct jfr_schema *schema)
{
	return schema->id;
}

const struct jfr_header *jfr_schema_clock(const struct jfr_schema *schema)
{
	return schema->clock;
}

void jfr_schema_put_metadata(const struct jfr_schema *schema, int64_t time_ns, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {.failed = schema->failed}, elements = {0};
	size_t count = 0;

	array_for_each(class, &schema->classes) {
		if ((*class)->is_retired)
			continue;
		jfr_put_buffer(&elements, &(*class)->element);
		count += (*class)->element.size > 0;
	}
	jfr_put_varint(&body, JFR_EVENT_METADATA);
	jfr_put_varint(&body, jfr_wall_ns_to_ticks(schema->clock, time_ns));
	jfr_put_varint(&body, 0); /* duration */
	jfr_put_varint(&body, schema->id);
	jfr_tree_put(schema->tree, &elements, count, &body);
	jfr_put_event(out, &body);
}

void jfr_schema_free(struct jfr_schema *schema)
{
	if (!schema)
		return;
	array_for_each(class, &schema->classes)
		class_free(*class);
	array_deinit(&schema->classes);
	jfr_tree_free(schema->tree);
	free(schema);
}
DEFINE_CLEANUP(struct jfr_schema *, jfr_schema_free)

static int declare_placeholders(struct jfr_schema *schema, const struct jvmsnoop_type *types,
				size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct known_class *class;
		int error = declare(schema, &types[i], true, &class);

		if (error)
			return error;
		class->is_placeholder = true;
	}
	return 0;
}

int jfr_schema_new_joining(const struct jfr_metadata *recorded, const struct jfr_header *clock,
			   struct jfr_schema **ret)
{
	_cleanup_(jfr_schema_freep) struct jfr_schema *schema = calloc(1, sizeof(*schema));

	if (!schema || !(schema->tree = jfr_tree_new(recorded)))
		return -ENOMEM;
	schema->recorded = recorded;
	schema->clock = clock;
	schema->id = jfr_tree_hash(schema->tree);
	if (declare_placeholders(schema, event_types, EVENT_COUNT) ||
	    declare_placeholders(schema, jfr_view_types, ARRAY_SIZE(jfr_view_types)) ||
	    declare_placeholders(schema, &jfr_active_setting_type, 1))
		return -ENOMEM;
	*ret = take_ptr(schema);
	return 0;
}

int jfr_schema_new(struct jfr_schema **ret)
{
	static const struct jfr_header clock = {2, 1, .ticks_per_second = NS_PER_S};
	static const struct jfr_metadata no_classes;

	return jfr_schema_new_joining(&no_classes, &clock, ret);
}
