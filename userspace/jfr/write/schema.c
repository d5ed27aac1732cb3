#include "jfr/write/schema.h"

#include <ctype.h>
#include <inttypes.h>

#include "event/schema.h"
#include "jfr/write/bytes.h"
#include "jfr/write/types.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/hash.h"
#include "util/text.h"

/* Far above any JVM's ids: where they overlap, JDK 17 and later misread concatenated files. */
#define FIRST_CLASS_ID (1ULL << 30)
#define MAX_REACHABLE_TYPES 256

/* The classes that every schema starts with. Their ids count from FIRST_CLASS_ID. */
enum builtin {
	BOOLEAN,
	INT,
	LONG,
	FLOAT,
	DOUBLE,
	STRING,
	CONTENT_TYPE,
	LABEL,
	DESCRIPTION,
	CATEGORY,
	TIMESTAMP,
	TIMESPAN,
	DATA_AMOUNT,
	UNSIGNED,
	MEMORY_ADDRESS,
	PERCENTAGE,
	OPTIONS,
	INTERNAL,
	BUILTIN_COUNT,
};

static const struct {
	const char *name;
	bool has_value, is_content_type;
} builtins[BUILTIN_COUNT] = {
	[BOOLEAN] = {"boolean"},
	[INT] = {"int"},
	[LONG] = {"long"},
	[FLOAT] = {"float"},
	[DOUBLE] = {"double"},
	[STRING] = {"java.lang.String"},
	[CONTENT_TYPE] = {"jdk.jfr.ContentType"},
	[LABEL] = {"jdk.jfr.Label", true},
	[DESCRIPTION] = {"jdk.jfr.Description", true},
	[CATEGORY] = {"jdk.jfr.Category", true},
	[TIMESTAMP] = {"jdk.jfr.Timestamp", true, true},
	[TIMESPAN] = {"jdk.jfr.Timespan", true, true},
	[DATA_AMOUNT] = {"jdk.jfr.DataAmount", true, true},
	[UNSIGNED] = {"jdk.jfr.Unsigned", false, true},
	[MEMORY_ADDRESS] = {"jdk.jfr.MemoryAddress", false, true},
	[PERCENTAGE] = {"jdk.jfr.Percentage", false, true},
	[OPTIONS] = {"jvmsnoop.Options"},
	[INTERNAL] = {"jvmsnoop.Internal"},
};

struct class
{
	struct jfr_schema_class public;
	char *name;
	uint64_t signature;
	bool is_event;
	bool is_placeholder; /* from our table, and nobody has asked for it yet */
	bool is_retired;     /* a placeholder whose name another type took */
	struct buffer element;
};

struct jfr_schema {
	ARRAY(struct class *) classes;
	ARRAY(char *) strings;
	struct buffer builtin_elements;
	uint64_t id;
	bool failed;
};

/* An element of the metadata tree, while its attributes and children are gathered. */
struct element {
	struct jfr_schema *schema;
	struct buffer attributes, children;
	uint32_t attribute_count, child_count;
};

static size_t intern(struct jfr_schema *schema, const char *text)
{
	for (size_t i = 0; i < schema->strings.count; i++)
		if (strcmp(schema->strings.items[i], text) == 0)
			return i;

	char *copy = strdup(text);

	if (!copy || array_push(&schema->strings, copy)) {
		free(copy);
		schema->failed = true;
		return 0;
	}
	return schema->strings.count - 1;
}

static void element_set(struct element *element, const char *key, const char *value)
{
	jfr_put_varint(&element->attributes, intern(element->schema, key));
	jfr_put_varint(&element->attributes, intern(element->schema, value));
	element->attribute_count++;
}

static void element_set_id(struct element *element, const char *key, uint64_t id)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, id);
	element_set(element, key, text);
}

/* The JDK refuses a whole file for one name that is no Java identifier. */
static void element_set_name(struct element *element, const char *name)
{
	char valid[256] = "_";

	for (size_t i = 0; name[i] && i < sizeof(valid) - 1; i++) {
		int byte = (unsigned char)name[i];

		valid[i] = isalpha(byte) || byte == '$' || (i > 0 && (isdigit(byte) || byte == '.'))
				   ? byte
				   : '_';
	}
	element_set(element, "name", valid);
}

