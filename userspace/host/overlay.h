/* Finds the lower copies of a file that a process has mapped through overlayfs. */
#pragma once

#include "host/maps.h"
#include "util/path_list.h"

/*
 * Appends the paths, in our own root, at which a lower layer has a file of the mapping's name.
 * They are only candidates: the mount's owner chose the names, so check each one's inode.
 */
int overlay_lower_paths(const struct process *process, const struct mapping *mapping,
			struct path_list *list);
