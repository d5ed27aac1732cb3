/*
 * The metadata of the chunks that a merge adds. Readers mistrust a second type of a name: Mission
 * Control renames it, and `jfr view` takes its columns from the first. So each type that the
 * recording has is declared as the recording does, and ours refer to its primitives.
 */
#include <inttypes.h>

#include "event/merged.h"
#include "jfr/merge/private.h"
#include "jfr/write/bytes.h"
#include "jfr/write/schema.h"
#include "util/hash.h"
#include "util/table.h"
#include "util/text.h"

DEFINE_CLEANUP(struct jfr_schema *, jfr_schema_free)

static const struct detail {
	enum event_id id;
	const char *name, *label;
} details[] = {
	{EVENT_java_agent, MERGED_JAVA_AGENT, "Java Agent Detail"},
	{EVENT_native_agent, MERGED_NATIVE_AGENT, "Native Agent Detail"},
};

struct interned {
	UT_hash_handle hh;
	size_t index;
};

struct graft {
	const struct jfr_metadata *theirs;
	struct jfr_metadata *ours;
	struct interned *table;
	struct arena arena;
	struct buffer strings, tree;
};

static void graft_deinit(struct graft *graft)
{
	HASH_CLEAR(hh, graft->table);
	jfr_metadata_free(graft->ours);
	arena_deinit(&graft->arena);
	buffer_deinit(&graft->strings);
	buffer_deinit(&graft->tree);
}

static void put_text(struct graft *graft, const char *text)
{
	size_t size = strlen(text);
	struct interned *known;

	HASH_FIND(hh, graft->table, text, size, known);
	if (!known) {
		const char *copy = arena_copy(&graft->arena, text, size);

		known = copy ? arena_calloc(&graft->arena, 1, sizeof(*known)) : NULL;
		if (known) {
			known->index = HASH_COUNT(graft->table);
			HASH_ADD_KEYPTR(hh, graft->table, copy, size, known);
		}
		graft->tree.failed |= !known || !table_added(known);
		jfr_put_string(&graft->strings, text, size);
	}
	jfr_put_varint(&graft->tree, known ? known->index : 0);
}

/* All of an element but its children. */
static void put_start(struct graft *graft, const struct jfr_element *element, bool is_ours,
		      size_t child_count)
{
	const struct jfr_class *used = is_ours ? jfr_metadata_class_of(graft->ours, element) : NULL;
	const struct jfr_class *theirs = used ? jfr_metadata_find(graft->theirs, used->name) : NULL;
	char id[24];

	snprintf(id, sizeof(id), "%" PRIu64, theirs ? theirs->id : 0);
	put_text(graft, element->name);
	jfr_put_varint(&graft->tree, element->attribute_count);
	for (uint32_t i = 0; i < element->attribute_count; i++) {
		const struct jfr_attribute *attribute = &element->attributes[i];

		put_text(graft, attribute->key);
		put_text(graft,
			 theirs && text_equals(attribute->key, "class") ? id : attribute->value);
	}
	jfr_put_varint(&graft->tree, child_count);
}

static void put_element(struct graft *graft, const struct jfr_element *element, bool is_ours)
{
	put_start(graft, element, is_ours, element->child_count);
	for (uint32_t i = 0; i < element->child_count; i++)
		put_element(graft, &element->children[i], is_ours);
}

static void put_classes(struct graft *graft, const struct jfr_element *list)
{
	const struct jfr_metadata *ours = graft->ours;
	size_t count = list->child_count;

	for (uint32_t i = 0; i < ours->class_count; i++)
		count += !jfr_metadata_find(graft->theirs, ours->classes[i].name);
	put_start(graft, list, false, count);
	for (uint32_t i = 0; i < list->child_count; i++)
		put_element(graft, &list->children[i], false);
	for (uint32_t i = 0; i < ours->class_count; i++)
		if (!jfr_metadata_find(graft->theirs, ours->classes[i].name))
			put_element(graft, ours->classes[i].element, true);
}

static int parse_event(const struct buffer *event, struct jfr_metadata **ret, struct reason *reason)
{
	struct jfr_scan scan = {cursor_over(event->data, event->size)};

	if (event->failed)
		return -ENOMEM;
	jfr_scan_long(&scan); /* size */
	jfr_scan_long(&scan); /* type */
	return jfr_metadata_parse(&scan, ret, reason);
}

static int describe_ours(const struct jfr_metadata *theirs, struct jfr_metadata **ret,
			 struct reason *reason)
{
	_cleanup_(jfr_schema_freep) struct jfr_schema *schema = NULL;
	_cleanup_(buffer_deinit) struct buffer event = {0};

	if (jfr_schema_new(&schema))
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		struct jvmsnoop_type type = event_types[details[i].id];
		const struct jfr_schema_class *class;

		if (!jfr_metadata_find(theirs, type.name))
			continue;
		type.name = details[i].name;
		type.label = details[i].label;
		type.category = CATEGORY_AGENTS;
		if (jfr_schema_declare(schema, &type, &class))
			return -ENOMEM;
	}
	jfr_schema_put_metadata(schema, 0, &event);
	return parse_event(&event, ret, reason);
}

static void put_event(struct graft *graft, int64_t ticks, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {0};
	const struct jfr_element *root = &graft->theirs->root;
	const struct jfr_element *list = jfr_element_child(root, "metadata", NULL);

	put_start(graft, root, false, root->child_count);
	for (uint32_t i = 0; i < root->child_count; i++)
		if (&root->children[i] == list)
			put_classes(graft, list);
		else
			put_element(graft, &root->children[i], false);
	jfr_put_varint(&body, JFR_EVENT_METADATA);
	jfr_put_varint(&body, ticks);
	jfr_put_varint(&body, 0);
	/* JDK 17 and later read new metadata only if its id is new. */
	jfr_put_varint(&body, hash_bytes(HASH_SEED, graft->tree.data, graft->tree.size) >> 1 | 1);
	jfr_put_varint(&body, HASH_COUNT(graft->table));
	jfr_put_buffer(&body, &graft->strings);
	jfr_put_buffer(&body, &graft->tree);
	jfr_put_event(out, &body);
}

int joint_schema_init(struct joint_schema *schema, const struct recording *recording)
{
	_cleanup_(graft_deinit) struct graft graft = {recording->metadata};
	struct reason reason;
	int error = describe_ours(graft.theirs, &graft.ours, &reason);

	if (!error && graft.ours) {
		put_event(&graft, recording->clock.start_ticks, &schema->event);
		error = parse_event(&schema->event, &schema->metadata, &reason);
	}
	if (error && error != -ENOMEM)
		log_message("%s: its types cannot be joined with ours: %s",
			    recording->options->name, reason.text);
	return error;
}

const struct jfr_class *joint_schema_detail(const struct joint_schema *schema, enum event_id id)
{
	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		if (details[i].id == id)
			return jfr_metadata_find(schema->metadata, details[i].name);
	return NULL;
}

void joint_schema_deinit(struct joint_schema *schema)
{
	buffer_deinit(&schema->event);
	jfr_metadata_free(schema->metadata);
}
