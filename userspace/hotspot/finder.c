#include "hotspot/finder.h"

#include "util/hash.h"

#define OTHERS_LIMIT 4096
/* A process can map any number of large files; no real one has this many that are new to us. */
#define OPENS_PER_PROCESS 64

/* Inode numbers are reused, so the path and the size of the code are part of the key. */
struct other_file {
	uint64_t device, inode, size, path_hash;
};

void finder_deinit(struct finder *finder)
{
	array_deinit(&finder->others);
}

static bool is_hotspot(struct finder *finder, const struct process *process,
		       const struct mapping *mapping, int *opens)
{
	const struct other_file file = {
		mapping->device, mapping->inode, mapping->end - mapping->start,
		hash_bytes(HASH_SEED, mapping->path, strlen(mapping->path))};

	array_for_each(known, &finder->others)
		if (memcmp(known, &file, sizeof(file)) == 0)
			return false;
	if (++*opens > OPENS_PER_PROCESS)
		return false;

	_cleanup_close_ int fd = mapping_open(process, mapping);

	if (fd < 0)
		return false;
	if (libjvm_is_hotspot(fd))
		return true;
	if (finder->others.count == OTHERS_LIMIT)
		finder->others.count = 0;
	/* Without memory, it is only opened again. */
	(void)array_push(&finder->others, file);
	return false;
}

static bool has_much_code(const struct mapping *mapping)
{
	return mapping->executable && libjvm_is_large_enough(mapping->end - mapping->start);
}

const struct mapping *finder_find(struct finder *finder, const struct process *process,
				  const struct maps *maps)
{
	const struct mapping *named = NULL;
	int opens = 0;

	array_for_each(mapping, maps) {
		if (!mapping->executable || !libjvm_is_named(mapping->path))
			continue;
		if (!named || mapping->end - mapping->start > named->end - named->start)
			named = mapping;
	}
	/* A small libjvm.so may be a shim that has loaded the real one under another name. */
	if (named && has_much_code(named))
		return named;
	array_for_each(mapping, maps)
		if (has_much_code(mapping) && is_hotspot(finder, process, mapping, &opens))
			return mapping;
	return named;
}

int finder_log_not_found(pid_t pid, int error)
{
	if (error == -ESRCH)
		return log_error(error, "there is no process %d; 'jvmsnoop ps' lists the JVMs",
				 pid);
	if (error)
		return log_error(error, "cannot look at process %d: %s%s", pid, strerror(-error),
				 geteuid() ? "; run as root" : "");
	return log_error(-ENOEXEC,
			 "process %d is not a JVM: it maps no libjvm; 'jvmsnoop ps' lists the JVMs",
			 pid);
}

int finder_open(const struct process *process, const struct mapping *mapping, struct reason *reason)
{
	int fd = mapping_open(process, mapping);

	if (fd == -ESTALE || (fd == -ENOENT && mapping->deleted))
		return reason_set(reason, fd,
				  "it was deleted or replaced, and only root can open it now");
	return fd < 0 ? reason_set(reason, fd, "it cannot be opened: %s", strerror(-fd)) : fd;
}
