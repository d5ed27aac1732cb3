/* Tells which inode is really behind a mapping or a file. Uprobes sit on that one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "record.h"

/* The BPF iterator, and the map that says what it looks for. */
struct inode_finder {
	int program_fd, wanted_fd;
};

int real_inode_at(struct inode_finder finder, pid_t pid, uint64_t address, struct real_inode *ret);
/* It asks the file's file system, so call it only in a helper. */
int real_inode_of(struct inode_finder finder, int file_fd, struct real_inode *ret);

static inline bool real_inode_equals(const struct real_inode *a, const struct real_inode *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}
