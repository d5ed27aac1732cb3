#include "memory/count/files.h"

#include <fcntl.h>
#include <malloc.h>
#include <utlist.h>

#include "binary/debug_file.h"

/* Of files that no JVM uses. Those with sites are held open, and keep their file system busy. */
#define IDLE_LIMIT 256
#define IDLE_OPEN_LIMIT 32

static int plan_libjvm(struct planned_file *file, const struct jvm_access *jvm)
{
	_cleanup_(libjvm_freep) struct libjvm *libjvm = NULL;
	_cleanup_close_ int root_fd = openat(jvm->process->dir_fd, "root", O_PATH | O_CLOEXEC);
	int error = libjvm_open(file->fd, &file->problem, &libjvm);

	if (error)
		return error;
	debug_file_adopt(libjvm->elf, jvm->libjvm_path, root_fd);
	file->nmt = malloc(sizeof(*file->nmt));
	if (!file->nmt || nmt_layout_init(file->nmt, libjvm->elf) != 0) {
		free(take_ptr(file->nmt));
		return reason_set(&file->problem, -ENOENT, "the names of its tags were not found");
	}
	error = malloc_sites_add_hotspot(&file->sites, libjvm, &file->problem);
	if (error)
		return error;
	file->sites.missed += malloc_sites_add_named_api(&file->sites, libjvm->elf) != 0;
	return !file->sites.count
		       ? 0
		       : elf_file_address_of(libjvm->elf, file->sites.items[0].file_offset,
					     &file->first_site_address);
}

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
	free(file->nmt);
	free(file);
}

/* The time of the last change tells a copied-up file from the lower one, whose number it keeps. */
static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

struct planned_file *planned_files_get(struct planned_files *files, int fd, enum file_use use,
				       const struct jvm_access *jvm)
{
	struct planned_file *file;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return NULL;
	DL_FOREACH(files->all, file) {
		if (file->use == use && is_same(&file->status, &status)) {
			file->users++;
			return file;
		}
	}
	file = malloc(sizeof(*file));
	if (!file)
		return NULL;
	*file = (struct planned_file){status, use, fcntl(fd, F_DUPFD_CLOEXEC, 0),
				      .sites = {.is_live = files->mode == MALLOC_LIVE,
						.wants_few = files->mode == MALLOC_GOVERNED},
				      .users = 1};
	DL_APPEND(files->all, file);
	if ((use == USE_AS_LIBJVM ? plan_libjvm(file, jvm) : plan_library(file)) != 0)
		array_deinit(&file->sites);
	else
		file->problem.text[0] = '\0';
	if (!file->sites.count)
		closep(&file->fd);
	/* Its symbols took megabytes. */
	if (use == USE_AS_LIBJVM)
		malloc_trim(0);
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
