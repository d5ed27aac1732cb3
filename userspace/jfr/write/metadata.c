#include "jfr/write/metadata.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "jfr/write/bytes.h"
#include "jfr/write/types.h"
#include "util/hash.h"
#include "util/table.h"

/* Far above any JVM's ids: where they overlap, JDK 17 and later misread concatenated files. */
#define FIRST_CLASS_ID (1ULL << 30)

/* The classes that every schema starts with. */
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

/* The first strings of every tree, so that its top can be written without a change. */
enum {
	STRING_ROOT,
	STRING_METADATA,
};

struct interned {
	UT_hash_handle hh;
	size_t index;
};

struct jfr_tree {
	const struct jfr_metadata *recorded;
	uint64_t builtin_ids[BUILTIN_COUNT], next_id;
	struct interned *interned;
	struct arena arena;
	struct buffer strings, classes, region;
	size_t class_count;
};

/* An element of the tree, while its attributes and children are gathered. */
struct element {
	struct jfr_tree *tree;
	struct buffer attributes, children;
	uint32_t attribute_count, child_count;
};

static size_t intern(struct jfr_tree *tree, const char *text)
{
	size_t size = strlen(text);
	struct interned *known;

	HASH_FIND(hh, tree->interned, text, size, known);
	if (known)
		return known->index;

	const char *copy = arena_copy(&tree->arena, text, size);

	known = copy ? arena_calloc(&tree->arena, 1, sizeof(*known)) : NULL;
	if (known) {
		known->index = HASH_COUNT(tree->interned);
		HASH_ADD_KEYPTR(hh, tree->interned, copy, size, known);
	}
	tree->strings.failed |= !known || !table_added(known);
	jfr_put_string(&tree->strings, text, size);
	return known ? known->index : 0;
}

static void element_set(struct element *element, const char *key, const char *value)
{
	jfr_put_varint(&element->attributes, intern(element->tree, key));
	jfr_put_varint(&element->attributes, intern(element->tree, value));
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
	jfr_put_varint(out, intern(element->tree, name));
	jfr_put_varint(out, element->attribute_count);
	jfr_put_buffer(out, &element->attributes);
	jfr_put_varint(out, element->child_count);
	jfr_put_buffer(out, &element->children);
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
	struct element annotation = {parent->tree};

	if (builtins[class].has_value && !value)
		return;
	element_set_id(&annotation, "class", parent->tree->builtin_ids[class]);
	if (value)
		element_set(&annotation, "value", value);
	element_adopt(parent, "annotation", &annotation);
}

static void annotate_category(struct element *parent, const char *category)
{
	struct element annotation = {parent->tree};
	char levels[256], key[24], *rest = levels;

	snprintf(levels, sizeof(levels), "%s", category);
	element_set_id(&annotation, "class", parent->tree->builtin_ids[CATEGORY]);
	for (int i = 0; rest; i++) {
		snprintf(key, sizeof(key), "value-%d", i);
		element_set(&annotation, key, strsep(&rest, "/"));
	}
	element_adopt(parent, "annotation", &annotation);
}

static void declare_builtin(struct jfr_tree *tree, enum builtin id)
{
	struct element class = {tree}, field = {tree};

	element_set(&class, "name", builtins[id].name);
	element_set_id(&class, "id", tree->builtin_ids[id]);
	if (id >= CONTENT_TYPE)
		element_set(&class, "superType", "java.lang.annotation.Annotation");
	if (builtins[id].has_value) {
		element_set(&field, "name", "value");
		element_set_id(&field, "class", tree->builtin_ids[STRING]);
		if (id == CATEGORY)
			element_set(&field, "dimension", "1");
		element_adopt(&class, "field", &field);
	}
	if (builtins[id].is_content_type)
		annotate(&class, CONTENT_TYPE, NULL);
	element_finish(&class, "class", &tree->classes);
	tree->class_count++;
}

static uint64_t stored_class_id(const struct jfr_tree *tree, const struct jfr_schema_field *field)
{
	static const enum builtin primitives[] = {
		[JFR_STORED_BOOLEAN] = BOOLEAN, [JFR_STORED_INT] = INT,
		[JFR_STORED_LONG] = LONG,	[JFR_STORED_FLOAT] = FLOAT,
		[JFR_STORED_DOUBLE] = DOUBLE,	[JFR_STORED_STRING] = STRING,
	};

	return field->class ? field->class->id : tree->builtin_ids[primitives[field->storage]];
}

