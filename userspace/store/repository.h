/* A repository's directory: its format, its lock and its list. docs/collector.md has the layout. */
#pragma once

#include "store/chunk_ref.h"

#define REPOSITORY_DEFAULT_PATH "/var/lib/jvmsnoop"
#define REPOSITORY_FORMAT 1

/* Embed it. It is called on whichever thread gave the chunk its final name. */
struct repository_observer {
	void (*finished)(struct repository_observer *observer, const struct chunk_ref *ref);
};

struct repository {
	const char *path; /* borrowed */
	int fd;
	int lock_fd;			      /* -1 unless it was opened to write */
	struct repository_observer *observer; /* or NULL */
};

#define REPOSITORY_NONE ((struct repository){.fd = -1, .lock_fd = -1})

/* Both log their errors, and leave a directory that they refuse untouched. */
int repository_open_to_read(const char *path, struct repository *ret);
/* Creates it if need be, makes it private, and locks it. */
int repository_open_to_write(const char *path, struct repository *ret);
void repository_deinit(struct repository *repository);

/* Appends every chunk, unsorted. Files of other names are none of ours. */
int repository_list(const struct repository *repository, struct chunk_list *list);
bool repository_is_locked(const struct repository *repository);

/* The heartbeat says until when the growing chunks are complete. UNKNOWN if there is none. */
int64_t repository_read_heartbeat(const struct repository *repository);
void repository_write_heartbeat(const struct repository *repository, int64_t time_ns);
