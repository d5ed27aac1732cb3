#include "jfr/read/metadata.h"

#include <inttypes.h>

#include "jfr/read/describe.h"
#include "jfr/read/limits.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

DEFINE_CLEANUP(struct jfr_metadata *, jfr_metadata_free)

static const char *const primitive_names[] = {
	[JFR_STORED_BOOLEAN] = "boolean",
	[JFR_STORED_BYTE] = "byte",
	[JFR_STORED_CHAR] = "char",
	[JFR_STORED_SHORT] = "short",
	[JFR_STORED_INT] = "int",
	[JFR_STORED_LONG] = "long",
	[JFR_STORED_FLOAT] = "float",
	[JFR_STORED_DOUBLE] = "double",
	[JFR_STORED_STRING] = "java.lang.String",
};

void jfr_metadata_free(struct jfr_metadata *metadata)
{
	if (!metadata)
		return;
	arena_deinit(&metadata->arena);
	free(metadata);
}

static int compare_ids(const void *a, const void *b)
{
	const struct jfr_class *first = a, *second = b;

	return (first->id > second->id) - (first->id < second->id);
}

static int list_classes(struct jfr_metadata *metadata, struct reason *reason)
{
	const struct jfr_element *list = jfr_element_child(&metadata->root, "metadata", NULL);

	if (!list)
		return reason_set(reason, -EBADMSG, "the metadata has no list of types");
	metadata->classes =
		arena_calloc(&metadata->arena, list->child_count, sizeof(*metadata->classes));
	if (!metadata->classes)
		return -ENOMEM;
	jfr_for_each_child(element, list, "class") {
		struct jfr_class *class = &metadata->classes[metadata->class_count++];

		class->element = element;
		class->name = jfr_element_attribute(element, "name");
		if (!class->name ||
		    !jfr_parse_class_id(jfr_element_attribute(element, "id"), &class->id))
			return reason_set(reason, -EBADMSG, "a type lacks its name or its id");
	}
	qsort(metadata->classes, metadata->class_count, sizeof(*metadata->classes), compare_ids);
	for (uint32_t i = 1; i < metadata->class_count; i++)
		if (metadata->classes[i].id == metadata->classes[i - 1].id)
			return reason_set(reason, -EBADMSG, "two types have the id %" PRIu64,
					  metadata->classes[i].id);
	return 0;
}

static int link_fields(struct jfr_metadata *metadata, struct jfr_class *class,
		       struct reason *reason)
{
	class->fields =
		arena_calloc(&metadata->arena, class->element->child_count, sizeof(*class->fields));
	if (!class->fields)
		return -ENOMEM;
	jfr_for_each_child(element, class->element, "field") {
		struct jfr_field *field = &class->fields[class->type.field_count++];
		const char *dimension = jfr_element_attribute(element, "dimension") ?: "0";

		field->class = jfr_metadata_class_of(metadata, element);
		/* As in the JDK, it is the attribute's presence that counts. */
		field->pooled = jfr_element_attribute(element, "constantPool");
		field->array = text_equals(dimension, "1");
		if (!field->class || !jfr_element_attribute(element, "name"))
			return reason_set(reason, -EBADMSG,
					  "a field of %s lacks its name or its type", class->name);
		if (!field->array && !text_equals(dimension, "0"))
			return reason_set(reason, -EBADMSG, "a field of %s has %s dimensions",
					  class->name, dimension);
	}
	return 0;
}

static void choose_storage(struct jfr_class *class)
{
	const char *super = jfr_element_attribute(class->element, "superType");

	class->is_event = text_equals(super, "jdk.jfr.Event");
	/* The JDK goes by the shape, not by the simpleType attribute. */
	if (class->type.field_count == 1 && !super && !class->fields[0].array)
		class->storage = JFR_STORED_WRAPPER;
	else
		class->storage = class->type.field_count ? JFR_STORED_STRUCT : JFR_STORED_NOTHING;
	for (size_t i = 0; class->storage == JFR_STORED_NOTHING && i < ARRAY_SIZE(primitive_names);
	     i++)
		if (text_equals(class->name, primitive_names[i]))
			class->storage = i;
}

static bool is_varint(const struct jfr_class *class)
{
	return class->storage >= JFR_STORED_CHAR && class->storage <= JFR_STORED_LONG;
}

static uint32_t count_varints(const struct jfr_class *class)
{
	for (uint32_t i = 0; i < class->type.field_count; i++) {
		const struct jfr_field *field = &class->fields[i];

		if (field->array || !(field->pooled || is_varint(field->class)))
			return 0;
	}
	return is_varint(class) ? 1 : class->type.field_count;
}

static int build_classes(struct jfr_metadata *metadata, struct reason *reason)
{
	int error = list_classes(metadata, reason);

	for (uint32_t i = 0; !error && i < metadata->class_count; i++) {
		struct jfr_class *class = &metadata->classes[i];

		error = link_fields(metadata, class, reason);
		choose_storage(class);
	}
	for (uint32_t i = 0; !error && i < metadata->class_count; i++)
		metadata->classes[i].varints = count_varints(&metadata->classes[i]);
	return error ?: jfr_describe_classes(metadata);
}

int jfr_metadata_parse(struct jfr_scan *scan, struct jfr_metadata **ret, struct reason *reason)
{
	_cleanup_(jfr_metadata_freep) struct jfr_metadata *metadata = calloc(1, sizeof(*metadata));

	if (!metadata)
		return reason_set(reason, -ENOMEM, "out of memory");
	metadata->arena.limit = JFR_MAX_METADATA;
	jfr_scan_long(scan); /* time */
	jfr_scan_long(scan); /* duration */
	metadata->id = jfr_scan_long(scan);

	int error = jfr_element_parse(scan, &metadata->arena, &metadata->root, reason)
			    ?: build_classes(metadata, reason);

	if (error == -ENOMEM)
		reason_format(reason, "the metadata does not fit in memory, whose limit is %zu MiB",
			      JFR_MAX_METADATA / MIB);
	if (!error)
		*ret = take_ptr(metadata);
	return error;
}
