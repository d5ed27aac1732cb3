#include "event/copy.h"

#include "event/value.h"
#include "util/cleanup.h"
#include "util/text.h"

static int copy_string(struct arena *arena, bool is_safe, struct jvmsnoop_value *value)
{
	if (!is_safe || text_is_plain(value->string, value->size)) {
		value->string = arena_copy(arena, value->string, value->size);
		return value->string ? 0 : -ENOMEM;
	}

	_cleanup_(buffer_deinit) struct buffer escaped = {0};

	text_append_escaped(&escaped, value->string, value->size);
	value->string = escaped.data;
	value->size = escaped.size;
	return escaped.failed ? -ENOMEM : copy_string(arena, false, value);
}

/* The fields of a struct, or with a `step` of 0 the items of an array, which all have one field. */
static int copy_values(const struct jvmsnoop_field *field, int step, uint32_t count,
		       const struct jvmsnoop_value *values, struct arena *arena, bool is_safe,
		       struct jvmsnoop_value *ret)
{
	int error = ret ? 0 : -ENOMEM;

	for (uint32_t i = 0; !error && i < count; i++, field += step) {
		ret[i] = values[i];
		if (values[i].kind == JVMSNOOP_STRING) {
			error = copy_string(arena, is_safe, &ret[i]);
		} else if (values[i].kind == JVMSNOOP_STRUCT || values[i].kind == JVMSNOOP_ARRAY) {
			bool is_struct = values[i].kind == JVMSNOOP_STRUCT;
			uint32_t size = is_struct ? field->type->field_count : values[i].size;
			struct jvmsnoop_value *items = arena_alloc(arena, size * sizeof(*items));

			ret[i].items = items;
			error = copy_values(is_struct ? field->type->fields : field, is_struct,
					    size, values[i].items, arena, is_safe, items);
		} else if (is_safe && field->kind == JVMSNOOP_BOOLEAN) {
			/* JFR has no unset boolean, and every output must say the same. */
			ret[i] = value_boolean(value_is_true(values[i]));
		}
	}
	return error;
}

int event_copy(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values,
	       struct arena *arena, struct jvmsnoop_value *ret)
{
	return copy_values(type->fields, 1, type->field_count, values, arena, false, ret);
}

int event_copy_safe(const struct jvmsnoop_type *type, const struct jvmsnoop_value *values,
		    struct arena *arena, struct jvmsnoop_value *ret)
{
	return copy_values(type->fields, 1, type->field_count, values, arena, true, ret);
}
