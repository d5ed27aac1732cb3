/* Builds chunks byte by byte, also such as no writer would make, and reads them into a capture. */
#pragma once

#include "jfr/read/reader.h"
#include "support/capture.h"
#include "util/buffer.h"
#include "util/cleanup.h"

#define BUILDER_START_NS 1700000000000000000LL
#define BUILDER_START_TICKS 1000

/*
 * A schema is a list of types that ends with NULL, such as "Name: text String" and
 * "event E: startTime long Timestamp=TICKS, name *Name, sizes int[] Unsigned". A * marks a pool
 * key. The primitives, String and JFR's annotations need no declaring.
 */
struct builder {
	const char *const *schema;
	bool fixed_width;
	int64_t ticks_per_second; /* 0 for nanoseconds */
	struct buffer body, event;
	uint64_t checkpoint_offset, metadata_offset;
};

uint64_t builder_type_id(const struct builder *builder, const char *name);

/* These add to the event under way. */
void put_integer(struct builder *builder, int64_t number, size_t width);
void put_long(struct builder *builder, int64_t number);
void put_int(struct builder *builder, int64_t number);
void put_string(struct builder *builder, const char *text);
#define put_bytes(builder, literal) buffer_append(&(builder)->event, literal, sizeof(literal) - 1)

/* Starts a checkpoint, which end_event_of_id() ends. Each pool is followed by its keys and values.
 */
void begin_checkpoint(struct builder *builder, int pools);
void begin_pool(struct builder *builder, const char *type, int count);
void end_event_of_id(struct builder *builder, uint64_t type_id);
void end_event(struct builder *builder, const char *type);
void add_metadata(struct builder *builder);
/* Appends the chunk to `file`, with metadata last if it has none yet, and empties the builder. */
void end_chunk(struct builder *builder, struct buffer *file);
/* Overwrites a big-endian field of a header. */
void patch(struct buffer *file, size_t offset, size_t width, uint64_t number);

struct outcome {
	struct capture capture;
	struct jfr_tally tally;
	int error;
	char log[4096]; /* what went to standard error */
};

enum way_in {
	FROM_FILE,
	FROM_PIPE,
};

/* Reads `file` into the chain, which may be NULL, and then into the capture. Frees the chain. */
void read_through(struct outcome *outcome, const struct buffer *file, enum way_in way,
		  unsigned threads, struct chain *chain);
void read_file(struct outcome *outcome, const struct buffer *file);
void outcome_deinit(struct outcome *outcome);

#define SCHEMA(...) .schema = ((const char *const[]){__VA_ARGS__, NULL})
#define BUFFER(name) _cleanup_(buffer_deinit) struct buffer name = {0}
#define OUTCOME(name) _cleanup_(outcome_deinit) struct outcome name = {0}

#define assert_logged(outcome, text)                                          \
	do {                                                                  \
		if (!strstr((outcome)->log, text))                            \
			fail_msg("'%s' is not in: %s", text, (outcome)->log); \
	} while (0)
