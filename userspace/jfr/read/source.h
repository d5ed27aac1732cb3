/* Cuts one recording into its chunks. */
#pragma once

#include "jfr/read/chunk.h"
#include "jfr/read/stream.h"

/* Set either `stream`, or else `fd`, `offset` and `end` for a regular file without a wrapper. */
struct jfr_source {
	struct jfr_stream *stream;
	int fd;
	uint64_t offset, end;
	uint64_t chunk_count;
	bool ended;
};

/*
 * Puts the next chunk in `chunk`, which is zeroed or holds an earlier one. Returns 1, 0 at the end,
 * or -errno: -EMEDIUMTYPE if the input is no recording at all. No chunk follows an error, for
 * the magic is no safe place to start again: checkpoints hold copies of the header.
 */
int jfr_source_next(struct jfr_source *source, struct jfr_chunk *chunk, struct reason *reason);
