#include "memory/count/files.h"

#include <fcntl.h>
#include <utlist.h>

/* Of files that no JVM uses. Those with sites are held open, and keep their file system busy. */
#define IDLE_LIMIT 256
#define IDLE_OPEN_LIMIT 32

static int plan_library(struct planned_file *file)
{
	_cleanup_(elf_file_freep) struct elf_file *elf = NULL;
	struct reason reason;
	int error = elf_file_open(file->fd, &reason, &elf);

	if (error)
		return file->use == USE_FOR_API
			       ? error
			       : reason_set(&file->problem, error, "%s", reason.text);
	error = file->use == USE_FOR_API ? malloc_sites_add_named_api(&file->sites, elf)
					 : malloc_sites_add_library(&file->sites, elf);
	if (error == -EPERM)
		return reason_set(&file->problem, error,
				  "it defines malloc, and an allocator itself is never probed");
	return error ? reason_set(&file->problem, error, "its code cannot be searched: %s",
				  strerror(-error))
		     : 0;
}

static void destroy(struct planned_files *files, struct planned_file *file)
{
	DL_DELETE(files->all, file);
	closep(&file->fd);
	array_deinit(&file->sites);
	free(file);
}

struct planned_file *planned_files_get(struct planned_files *files, int fd, enum file_use use)
{
	struct file_identity identity = file_identity_of(fd);
	struct planned_file *file;

	DL_FOREACH(files->all, file) {
		if (file->use == use && file_identity_equals(&file->identity, &identity)) {
			file->users++;
			return file;
		}
	}
	file = malloc(sizeof(*file));
	if (!file)
		return NULL;
	*file = (struct planned_file){identity, use, fcntl(fd, F_DUPFD_CLOEXEC, 0),
				      .sites = {.is_live = files->mode == MALLOC_LIVE,
						.wants_few = files->mode == MALLOC_GOVERNED},
				      .users = 1};
	DL_APPEND(files->all, file);
	if (plan_library(file) != 0)
		array_deinit(&file->sites);
	if (!file->sites.count)
		closep(&file->fd);
	return file;
}

void planned_file_release(struct planned_files *files, struct planned_file *file)
{
	struct planned_file *other, *next;
	int idle = 0, idle_open = 0;

	if (!file || --file->users > 0)
		return;
	DL_DELETE(files->all, file);
	DL_APPEND(files->all, file);
	DL_FOREACH(files->all, other) {
		idle += !other->users;
		idle_open += !other->users && other->fd >= 0;
	}
	DL_FOREACH_SAFE(files->all, other, next) {
		if (other->users ||
		    (idle <= IDLE_LIMIT && (idle_open <= IDLE_OPEN_LIMIT || other->fd < 0)))
			continue;
		idle--;
		idle_open -= other->fd >= 0;
		destroy(files, other);
	}
}

void planned_files_deinit(struct planned_files *files)
{
	while (files->all)
		destroy(files, files->all);
}
