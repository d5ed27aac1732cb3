#include "hotspot/release.h"

#include "util/array.h"

static const struct release releases[] = {
	{.first_major = 8, .agent = {.name = 0, .options = 8}},
	{.first_major = 21, .agent = {.name = 40, .options = 48}},
};

const struct release *release_find(int major)
{
	for (size_t i = ARRAY_SIZE(releases); i > 0; i--)
		if (major >= releases[i - 1].first_major)
			return &releases[i - 1];
	return NULL;
}
