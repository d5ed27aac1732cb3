#include "jfr/read/element.h"

#include <sys/param.h>

#include "jfr/read/limits.h"
#include "util/cleanup.h"
#include "util/text.h"

struct parser {
	struct jfr_scan *scan;
	struct arena *arena;
	const char **strings;
	uint32_t string_count;
};

static const char *escaped(struct arena *arena, struct jvmsnoop_value text)
{
	_cleanup_(buffer_deinit) struct buffer buffer = {0};

	if (text.kind == JVMSNOOP_UNSET)
		return "";
	if (text.size <= JFR_MAX_METADATA_STRING && text_is_plain(text.string, text.size))
		return text.string;
	text_append_escaped(&buffer, text.string, MIN(text.size, JFR_MAX_METADATA_STRING));
	if (text.size > JFR_MAX_METADATA_STRING)
		buffer_append_string(&buffer, TEXT_CUT_MARK);
	return buffer.failed ? NULL : arena_copy(arena, buffer.data, buffer.size);
}

static int parse_strings(struct parser *parser)
{
	parser->string_count = jfr_scan_count(parser->scan);
	parser->strings = arena_calloc(parser->arena, parser->string_count, sizeof(char *));
	if (!parser->strings)
		return -ENOMEM;
	for (uint32_t i = 0; i < parser->string_count; i++) {
		struct jvmsnoop_value text;
		int error = jfr_scan_string(parser->scan, jfr_scan_byte(parser->scan),
					    parser->arena, &text);

		if (error)
			return error;
		parser->strings[i] = escaped(parser->arena, text);
		if (!parser->strings[i])
			return -ENOMEM;
	}
	return 0;
}

static const char *parse_reference(struct parser *parser)
{
	uint32_t index = jfr_scan_integer(parser->scan, 4);

	if (index < parser->string_count)
		return parser->strings[index];
	parser->scan->cursor.failed = true;
	return "";
}

static int parse_element(struct parser *parser, int depth, struct jfr_element *element)
{
	if (depth > JFR_MAX_METADATA_NESTING)
		return -ELOOP;
	element->name = parse_reference(parser);
	element->attribute_count = jfr_scan_count(parser->scan);
	element->attributes =
		arena_alloc(parser->arena, element->attribute_count * sizeof(*element->attributes));
	if (!element->attributes)
		return -ENOMEM;
	for (uint32_t i = 0; i < element->attribute_count; i++) {
		element->attributes[i].key = parse_reference(parser);
		element->attributes[i].value = parse_reference(parser);
	}
	element->child_count = jfr_scan_count(parser->scan);
	element->children = arena_alloc(parser->arena, element->child_count * sizeof(*element));
	if (!element->children)
		return -ENOMEM;
	for (uint32_t i = 0; i < element->child_count; i++) {
		int error = parse_element(parser, depth + 1, &element->children[i]);

		if (error)
			return error;
	}
	return parser->scan->cursor.failed ? -EBADMSG : 0;
}

int jfr_element_parse(struct jfr_scan *scan, struct arena *arena, struct jfr_element *ret,
		      struct reason *reason)
{
	struct parser parser = {.scan = scan, .arena = arena};
	int error = parse_strings(&parser) ?: parse_element(&parser, 1, ret);

	if (error == -ELOOP)
		reason_format(reason, "the metadata nests deeper than the limit of %d",
			      JFR_MAX_METADATA_NESTING);
	else if (error == -EBADMSG)
		reason_format(reason, "the metadata is malformed, %zu bytes into it",
			      scan->cursor.offset);
	return error;
}

const char *jfr_element_attribute(const struct jfr_element *element, const char *key)
{
	for (uint32_t i = 0; i < element->attribute_count; i++)
		if (strcmp(element->attributes[i].key, key) == 0)
			return element->attributes[i].value;
	return NULL;
}

const struct jfr_element *jfr_element_child(const struct jfr_element *parent, const char *name,
					    const struct jfr_element *previous)
{
	for (uint32_t i = previous ? previous - parent->children + 1 : 0; i < parent->child_count;
	     i++)
		if (strcmp(parent->children[i].name, name) == 0)
			return &parent->children[i];
	return NULL;
}
