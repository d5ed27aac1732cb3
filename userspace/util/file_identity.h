/* The key of a cache of what was read from files: one file, with the contents that it has now. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

/* The time of the last change tells a copied-up file from the lower one, whose number it keeps. */
struct file_identity {
	uint64_t device, inode, size, changed_s, changed_ns;
};

/* Zeroed if `fd` cannot be looked at. */
static inline struct file_identity file_identity_of(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return (struct file_identity){0};
	return (struct file_identity){status.st_dev, status.st_ino, status.st_size,
				      status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

/* A zeroed identity equals none. */
static inline bool file_identity_equals(const struct file_identity *a,
					const struct file_identity *b)
{
	return a->inode && memcmp(a, b, sizeof(*a)) == 0;
}
