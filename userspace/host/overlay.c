#include "host/overlay.h"

#include <limits.h>

#include "host/mounts.h"
#include "util/cleanup.h"
#include "util/text.h"

#define TRY_LIMIT 4096

struct search {
	const char *path;
	struct path_list *found;
	int tries;
};

/* Where the overlay is mounted depends on who asks, so every tail of the path is tried. */
static int search_layer(struct search *search, const char *layer, const char *root)
{
	int error = 0;

	for (const char *tail = search->path; !error && tail && search->tries++ < TRY_LIMIT;
	     tail = strchr(tail + 1, '/')) {
		char path[PATH_MAX];

		if (snprintf(path, sizeof(path), "%s%s%s", layer, root, tail) < PATH_MAX &&
		    access(path, F_OK) == 0)
			error = path_list_add(search->found, path);
	}
	return error;
}

static int search_mount(struct search *search, struct mount_entry *mount)
{
	int error = 0;

	for (char *option; !error && (option = strsep(&mount->options, ","));) {
		char *layers = (char *)(text_after(option, "lowerdir=")
						?: text_after(option, "lowerdir+="));

		for (char *layer; !error && (layer = strsep(&layers, ":"));)
			if (*layer == '/')
				error = search_layer(search, mounts_unescape(layer), mount->root);
	}
	return error;
}

int overlay_lower_paths(const struct process *process, const struct mapping *mapping,
			struct path_list *list)
{
	_cleanup_(mounts_deinit) struct mounts mounts = {0};
	struct search search = {mapping->path, list};
	int error = mounts_read(process->dir_fd, "mountinfo", "overlay", &mounts);

	array_for_each(mount, &mounts)
		error = error ?: search_mount(&search, mount);
	return error;
}
