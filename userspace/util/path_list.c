#include "util/path_list.h"

#include "util/cleanup.h"
#include "util/text.h"

int path_list_add(struct path_list *list, const char *path)
{
	array_for_each(known, list)
		if (text_equals(*known, path))
			return 0;

	_cleanup_free_ char *copy = strdup(path);

	if (!copy || array_push(list, copy))
		return -ENOMEM;
	take_ptr(copy);
	return 0;
}

void path_list_deinit(struct path_list *list)
{
	array_for_each(path, list)
		free(*path);
	array_deinit(list);
}
