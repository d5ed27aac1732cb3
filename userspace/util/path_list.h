/* A list that owns its paths. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>

#include "util/array.h"

DEFINE_ARRAY(path_list, char *);

bool path_list_has(const struct path_list *list, const char *path);
/* Appends a copy, unless the path is there already. */
int path_list_add(struct path_list *list, const char *path);
void path_list_deinit(struct path_list *list);
