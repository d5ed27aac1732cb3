#include "jfr/read/chunk.h"

#include <inttypes.h>
#include <sys/param.h>

#include "jfr/read/limits.h"
#include "util/cleanup.h"

/* Small enough to stay in the processor's cache between the read and the parse. */
#define WINDOW_SIZE ((size_t)128 << 10)
/* After a jump, as from one checkpoint to the one before, little of what follows is needed. */
#define JUMP_SIZE ((size_t)4 << 10)

void jfr_chunk_deinit(struct jfr_chunk *chunk)
{
	buffer_deinit(&chunk->window);
}

static int move_window(struct jfr_chunk *chunk, uint64_t offset, size_t needed,
		       struct reason *reason)
{
	struct buffer *window = &chunk->window;
	bool onward = offset - chunk->window_offset <= window->size + WINDOW_SIZE;
	size_t size = MIN(MAX(needed, onward ? WINDOW_SIZE : JUMP_SIZE), chunk->size - offset);

	chunk->window_offset = offset;
	window->size = 0;
	if (!buffer_reserve(window, size))
		return reason_set(reason, -ENOMEM, "out of memory");
	while (window->size < needed) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(chunk->fd, window->data + window->size,
						       size - window->size,
						       chunk->offset + offset + window->size));

		if (got < 0)
			return reason_set(reason, -errno, "cannot read: %m");
		if (got == 0)
			return reason_set(reason, -EIO, "the file shrank while it was read");
		window->size += got;
	}
	return 0;
}

/* The bytes must lie within the chunk. */
static int view(struct jfr_chunk *chunk, uint64_t offset, size_t size, struct jfr_scan *ret,
		struct reason *reason)
{
	if (offset < chunk->window_offset ||
	    offset + size > chunk->window_offset + chunk->window.size) {
		int error = move_window(chunk, offset, size, reason);

		if (error)
			return error;
	}
	*ret = (struct jfr_scan){
		cursor_over(chunk->window.data + (offset - chunk->window_offset), size),
		chunk->header.fixed_width};
	return 0;
}

int jfr_chunk_event_slowly(struct jfr_chunk *chunk, uint64_t offset, struct jfr_event *ret,
			   struct reason *reason)
{
	struct jfr_scan scan;

	if (offset < JFR_HEADER_SIZE || offset >= chunk->size)
		return reason_set(reason, -EBADMSG, "a record is said to be outside of the chunk");

	uint64_t left = chunk->size - offset;
	int error = view(chunk, offset, MIN(left, JFR_EVENT_HEAD_MAX_SIZE), &scan, reason);

	if (error)
		return error;

	uint64_t size = jfr_scan_integer(&scan, 4);
	uint64_t type = jfr_scan_long(&scan);

	if (scan.cursor.failed || size < scan.cursor.offset || size > left)
		return reason_set(reason, -EBADMSG,
				  "the record at byte %" PRIu64 " claims %" PRIu64
				  " bytes, with %" PRIu64 " left in the chunk",
				  chunk->offset + offset, size, left);
	*ret = (struct jfr_event){offset, size, type, scan.cursor.offset};
	return 0;
}

int jfr_chunk_payload(struct jfr_chunk *chunk, const struct jfr_event *event, struct jfr_scan *ret,
		      struct reason *reason)
{
	if (event->size > JFR_MAX_EVENT)
		return reason_set(reason, -E2BIG,
				  "the record at byte %" PRIu64
				  " is larger than the limit of %zu MiB",
				  chunk->offset + event->offset, JFR_MAX_EVENT / MIB);
	return view(chunk, event->offset + event->head_size, event->size - event->head_size, ret,
		    reason);
}

int jfr_chunk_metadata(struct jfr_chunk *chunk, struct jfr_metadata **ret, struct reason *reason)
{
	struct jfr_event event;
	struct jfr_scan scan;

	if (chunk->header.metadata_offset == 0)
		return reason_set(reason, -EBADMSG, "it has no metadata");

	int error = jfr_chunk_event(chunk, chunk->header.metadata_offset, &event, reason);

	if (error)
		return error;
	if (event.type != JFR_EVENT_METADATA)
		return reason_set(reason, -EBADMSG, "its metadata is not where its header says");
	return jfr_chunk_payload(chunk, &event, &scan, reason)
		       ?: jfr_metadata_parse(&scan, ret, reason);
}

void jfr_chunk_salvage(struct jfr_chunk *chunk)
{
	uint64_t named = chunk->header.metadata_offset, offset = JFR_HEADER_SIZE;
	uint64_t metadata = 0, checkpoint = 0;
	struct jfr_event event;
	struct reason ignored;

	for (; !jfr_chunk_event(chunk, offset, &event, &ignored); offset += event.size) {
		if (event.type == JFR_EVENT_METADATA && (!metadata || metadata != named))
			metadata = offset;
		else if (event.type == JFR_EVENT_CHECKPOINT)
			checkpoint = offset;
	}
	chunk->size = offset;
	chunk->header.metadata_offset = metadata;
	chunk->header.checkpoint_offset = checkpoint;
}