static void element_finish(struct element *element, const char *name, struct buffer *out)
{
	jfr_put_varint(out, intern(element->schema, name));
	jfr_put_varint(out, element->attribute_count);
	jfr_put_buffer(out, &element->attributes);
	jfr_put_varint(out, element->child_count);
	jfr_put_buffer(out, &element->children);
	element->schema->failed |= out->failed;
	buffer_deinit(&element->attributes);
	buffer_deinit(&element->children);
}

static void element_adopt(struct element *parent, const char *name, struct element *child)
{
	element_finish(child, name, &parent->children);
	parent->child_count++;
}

static void annotate(struct element *parent, enum builtin class, const char *value)
{
	struct element annotation = {parent->schema};

	if (builtins[class].has_value && !value)
		return;
	element_set_id(&annotation, "class", FIRST_CLASS_ID + class);
	if (value)
		element_set(&annotation, "value", value);
	element_adopt(parent, "annotation", &annotation);
}

static void annotate_category(struct element *parent, const char *category)
{
	struct element annotation = {parent->schema};
	char levels[256], key[24], *rest = levels;

	snprintf(levels, sizeof(levels), "%s", category);
	element_set_id(&annotation, "class", FIRST_CLASS_ID + CATEGORY);
	for (int i = 0; rest; i++) {
		snprintf(key, sizeof(key), "value-%d", i);
		element_set(&annotation, key, strsep(&rest, "/"));
	}
	element_adopt(parent, "annotation", &annotation);
}

static void declare_builtin(struct jfr_schema *schema, enum builtin id)
{
	struct element class = {schema}, field = {schema};

	element_set(&class, "name", builtins[id].name);
	element_set_id(&class, "id", FIRST_CLASS_ID + id);
	if (id >= CONTENT_TYPE)
		element_set(&class, "superType", "java.lang.annotation.Annotation");
	if (builtins[id].has_value) {
		element_set(&field, "name", "value");
		element_set_id(&field, "class", FIRST_CLASS_ID + STRING);
		if (id == CATEGORY)
			element_set(&field, "dimension", "1");
		element_adopt(&class, "field", &field);
	}
	if (builtins[id].is_content_type)
		annotate(&class, CONTENT_TYPE, NULL);
	element_finish(&class, "class", &schema->builtin_elements);
}

static uint64_t stored_class_id(const struct jfr_schema_field *field)
{
	bool narrow = field->flags & JVMSNOOP_FIELD_INT32;

	switch (field->kind) {
	case JVMSNOOP_BOOLEAN:
		return FIRST_CLASS_ID + BOOLEAN;
	case JVMSNOOP_REAL:
		return FIRST_CLASS_ID + (narrow ? FLOAT : DOUBLE);
	case JVMSNOOP_STRING:
		return FIRST_CLASS_ID + STRING;
	case JVMSNOOP_STRUCT:
		return field->class->id;
	default:
		return FIRST_CLASS_ID + (narrow ? INT : LONG);
	}
}

