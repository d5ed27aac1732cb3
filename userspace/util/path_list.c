#include "util/path_list.h"

#include "util/cleanup.h"
#include "util/text.h"

bool path_list_has(const struct path_list *list, const char *path)
{
	return array_find(known, list, text_equals(*known, path));
}

int path_list_add(struct path_list *list, const char *path)
{
	if (path_list_has(list, path))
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
