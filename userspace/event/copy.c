#include "event/copy.h"

#include "event/value.h"
#include "util/cleanup.h"
#include "util/text.h"

static int copy_string(struct arena *arena, struct jvmsnoop_value *value)
{
	_cleanup_(buffer_deinit) struct buffer escaped = {0};

	if (!text_is_plain(value->string, value->size)) {
		text_append_escaped(&escaped, value->string, value->size);
		value->string = escaped.data;
		value->size = escaped.size;
	}
	value->string = escaped.failed ? NULL : arena_copy(arena, value->string, value->size);
	return value->string ? 0 : -ENOMEM;
}

/* Points the value at copies of what it points to. */
static int copy_value(const struct jvmsnoop_field *field, struct arena *arena,
		      struct jvmsnoop_value *value)
{
	if (value->kind == JVMSNOOP_STRING)
		return copy_string(arena, value);
	if (value->kind != JVMSNOOP_STRUCT && value->kind != JVMSNOOP_ARRAY) {
		/* JFR has no unset boolean, and every output must say the same. */
		if (field->kind == JVMSNOOP_BOOLEAN)
			*value = value_boolean(value_is_true(*value));
		return 0;
	}

	const struct jvmsnoop_value *source = value->items;
	uint32_t count = value->kind == JVMSNOOP_ARRAY ? value->size : field->type->field_count;
	struct jvmsnoop_value *items = arena_calloc(arena, count, sizeof(*items));
	int error = items ? 0 : -ENOMEM;

	value->items = items;
	if (value->kind == JVMSNOOP_STRUCT)
		return error ?: event_copy(field->type, source, arena, items);
	for (uint32_t i = 0; !error && i < count; i++) {
		items[i] = source[i];
		error = copy_value(field, arena, &items[i]);
	}
	return error;
}

int event_copy(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values,
	       struct arena *arena, struct jvmsnoop_value *ret)
{
	int error = 0;

	for (uint32_t i = 0; !error && i < type->field_count; i++) {
		ret[i] = values[i];
		error = copy_value(&type->fields[i], arena, &ret[i]);
	}
	return error;
}