static void describe_field(struct element *class, const struct jvmsnoop_field *source,
			   const struct jfr_schema_field *stored)
{
	struct element field = {class->schema};
	bool millis = stored->flags & JVMSNOOP_FIELD_MILLIS;

	element_set_name(&field, source->name);
	element_set_id(&field, "class", stored_class_id(stored));
	/* Only a key into a pool can be null, or refer to its own type. */
	if (stored->kind == JVMSNOOP_STRUCT && !(stored->flags & JVMSNOOP_FIELD_ARRAY))
		element_set(&field, "constantPool", "true");
	if (stored->flags & JVMSNOOP_FIELD_ARRAY)
		element_set(&field, "dimension", "1");
	annotate(&field, LABEL, source->label);
	annotate(&field, DESCRIPTION, source->description);
	if (stored->flags & JVMSNOOP_FIELD_UNSIGNED)
		annotate(&field, UNSIGNED, NULL);
	if (stored->kind == JVMSNOOP_TIME)
		annotate(&field, TIMESTAMP, millis ? "MILLISECONDS_SINCE_EPOCH" : "TICKS");
	if (stored->kind == JVMSNOOP_SPAN)
		annotate(&field, TIMESPAN, millis ? "MILLISECONDS" : "TICKS");
	if (stored->flags & JVMSNOOP_FIELD_BYTES)
		annotate(&field, DATA_AMOUNT, "BYTES");
	if (stored->flags & JVMSNOOP_FIELD_ADDRESS)
		annotate(&field, MEMORY_ADDRESS, NULL);
	if (stored->flags & JVMSNOOP_FIELD_FRACTION)
		annotate(&field, PERCENTAGE, NULL);
	if (stored->flags & JVMSNOOP_FIELD_OPTIONS)
		annotate(&field, OPTIONS, NULL);
	element_adopt(class, "field", &field);
}

static void describe_class(struct jfr_schema *schema, struct class *class,
			   const struct jvmsnoop_type *type)
{
	static const struct jvmsnoop_field start_time = {"startTime", "Start Time"};
	struct element element = {schema};

	element_set_name(&element, type->name);
	element_set_id(&element, "id", class->public.id);
	if (class->is_event)
		element_set(&element, "superType", "jdk.jfr.Event");
	for (uint32_t i = 0; i < class->public.field_count; i++) {
		const struct jfr_schema_field *field = &class->public.fields[i];

		describe_field(&element,
			       field->source < 0 ? &start_time : &type->fields[field->source],
			       field);
	}
	annotate(&element, LABEL, type->label);
	annotate(&element, DESCRIPTION, type->description);
	if (type->category)
		annotate_category(&element, type->category);
	if (type == &jfr_active_setting_type)
		annotate(&element, INTERNAL, NULL);
	element_finish(&element, "class", &class->element);
}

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
		   struct class **ret);

/* Readers take an event's first field for its startTime and its second for its duration. */
static int lay_out(struct jfr_schema *schema, struct class *class, const struct jvmsnoop_type *type)
{
	int start = class->is_event ? event_field_index(type, "startTime") : -1;
	int duration = class->is_event ? event_field_index(type, "duration") : -1;
	struct jfr_schema_field *next = class->public.fields;

	if (class->is_event)
		*next++ = (struct jfr_schema_field){start, JVMSNOOP_TIME};
	if (duration >= 0)
		*next++ = (struct jfr_schema_field){duration, JVMSNOOP_SPAN};
	for (int i = 0; i < (int)type->field_count; i++) {
		const struct jvmsnoop_field *field = &type->fields[i];
		struct class *nested = NULL;

		if (i == start || i == duration)
			continue;

		int error = field->kind == JVMSNOOP_STRUCT
				    ? declare(schema, field->type, false, &nested)
				    : 0;

		if (error)
			return error;
		*next = (struct jfr_schema_field){i, field->kind, field->flags,
						  nested ? &nested->public : NULL};
		/* Nanoseconds do not fit an int. */
		if (field->kind == JVMSNOOP_TIME || field->kind == JVMSNOOP_SPAN)
			next->flags &= ~JVMSNOOP_FIELD_INT32;
		next++;
	}
	class->public.field_count = next - class->public.fields;
	return 0;
}

static void class_free(struct class *class)
{
	buffer_deinit(&class->element);
	free(class->public.fields);
	free(class->name);
	free(class);
}
DEFINE_CLEANUP(struct class *, class_free)

static struct class *add_class(struct jfr_schema *schema, const struct jvmsnoop_type *type)
{
	_cleanup_(class_freep) struct class *class = calloc(1, sizeof(*class));

	if (!class)
		return NULL;
	class->public.id = FIRST_CLASS_ID + BUILTIN_COUNT + schema->classes.count;
	class->public.fields = calloc(type->field_count + 1, sizeof(*class->public.fields));
	class->name = strdup(type->name);
	if (!class->public.fields || !class->name || array_push(&schema->classes, class))
		return NULL;
	return take_ptr(class);
}

