/*
 * Reads a descriptor from front to back, and takes off a gzip, LZ4 or zip wrapper, which it knows
 * by its magic. A zip archive has a member per file; anything else is one member.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/cleanup.h"
#include "util/log.h"

struct jfr_stream;

/* Borrows the descriptor. */
int jfr_stream_new(int fd, struct jfr_stream **ret, struct reason *reason);
void jfr_stream_free(struct jfr_stream *stream);
DEFINE_CLEANUP(struct jfr_stream *, jfr_stream_free)
bool jfr_stream_is_wrapped(const struct jfr_stream *stream);

/* Moves to the first member, or the next. Returns 1, 0 after the last, or -errno. */
int jfr_stream_next_member(struct jfr_stream *stream, struct reason *reason);
/* NULL unless the stream is an archive. */
const char *jfr_stream_member_name(const struct jfr_stream *stream);
/*
 * Returns the bytes read: fewer than `size` only at the member's end, or before a fault. Each call
 * after that returns 0, or the fault's -errno.
 */
ssize_t jfr_stream_read(struct jfr_stream *stream, void *bytes, size_t size, struct reason *reason);