static void describe_field(struct element *class, const struct jvmsnoop_field *source,
			   const struct jfr_schema_field *stored)
{
	struct element field = {class->tree};
	bool millis = stored->flags & JVMSNOOP_FIELD_MILLIS;

	element_set_name(&field, source->name);
	element_set_id(&field, "class", stored_class_id(class->tree, stored));
	if (stored->pool_id)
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

void jfr_tree_put_class(struct jfr_tree *tree, const struct jfr_schema_class *class, bool is_event,
			const struct jvmsnoop_type *type, struct buffer *out)
{
	static const struct jvmsnoop_field start_time = {"startTime", "Start Time"};
	struct element element = {tree};

	element_set_name(&element, type->name);
	element_set_id(&element, "id", class->id);
	if (is_event)
		element_set(&element, "superType", "jdk.jfr.Event");
	for (uint32_t i = 0; i < class->field_count; i++) {
		const struct jfr_schema_field *field = &class->fields[i];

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
	element_finish(&element, "class", out);
}

static void copy_element(struct jfr_tree *tree, const struct jfr_element *from, struct buffer *out)
{
	struct element copy = {tree, .child_count = from->child_count};

	for (uint32_t i = 0; i < from->attribute_count; i++)
		element_set(&copy, from->attributes[i].key, from->attributes[i].value);
	for (uint32_t i = 0; i < from->child_count; i++)
		copy_element(tree, &from->children[i], &copy.children);
	element_finish(&copy, from->name, out);
}

uint64_t jfr_tree_take_id(struct jfr_tree *tree)
{
	while (jfr_metadata_class(tree->recorded, tree->next_id))
		tree->next_id++;
	return tree->next_id++;
}

struct jfr_tree *jfr_tree_new(const struct jfr_metadata *recorded)
{
	static const struct jfr_element empty_region = {"region"};
	struct jfr_tree *tree = malloc(sizeof(*tree));

	if (!tree)
		return NULL;
	*tree = (struct jfr_tree){recorded, .next_id = FIRST_CLASS_ID};
	intern(tree, "root");
	intern(tree, "metadata");
	/* Every JDK throws without one. */
	copy_element(tree, jfr_element_child(&recorded->root, "region", NULL) ?: &empty_region,
		     &tree->region);
	for (; tree->class_count < recorded->class_count; tree->class_count++)
		copy_element(tree, recorded->classes[tree->class_count].element, &tree->classes);
	for (int i = 0; i < BUILTIN_COUNT; i++) {
		const struct jfr_class *theirs = jfr_metadata_find(recorded, builtins[i].name);

		tree->builtin_ids[i] = theirs ? theirs->id : jfr_tree_take_id(tree);
		if (!theirs)
			declare_builtin(tree, i);
	}
	return tree;
}

void jfr_tree_free(struct jfr_tree *tree)
{
	if (!tree)
		return;
	HASH_CLEAR(hh, tree->interned);
	arena_deinit(&tree->arena);
	buffer_deinit(&tree->strings);
	buffer_deinit(&tree->classes);
	buffer_deinit(&tree->region);
	free(tree);
}

uint64_t jfr_tree_hash(const struct jfr_tree *tree)
{
	return hash_bytes(hash_bytes(HASH_SEED, tree->strings.data, tree->strings.size),
			  tree->classes.data, tree->classes.size);
}

static void put_element_start(struct buffer *out, int name, size_t child_count)
{
	jfr_put_varint(out, name);
	jfr_put_varint(out, 0);
	jfr_put_varint(out, child_count);
}

void jfr_tree_put(const struct jfr_tree *tree, const struct buffer *classes, size_t count,
		  struct buffer *out)
{
	jfr_put_varint(out, HASH_COUNT(tree->interned));
	jfr_put_buffer(out, &tree->strings);
	put_element_start(out, STRING_ROOT, 2);
	put_element_start(out, STRING_METADATA, tree->class_count + count);
	jfr_put_buffer(out, &tree->classes);
	jfr_put_buffer(out, classes);
	jfr_put_buffer(out, &tree->region);
}
