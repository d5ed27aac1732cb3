/* The mounts of one type of file system, from a mountinfo file. */
#pragma once

#include "util/array.h"
#include "util/buffer.h"

struct mount_entry {
	const char *root;  /* the file system's directory that appears... */
	const char *point; /* ...here */
	char *options;	   /* the file system's own, still escaped */
};

struct mounts {
	struct mount_entry *items;
	size_t count, capacity;
	struct buffer text;
};

int mounts_read(int directory_fd, const char *mountinfo, const char *type, struct mounts *mounts);
void mounts_deinit(struct mounts *mounts);
/* In place: mountinfo writes spaces, commas and the like as \040. */
char *mounts_unescape(char *field);
