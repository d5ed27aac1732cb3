/* A repository's directory: its format, its lock and its list. docs/collector.md has the layout. */
#pragma once

#include "store/chunk_ref.h"

#define REPOSITORY_DEFAULT_PATH "/var/lib/jvmsnoop"
#define REPOSITORY_FORMAT 1

struct repository;

/* Embed it. It is called on whichever thread finished the chunk, or renewed the repository. */
struct repository_observer {
	void (*finished)(struct repository_observer *observer, const struct chunk_ref *ref);
	void (*renewed)(struct repository_observer *observer, const struct repository *repository);
};

struct repository {
	const char *path; /* borrowed */
	int fd;
	int lock_fd;			      /* -1 unless it was opened to write */
	struct repository_observer *observer; /* or NULL */
	bool is_quiet;			      /* why it cannot be renewed has been logged */
};

#define REPOSITORY_NONE ((struct repository){.fd = -1, .lock_fd = -1})

/* Both log their errors, and leave a directory that they refuse untouched. */
int repository_open_to_read(const char *path, struct repository *ret);
/* Creates it if need be, makes it private, and locks it. */
int repository_open_to_write(const char *path, struct repository *ret);
void repository_deinit(struct repository *repository);

/* For its writer: whether the directory, the format file and the lock are still in their places. */
bool repository_is_intact(const struct repository *repository);
/* Makes anew those that are not. Of several failures in a row, it logs the first. */
int repository_renew(struct repository *repository);

/* Appends every chunk, unsorted. Files of other names are none of ours. */
int repository_list(const struct repository *repository, struct chunk_list *list);
bool repository_is_locked(const struct repository *repository);

/* The heartbeat says until when the growing chunks are complete. UNKNOWN if there is none. */
int64_t repository_read_heartbeat(const struct repository *repository);
int repository_write_heartbeat(const struct repository *repository, int64_t time_ns);
