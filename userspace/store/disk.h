/*
 * The threads that wait for the disk, so that their owner never does. One writes, one syncs and
 * one removes old chunks, and none of them waits for another.
 */
#pragma once

#include <stdatomic.h>

#include "store/chunk_file.h"
#include "store/retention.h"
#include "util/workers.h"

struct chunk_check {
	struct chunk_ref ref;
	bool is_gone;
};

struct disk {
	struct repository *repository;
	int done_fd; /* can be read when the writer has become free */
	struct workers writer, syncer, sweeper;
	atomic_int unsynced_count;
	/* Monotonic; 0 while that thread does not wait for the disk. */
	_Atomic int64_t write_start_ns, sync_start_ns;

	/* The owner's, unless `is_writing`. */
	atomic_bool is_writing;
	struct job write_job;
	ARRAY(struct chunk_write *) writes;
	int64_t heartbeat_ns;		  /* written if they all succeed, unless 0 */
	ARRAY(struct chunk_check) checks; /* of growing chunks that are not written to */
	bool was_renewed;
	int error; /* of the repository's own files */

	/* The owner's, unless `is_sweeping`. */
	atomic_bool is_sweeping;
	struct job sweep_job;
	struct store_limits limits;
	struct retention_result swept;
};

int disk_init(struct disk *disk, struct repository *repository);
/* Waits for all three. */
void disk_deinit(struct disk *disk);

/* For how long the present write or sync has waited. */
int64_t disk_waited_ns(const struct disk *disk);

void disk_start_writing(struct disk *disk);
void disk_start_sweeping(struct disk *disk);
