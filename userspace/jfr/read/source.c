#include "jfr/read/source.h"

#include <inttypes.h>

#include "jfr/read/limits.h"
#include "util/array.h"
#include "util/cleanup.h"

/* Memory is taken as the bytes arrive, not as the header claims them. */
#define READ_STEP MIB

static const struct {
	const char *magic, *what;
} look_alikes[] = {
	{"\x1f\x8b", "is gzip inside another wrapper; take one off first"},
	{"PK\3\4", "is zip inside another wrapper; take one off first"},
	{"\x04\x22\x4d\x18", "is LZ4 inside another wrapper; take one off first"},
	{"\x28\xb5\x2f\xfd", "is compressed with zstd; pipe it in through zstdcat"},
	{"\3757zXZ", "is compressed with xz; pipe it in through xzcat"},
	{"BZh", "is compressed with bzip2; pipe it in through bzcat"},
	{"\177ELF", "is a program or a core file"},
	{"JAVA PROFILE", "is a heap dump"},
	{"{", "looks like JSON"},
};

static int refuse(const uint8_t *bytes, size_t size, struct reason *reason)
{
	const char *what = size ? "does not start with \"FLR\"" : "is empty";

	for (size_t i = 0; i < ARRAY_SIZE(look_alikes); i++) {
		size_t length = strlen(look_alikes[i].magic);

		if (size >= length && memcmp(bytes, look_alikes[i].magic, length) == 0)
			what = look_alikes[i].what;
	}
	return reason_set(reason, -EMEDIUMTYPE, "not a JFR recording: it %s", what);
}

static ssize_t read_header(struct jfr_source *source, uint8_t *bytes, struct reason *reason)
{
	if (source->stream)
		return jfr_stream_read(source->stream, bytes, JFR_HEADER_SIZE, reason);

	size_t size = MIN(JFR_HEADER_SIZE, source->end - source->offset);
	ssize_t got = TEMP_FAILURE_RETRY(pread(source->fd, bytes, size, source->offset));

	return got < 0 ? reason_set(reason, -errno, "cannot read: %m") : got;
}

/* A fault in the stream cuts the chunk short, and the next read tells of it. */
static int hold_in_memory(struct jfr_source *source, const uint8_t *header, struct jfr_chunk *chunk,
			  struct reason *reason)
{
	struct buffer *bytes = &chunk->window;

	if (chunk->header.size > JFR_MAX_STREAMED_CHUNK)
		return reason_set(reason, -E2BIG,
				  "a chunk of %" PRIu64 " bytes is past the limit of %zu MiB for "
				  "pipes and wrappers; read it from a plain file",
				  chunk->header.size, JFR_MAX_STREAMED_CHUNK / MIB);
	buffer_append(bytes, header, JFR_HEADER_SIZE);
	while (bytes->size < chunk->header.size) {
		size_t step = MIN(chunk->header.size - bytes->size, READ_STEP);

		if (!buffer_reserve(bytes, step))
			break;

		ssize_t got =
			jfr_stream_read(source->stream, bytes->data + bytes->size, step, reason);

		if (got <= 0)
			break;
		bytes->size += got;
	}
	chunk->size = bytes->size;
	return bytes->failed ? reason_set(reason, -ENOMEM, "out of memory") : 0;
}

static int next_chunk(struct jfr_source *source, struct jfr_chunk *chunk, struct reason *reason)
{
	uint8_t bytes[JFR_HEADER_SIZE];
	ssize_t size = read_header(source, bytes, reason);
	struct reason cause;

	if (size < 0 || (size == 0 && source->chunk_count > 0))
		return size;
	if (source->chunk_count == 0 && !jfr_header_has_magic(bytes, size))
		return refuse(bytes, size, reason);

	int error = jfr_header_parse(bytes, size, &chunk->header, &cause);

	chunk->offset = source->offset;
	chunk->fd = source->stream ? -1 : source->fd;
	chunk->window_offset = chunk->window.size = 0;
	if (!error && source->stream)
		error = hold_in_memory(source, bytes, chunk, &cause);
	else if (!error)
		chunk->size = MIN(chunk->header.size, source->end - source->offset);
	if (error && source->chunk_count == 0)
		return reason_set(reason, error, "%s", cause.text);
	if (error)
		return reason_set(reason, error, "not read from byte %" PRIu64 " on: %s",
				  source->offset, cause.text);
	source->offset += chunk->size;
	source->chunk_count++;
	return 1;
}

int jfr_source_next(struct jfr_source *source, struct jfr_chunk *chunk, struct reason *reason)
{
	int result = source->ended ? 0 : next_chunk(source, chunk, reason);

	source->ended = result <= 0;
	return result;
}
