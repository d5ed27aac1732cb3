/*
 * The threads that wait for the disk, so that their owner never does. One writes, one syncs and
 * one removes old chunks, and none of them waits for another.
 */
#pragma once

#include <stdatomic.h>

#include "store/chunk_file.h"
#include "store/retention.h"
#include "util/workers.h"

struct disk {
	const struct repository *repository;
	int done_fd; /* can be read when the writer has become free */
	struct workers writer, syncer, sweeper;
	atomic_int unsynced_count;

	/* The owner's, unless `is_writing`. */
	atomic_bool is_writing;
	struct job write_job;
	ARRAY(struct chunk_write *) writes;
	int64_t heartbeat_ns; /* written if they all succeed, unless 0 */

	/* The owner's, unless `is_sweeping`. */
	atomic_bool is_sweeping;
	struct job sweep_job;
	struct store_limits limits;
	struct retention_result swept;
};

int disk_init(struct disk *disk, const struct repository *repository);
/* Waits for all three. */
void disk_deinit(struct disk *disk);

void disk_start_writing(struct disk *disk);
void disk_start_sweeping(struct disk *disk);
