#include "jfr/read/class.h"

#include <stdlib.h>

#include "util/text.h"

bool jfr_parse_class_id(const char *text, uint64_t *ret)
{
	char *end;

	if (!text || !*text)
		return false;
	*ret = strtoull(text, &end, 10);
	return !*end;
}

struct jfr_class *jfr_metadata_class(const struct jfr_metadata *metadata, uint64_t id)
{
	for (uint32_t low = 0, high = metadata->class_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (metadata->classes[middle].id == id)
			return &metadata->classes[middle];
		if (metadata->classes[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

struct jfr_class *jfr_metadata_class_of(const struct jfr_metadata *metadata,
					const struct jfr_element *element)
{
	uint64_t id;

	return jfr_parse_class_id(jfr_element_attribute(element, "class"), &id)
		       ? jfr_metadata_class(metadata, id)
		       : NULL;
}

const struct jfr_class *jfr_metadata_find(const struct jfr_metadata *metadata, const char *name)
{
	for (uint32_t i = 0; i < metadata->class_count; i++)
		if (text_equals(metadata->classes[i].name, name))
			return &metadata->classes[i];
	return NULL;
}
