#include "hotspot/catalogue.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "hotspot/finder.h"

struct file_identity {
	uint64_t device, inode, size, changed_s, changed_ns, code_offset;
};

struct root_identity {
	uint64_t device, inode;
};

struct cached_libjvm {
	struct ps_libjvm libjvm;
	struct file_identity file; /* zeroed, it matches no file */
	/* Set if a debug file was used: one container's must not speak for the JVMs of another. */
	struct root_identity root;
};

static struct file_identity identify_file(const struct process *process,
					  const struct mapping *mapping)
{
	_cleanup_close_ int fd = mapping_open(process, mapping);
	struct statfs filesystem;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || fstatfs(fd, &filesystem) < 0)
		return (struct file_identity){0};
	/* Each container's overlay shows the one file of an image under a device of its own. */
	return (struct file_identity){
		filesystem.f_type == OVERLAYFS_SUPER_MAGIC ? 0 : status.st_dev,
		status.st_ino,
		status.st_size,
		status.st_ctim.tv_sec,
		status.st_ctim.tv_nsec,
		mapping->offset,
	};
}

static struct root_identity identify_root(const struct process *process)
{
	struct stat status;

	if (fstatat(process->dir_fd, "root", &status, 0) < 0)
		return (struct root_identity){UINT64_MAX, process->pid};
	return (struct root_identity){status.st_dev, status.st_ino};
}

static bool serves(const struct cached_libjvm *cached, const struct file_identity *file,
		   const struct process *process)
{
	if (!file->inode || memcmp(&cached->file, file, sizeof(*file)) != 0)
		return false;
	if (!cached->root.inode)
		return true;

	struct root_identity root = identify_root(process);

	return root.device == cached->root.device && root.inode == cached->root.inode;
}

static int parse(const struct process *process, const struct mapping *mapping,
		 struct cached_libjvm *cached)
{
	_cleanup_(libjvm_freep) struct libjvm *libjvm = NULL;
	struct ps_libjvm *result = &cached->libjvm;
	uint64_t load_bias;
	int error = finder_open(process, mapping, &result->reason, &libjvm);

	if (error)
		return error;
	if (finder_load_bias(libjvm, mapping, &load_bias) != 0)
		return reason_set(&result->reason, -ENOEXEC, "it is not mapped as its headers say");
	if (inspection_plan_new(libjvm, &result->plan) != 0)
		return reason_set(&result->reason, -ENOMEM, "out of memory");
	result->facts = libjvm->facts;
	result->code_address = mapping->start - load_bias;
	if (elf_file_has_symbols(libjvm->elf) &&
	    elf_file_section(libjvm->elf, ".symtab", &(struct elf_section){0}) != 0)
		cached->root = identify_root(process);
	return 0;
}

const struct ps_libjvm *ps_libjvms_get(struct ps_libjvms *libjvms, const struct process *process,
				       const struct mapping *mapping)
{
	struct file_identity file = identify_file(process, mapping);

	array_for_each(cached, libjvms)
		if (serves(cached, &file, process))
			return &cached->libjvm;

	struct cached_libjvm *cached = array_append(libjvms);

	if (!cached)
		return NULL;
	cached->libjvm.error = parse(process, mapping, cached);
	/* Any other failure is this process's, and not the file's. */
	if (!cached->libjvm.error || cached->libjvm.error == -ENOEXEC)
		cached->file = file;
	return &cached->libjvm;
}

void ps_libjvms_deinit(struct ps_libjvms *libjvms)
{
	array_for_each(cached, libjvms)
		inspection_plan_free(cached->libjvm.plan);
	array_deinit(libjvms);
}
