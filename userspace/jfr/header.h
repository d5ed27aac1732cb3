/* The header of a chunk, and the clock that it defines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/log.h"

#define JFR_HEADER_SIZE 68

/* All that follows the header is events. These two types hold the types and the constant pools. */
enum {
	JFR_EVENT_METADATA = 0,
	JFR_EVENT_CHECKPOINT = 1,
};

struct jfr_header {
	uint16_t major, minor;
	uint64_t size; /* with the header */
	/* From the chunk's start, of the newest event of each kind; 0 for none. */
	uint64_t checkpoint_offset, metadata_offset;
	int64_t start_ns, duration_ns;
	int64_t start_ticks, ticks_per_second;
	bool finished;	  /* false if its writer is still at work, or was killed */
	bool fixed_width; /* integers are big-endian instead of varints */
};

struct jfr_header_bytes {
	uint8_t bytes[JFR_HEADER_SIZE];
};

/* Whether the bytes start as a chunk does, as far as they go. */
bool jfr_header_has_magic(const void *bytes, size_t size);
/* Fails with -EBADMSG or, for a format that we cannot read, -ENOTSUP. */
int jfr_header_parse(const void *bytes, size_t size, struct jfr_header *ret, struct reason *reason);
/* Always that of a finished chunk with varints. */
struct jfr_header_bytes jfr_header_encode(const struct jfr_header *header);

/* Stops at the ends of the range, which is how the JDK spells "forever". */
int64_t jfr_ticks_to_span_ns(const struct jfr_header *header, int64_t ticks);
/* UNKNOWN if the time is beyond the years 1677 to 2262. */
int64_t jfr_ticks_to_wall_ns(const struct jfr_header *header, int64_t ticks);
int64_t jfr_span_ns_to_ticks(const struct jfr_header *header, __int128 span_ns);
int64_t jfr_wall_ns_to_ticks(const struct jfr_header *header, int64_t wall_ns);
