#include "jfr/read/describe.h"

#include "util/array.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/text.h"

/* The JDK has wrappers one deep. A longer line of them, or a ring, is shown as structs. */
#define MAX_WRAPPERS 4

static const struct unit {
	const char *annotation, *value;
	uint32_t kind;
	int64_t unit_ns;
} units[] = {
	/* The first of each annotation is its default. */
	{"Timestamp", "MILLISECONDS_SINCE_EPOCH", JVMSNOOP_TIME, NS_PER_MS},
	{"Timestamp", "NANOSECONDS_SINCE_EPOCH", JVMSNOOP_TIME, 1},
	{"Timestamp", "TICKS", JVMSNOOP_TIME, 0},
	{"Timespan", "NANOSECONDS", JVMSNOOP_SPAN, 1},
	{"Timespan", "MICROSECONDS", JVMSNOOP_SPAN, NS_PER_US},
	{"Timespan", "MILLISECONDS", JVMSNOOP_SPAN, NS_PER_MS},
	{"Timespan", "SECONDS", JVMSNOOP_SPAN, NS_PER_S},
	{"Timespan", "TICKS", JVMSNOOP_SPAN, 0},
};

/* JFR's own annotations are named without their package. */
static const char *annotation_name(const struct jfr_metadata *metadata,
				   const struct jfr_element *annotation)
{
	const struct jfr_class *class = jfr_metadata_class_of(metadata, annotation);

	return class ? text_after(class->name, "jdk.jfr.") ?: class->name : "";
}

static void annotate_integer(const char *name, const char *value, struct jfr_field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (text_equals(name, units[i].annotation) &&
		    (!value || text_equals(value, units[i].value))) {
			field->kind = units[i].kind;
			field->unit_ns = units[i].unit_ns;
			return;
		}
	}
}

static void annotate_field(const char *name, const char *value, struct jfr_field *field,
			   struct jvmsnoop_field *shown)
{
	if (text_equals(name, "Label"))
		shown->label = value;
	else if (text_equals(name, "Description"))
		shown->description = value;
	else if (text_equals(name, "Unsigned"))
		shown->flags |= JVMSNOOP_FIELD_UNSIGNED;
	else if (text_equals(name, "MemoryAddress"))
		shown->flags |= JVMSNOOP_FIELD_ADDRESS;
	else if (text_equals(name, "Percentage"))
		shown->flags |= JVMSNOOP_FIELD_FRACTION;
	else if (text_equals(name, "DataAmount") && !text_equals(value, "BITS"))
		shown->flags |= JVMSNOOP_FIELD_BYTES;
	else if (text_equals(name, "jvmsnoop.Options"))
		shown->flags |= JVMSNOOP_FIELD_OPTIONS;
	else if (field->kind == JVMSNOOP_INTEGER)
		annotate_integer(name, value, field);
}

static uint32_t kind_of(enum jfr_storage storage)
{
	switch (storage) {
	case JFR_STORED_BOOLEAN:
		return JVMSNOOP_BOOLEAN;
	case JFR_STORED_BYTE:
	case JFR_STORED_SHORT:
	case JFR_STORED_INT:
	case JFR_STORED_LONG:
		return JVMSNOOP_INTEGER;
	case JFR_STORED_FLOAT:
	case JFR_STORED_DOUBLE:
		return JVMSNOOP_REAL;
	case JFR_STORED_CHAR:
	case JFR_STORED_STRING:
		return JVMSNOOP_STRING;
	default:
		return JVMSNOOP_STRUCT;
	}
}

static uint64_t mask_of(enum jfr_storage storage)
{
	return storage == JFR_STORED_BYTE    ? UINT8_MAX
	       : storage == JFR_STORED_SHORT ? UINT16_MAX
	       : storage == JFR_STORED_INT   ? UINT32_MAX
					     : UINT64_MAX;
}

/* NULL if there are too many wrappers. */
static const struct jfr_class *unwrap(const struct jfr_class *class)
{
	for (int i = 0; i < MAX_WRAPPERS && class->storage == JFR_STORED_WRAPPER; i++)
		class = class->fields[0].class;
	return class->storage == JFR_STORED_WRAPPER ? NULL : class;
}

