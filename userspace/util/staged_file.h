/*
 * A file that is written without a name, and takes its place only when it is published. If we
 * die first, nothing is left and an older file is untouched. No symbolic link is written through.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/log.h"

/* Disk space kept behind the content, so that a last note fits after the disk has filled. */
#define STAGED_FILE_RESERVE 4096

struct staged_file {
	int directory_fd; /* borrowed */
	int fd;
	char *name;
	char temporary[40]; /* its name meanwhile, on a file system without O_TMPFILE */
	off_t size;	    /* what lies beyond is dropped when it is published */
	bool uses_reserve;  /* set it before the last note */
};

/*
 * Returns an O_PATH descriptor of the directory that holds `path`. A link on the way is followed
 * only if it belongs to root or to us, as anyone else could steer where root writes; or to
 * `trusted`, if that user could write `path` too.
 */
int staged_file_open_directory(const char *path, uid_t trusted, struct reason *reason);
/* Likewise of `path` itself, with no user trusted. If it is missing, it is made with mode 0700. */
int staged_file_make_directory(const char *path, struct reason *reason);

/* Whether the directory's sticky bit keeps that user from replacing the file. */
bool staged_file_is_protected(int directory_fd, const char *name, uid_t uid);

/* The mode is 0600. An `owner` of -1 leaves owner and group alone. */
int staged_file_open(int directory_fd, const char *name, uid_t owner, gid_t group,
		     struct reason *reason, struct staged_file **ret);
/* Discards a file that was not published. */
void staged_file_free(struct staged_file *file);

/* Adds all of the bytes to `size`, or none. */
int staged_file_append(struct staged_file *file, const void *bytes, size_t size);
int staged_file_overwrite(struct staged_file *file, off_t offset, const void *bytes, size_t size);
int staged_file_publish(struct staged_file *file);
