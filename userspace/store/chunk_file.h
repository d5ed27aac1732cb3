/*
 * Changes to chunk files. Events go first and the header that counts them second, so a
 * chunk is whole up to its header's size whenever its writer dies.
 */
#pragma once

#include "jfr/header.h"
#include "store/repository.h"
#include "util/buffer.h"

/* Disk space kept behind a growing chunk, for what must be said after the disk has filled. */
#define CHUNK_RESERVE (8 << 10)

DEFINE_ARRAY(offset_list, uint32_t);

/* One step of a JVM's chunks. It owns all its data, so that any thread can carry it out. */
struct chunk_write {
	struct chunk_ref ref;
	uint64_t offset; /* of `events`; a chunk is created if that is right after its header */
	struct buffer events;
	struct jfr_header_bytes header;
	bool uses_reserve;

	/* Then this chunk is finished, under this name; unless its number is 0. */
	struct chunk_ref finished;
	struct offset_list superseded; /* the type ids of the events to blank out in it */

	int error; /* if set, nothing was changed */
};

/* -ENODATA, with no reason, if nothing was ever stored in the chunk. */
int chunk_file_read_header(int fd, struct jfr_header *ret, struct reason *reason);

/* Of a growing chunk. */
bool chunk_file_is_gone(const struct repository *repository, struct chunk_ref ref);

/* Sets `error`. Returns a descriptor of what is to be synced, or a negative number. */
int chunk_write_run(struct chunk_write *write, const struct repository *repository);
void chunk_write_deinit(struct chunk_write *write);

/* Finishes the chunks that a dead collector left growing. Logs its errors. */
int repository_repair(const struct repository *repository);