static int declare(struct jfr_schema *schema, const struct jvmsnoop_type *type, bool is_event,
		   struct class **ret)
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

	struct class *class = add_class(schema, type);

	if (!class)
		return -ENOMEM;
	class->signature = signature.hash;
	class->is_event = is_event;
	error = lay_out(schema, class, type);
	if (!error)
		describe_class(schema, class, type);
	/* An id is positive, and never the 0 that stands for none. */
	schema->id = hash_bytes(schema->id, &signature.hash, sizeof(signature.hash)) >> 1 | 1;
	schema->failed |= error != 0;
	*ret = class;
	return schema->failed ? -ENOMEM : 0;
}

int jfr_schema_declare(struct jfr_schema *schema, const struct jvmsnoop_type *type,
		       const struct jfr_schema_class **ret)
{
	struct class *class;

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
		const struct class *class = schema->classes.items[i - 1];

		if (class->is_event && text_equals(class->name, name))
			return &class->public;
	}
	return NULL;
}

uint64_t jfr_schema_id(const struct jfr_schema *schema)
{
	return schema->id;
}

/* The first strings of every schema, so that the tree's top can be written without a change. */
enum {
	STRING_ROOT,
	STRING_METADATA,
	STRING_REGION
};

static void put_element_start(struct buffer *out, int name, size_t child_count)
{
	jfr_put_varint(out, name);
	jfr_put_varint(out, 0);
	jfr_put_varint(out, child_count);
}

void jfr_schema_put_metadata(const struct jfr_schema *schema, int64_t time_ns, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {.failed = schema->failed};
	size_t class_count = BUILTIN_COUNT;

	jfr_put_varint(&body, JFR_EVENT_METADATA);
	jfr_put_varint(&body, time_ns);
	jfr_put_varint(&body, 0);
	jfr_put_varint(&body, schema->id);
	jfr_put_varint(&body, schema->strings.count);
	array_for_each(text, &schema->strings)
		jfr_put_string(&body, *text, strlen(*text));
	array_for_each(class, &schema->classes)
		class_count += !(*class)->is_retired;
	put_element_start(&body, STRING_ROOT, 2);
	put_element_start(&body, STRING_METADATA, class_count);
	jfr_put_buffer(&body, &schema->builtin_elements);
	array_for_each(class, &schema->classes)
		if (!(*class)->is_retired)
			jfr_put_buffer(&body, &(*class)->element);
	/* Every JDK throws without it. */
	put_element_start(&body, STRING_REGION, 0);
	jfr_put_event(out, &body);
}

void jfr_schema_free(struct jfr_schema *schema)
{
	if (!schema)
		return;
	array_for_each(class, &schema->classes)
		class_free(*class);
	array_for_each(text, &schema->strings)
		free(*text);
	array_deinit(&schema->classes);
	array_deinit(&schema->strings);
	buffer_deinit(&schema->builtin_elements);
	free(schema);
}
DEFINE_CLEANUP(struct jfr_schema *, jfr_schema_free)

static int declare_placeholders(struct jfr_schema *schema, const struct jvmsnoop_type *types,
				size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct class *class;
		int error = declare(schema, &types[i], true, &class);

		if (error)
			return error;
		class->is_placeholder = true;
	}
	return 0;
}

int jfr_schema_new(struct jfr_schema **ret)
{
	_cleanup_(jfr_schema_freep) struct jfr_schema *schema = calloc(1, sizeof(*schema));

	if (!schema)
		return -ENOMEM;
	intern(schema, "root");
	intern(schema, "metadata");
	intern(schema, "region");
	for (int id = 0; id < BUILTIN_COUNT; id++)
		declare_builtin(schema, id);
	if (declare_placeholders(schema, event_types, EVENT_COUNT) ||
	    declare_placeholders(schema, jfr_view_types, ARRAY_SIZE(jfr_view_types)) ||
	    declare_placeholders(schema, &jfr_active_setting_type, 1))
		return -ENOMEM;
	*ret = take_ptr(schema);
	return 0;
}
