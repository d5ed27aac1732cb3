#include "output/text_names.h"

#include <inttypes.h>

#include "event/schema.h"
#include "util/array.h"
#include "util/text.h"

/* A value with the type of its struct, or of its array's structs. */
struct part {
	struct jvmsnoop_value value;
	const struct jvmsnoop_type *type;
};

void text_append_word(struct buffer *buffer, const char *text, size_t size)
{
	bool quoted = size == 0 || memchr(text, ' ', size) || memchr(text, '"', size);

	if (quoted)
		buffer_append_char(buffer, '"');
	for (const char *quote; (quote = memchr(text, '"', size)); text = quote + 1) {
		text_append_escaped(buffer, text, quote - text);
		buffer_append_string(buffer, "\\\"");
		size -= quote + 1 - text;
	}
	text_append_escaped(buffer, text, size);
	if (quoted)
		buffer_append_char(buffer, '"');
}

/* Unset if `whole` is no struct, or has no such field. */
static struct part part_of(struct part whole, const char *name)
{
	int index = whole.value.kind == JVMSNOOP_STRUCT ? event_field_index(whole.type, name) : -1;

	if (index < 0)
		return (struct part){0};
	return (struct part){whole.value.items[index], whole.type->fields[index].type};
}

static bool append_if_string(struct buffer *buffer, struct part part)
{
	if (part.value.kind != JVMSNOOP_STRING)
		return false;
	text_append_word(buffer, part.value.string, part.value.size);
	return true;
}

static bool append_named(struct buffer *buffer, struct part named)
{
	return append_if_string(buffer, part_of(named, "name"));
}

static bool append_thread(struct buffer *buffer, struct part thread)
{
	struct part java_name = part_of(thread, "javaName");
	int64_t java_id = value_as_integer(part_of(thread, "javaThreadId").value);

	if (java_name.value.size > 0)
		return append_if_string(buffer, java_name);
	/* A virtual thread seldom has a name. */
	if (java_id <= 0)
		return append_if_string(buffer, part_of(thread, "osName"));
	buffer_printf(buffer, "#%" PRId64, java_id);
	return true;
}

/* A class or a package. The JVM writes java/lang/String. */
static bool append_dotted(struct buffer *buffer, struct part named)
{
	size_t start = buffer->size;

	if (!append_named(buffer, named))
		return false;
	for (size_t at = start; at < buffer->size; at++)
		if (buffer->data[at] == '/')
			buffer->data[at] = '.';
	return true;
}

static bool append_loader(struct buffer *buffer, struct part loader)
{
	return append_named(buffer, loader) || append_dotted(buffer, part_of(loader, "type"));
}

static bool append_method(struct buffer *buffer, struct part method)
{
	if (part_of(method, "name").value.kind != JVMSNOOP_STRING)
		return false;
	if (append_dotted(buffer, part_of(method, "type")))
		buffer_append_char(buffer, '.');
	return append_named(buffer, method);
}

static bool append_stack_trace(struct buffer *buffer, struct part trace)
{
	struct part frames = part_of(trace, "frames");

	if (frames.value.kind != JVMSNOOP_ARRAY)
		return false;
	buffer_append_char(buffer, '[');
	for (uint32_t i = 0; i < frames.value.size; i++) {
		struct part frame = {frames.value.items[i], frames.type};
		int64_t line = value_as_integer(part_of(frame, "lineNumber").value);

		buffer_append_char(buffer, ' ');
		if (!append_method(buffer, part_of(frame, "method")))
			buffer_append_char(buffer, '?');
		if (line > 0)
			buffer_printf(buffer, ":%" PRId64, line);
	}
	buffer_append_string(buffer,
			     value_is_true(part_of(trace, "truncated").value) ? " ... ]" : " ]");
	return true;
}

static const struct {
	const char *type;
	bool (*append)(struct buffer *buffer, struct part part);
} forms[] = {
	{"java.lang.Thread", append_thread},	  {"jdk.types.StackTrace", append_stack_trace},
	{"java.lang.Class", append_dotted},	  {"jdk.types.Method", append_method},
	{"jdk.types.ClassLoader", append_loader}, {"jdk.types.Package", append_dotted},
	{"jdk.types.Module", append_named},	  {"jdk.types.ThreadGroup", append_named},
};

bool text_append_name(struct buffer *buffer, const struct jvmsnoop_type *type,
		      const struct jvmsnoop_value *values)
{
	struct part whole = {{.kind = JVMSNOOP_STRUCT, .items = values}, type};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strcmp(type->name, forms[i].type) == 0)
			return forms[i].append(buffer, whole);
	return false;
}