static void describe_field(const struct jfr_metadata *metadata, const struct jfr_element *element,
			   struct jfr_field *field, struct jvmsnoop_field *shown)
{
	const struct jfr_class *core = unwrap(field->class) ?: field->class;

	shown->name = jfr_element_attribute(element, "name");
	field->kind = kind_of(core->storage);
	jfr_for_each_child(annotation, element, "annotation")
		annotate_field(annotation_name(metadata, annotation),
			       jfr_element_attribute(annotation, "value"), field, shown);
	shown->kind = field->kind;
	if (field->kind == JVMSNOOP_STRUCT)
		shown->type = &core->type;
	if (field->array)
		shown->flags |= JVMSNOOP_FIELD_ARRAY;
	if (field->unit_ns == NS_PER_MS)
		shown->flags |= JVMSNOOP_FIELD_MILLIS;
	if (core->storage == JFR_STORED_FLOAT || mask_of(core->storage) != UINT64_MAX)
		shown->flags |= JVMSNOOP_FIELD_INT32;
	field->mask = shown->flags & JVMSNOOP_FIELD_UNSIGNED ? mask_of(core->storage) : UINT64_MAX;
	field->missing = core->storage == JFR_STORED_INT ? INT32_MIN : INT64_MIN;
}

/* The levels of a category are the annotation's value-0, value-1 and so on, in any order. */
static const char *join_category(struct arena *arena, const struct jfr_element *annotation)
{
	_cleanup_(buffer_deinit) struct buffer joined = {0};

	for (char key[] = "value-0"; key[6] <= '9'; key[6]++) {
		const char *level = jfr_element_attribute(annotation, key);

		if (!level)
			break;
		if (joined.size)
			buffer_append_char(&joined, '/');
		buffer_append_string(&joined, level);
	}
	return joined.failed ? NULL : arena_copy(arena, joined.data, joined.size);
}

static const char *modern_name(struct arena *arena, const char *name)
{
	const char *type = text_after(name, "com.oracle.jfr.types.");
	const char *event = text_after(name, "com.oracle.jdk.");
	char *renamed = type ? arena_alloc(arena, strlen(name)) : NULL;

	if (renamed)
		stpcpy(stpcpy(renamed, "jdk.types."), type);
	return type ? renamed : event ? event - strlen("jdk.") : name;
}

static int describe_class(struct jfr_metadata *metadata, struct jfr_class *class)
{
	struct jvmsnoop_type *type = &class->type;
	struct jvmsnoop_field *shown =
		arena_calloc(&metadata->arena, type->field_count, sizeof(*shown));

	type->fields = shown;
	type->name = modern_name(&metadata->arena, class->name);
	if (!shown || !type->name)
		return -ENOMEM;
	jfr_for_each_child(annotation, class->element, "annotation") {
		const char *name = annotation_name(metadata, annotation);

		if (text_equals(name, "Label"))
			type->label = jfr_element_attribute(annotation, "value");
		else if (text_equals(name, "Description"))
			type->description = jfr_element_attribute(annotation, "value");
		else if (text_equals(name, "Category") && !type->category)
			type->category = join_category(&metadata->arena, annotation);
		else if (text_equals(name, "jvmsnoop.Internal"))
			class->is_internal = true;
	}

	struct jfr_field *field = class->fields;

	jfr_for_each_child(element, class->element, "field")
		describe_field(metadata, element, field++, shown++);
	return 0;
}

int jfr_describe_classes(struct jfr_metadata *metadata)
{
	int error = 0;

	for (uint32_t i = 0; i < metadata->class_count; i++)
		if (!unwrap(&metadata->classes[i]))
			metadata->classes[i].storage = JFR_STORED_STRUCT;
	for (uint32_t i = 0; !error && i < metadata->class_count; i++)
		error = describe_class(metadata, &metadata->classes[i]);
	return error;
}
