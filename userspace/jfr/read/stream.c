#include "jfr/read/stream.h"

#include <lz4frame.h>
#include <sys/param.h>
#include <zlib.h>

#include "jfr/read/limits.h"
#include "util/cleanup.h"
#include "util/cursor.h"

/* Holds a zip entry's name or extra field, whose sizes have 16 bits. */
#define INPUT_SIZE ((size_t)128 << 10)
/* The inflation limit is checked after each step. */
#define STEP_SIZE ((size_t)1 << 20)

#define ZIP_ENTRY_MAGIC 0x04034b50
#define ZIP_DESCRIPTOR_MAGIC 0x08074b50
#define ZIP_DIRECTORY_MAGIC 0x02014b50
#define ZIP_ENTRY_HEADER_SIZE 30
#define ZIP_EXTRA_ZIP64 1
#define ZIP_FLAG_ENCRYPTED 1
#define ZIP_FLAG_DESCRIPTOR 8
#define ZIP_METHOD_STORED 0

enum wrapper {
	WRAPPER_NONE,
	WRAPPER_GZIP,
	WRAPPER_LZ4,
	WRAPPER_ZIP,
};

static const char *const wrapper_names[] = {"input", "gzip data", "LZ4 data", "zip archive"};

struct zip_entry {
	char name[256];
	bool stored, has_descriptor, zip64;
	uint64_t stored_left, size;
	uint32_t stated_crc, crc;
};

struct jfr_stream {
	int fd;
	enum wrapper wrapper;
	z_stream zlib;
	LZ4F_dctx *lz4;
	struct zip_entry entry;
	bool started, member_ended;
	bool between_frames; /* of gzip or LZ4, where the input may end */
	uint64_t consumed, produced;
	int error;
	struct reason reason;
	size_t start, end; /* of what is left in `input` */
	uint8_t input[INPUT_SIZE];
};

/* The first fault stands. */
#define fail(stream, code, ...) \
	((stream)->error = (stream)->error ?: reason_set(&(stream)->reason, code, __VA_ARGS__))

static void fail_as(struct jfr_stream *stream, const char *what)
{
	fail(stream, -EBADMSG, "the %s is %s", wrapper_names[stream->wrapper], what);
}

/* Tries to have `wanted` bytes at input + start, and returns how many there are. */
static size_t fill(struct jfr_stream *stream, size_t wanted)
{
	if (stream->end - stream->start >= wanted)
		return stream->end - stream->start;
	memmove(stream->input, stream->input + stream->start, stream->end - stream->start);
	stream->end -= stream->start;
	stream->start = 0;
	while (stream->end < wanted) {
		ssize_t got = TEMP_FAILURE_RETRY(
			read(stream->fd, stream->input + stream->end, INPUT_SIZE - stream->end));

		if (got < 0)
			fail(stream, -errno, "cannot read: %m");
		if (got <= 0)
			break;
		stream->end += got;
	}
	return stream->end;
}

static void consume(struct jfr_stream *stream, size_t size)
{
	stream->start += size;
	stream->consumed += size;
}

/* The next `size` bytes, which last until the input is read again. */
static struct cursor take(struct jfr_stream *stream, size_t size)
{
	if (fill(stream, size) < size) {
		fail_as(stream, "cut short");
		return (struct cursor){.failed = true};
	}
	consume(stream, size);
	return cursor_over(stream->input + stream->start - size, size);
}

static uint32_t take_word(struct jfr_stream *stream)
{
	struct cursor word = take(stream, 4);

	return cursor_little_endian(&word, 4);
}

int jfr_stream_new(int fd, struct jfr_stream **ret, struct reason *reason)
{
	_cleanup_(jfr_stream_freep) struct jfr_stream *stream = calloc(1, sizeof(*stream));
	bool ready = true;

	if (!stream)
		return reason_set(reason, -ENOMEM, "out of memory");
	stream->fd = fd;
	fill(stream, 4);
	if (stream->error)
		return reason_set(reason, stream->error, "%s", stream->reason.text);
	if (memcmp(stream->input, "\x1f\x8b", 2) == 0) {
		stream->wrapper = WRAPPER_GZIP;
		ready = inflateInit2(&stream->zlib, 16 + MAX_WBITS) == Z_OK;
	} else if (memcmp(stream->input, "PK\3\4", 4) == 0) {
		stream->wrapper = WRAPPER_ZIP;
		ready = inflateInit2(&stream->zlib, -MAX_WBITS) == Z_OK;
	} else if (memcmp(stream->input, "\x04\x22\x4d\x18", 4) == 0) {
		stream->wrapper = WRAPPER_LZ4;
		ready = !LZ4F_isError(LZ4F_createDecompressionContext(&stream->lz4, LZ4F_VERSION));
	}
	if (!ready)
		return reason_set(reason, -ENOMEM, "out of memory");
	*ret = take_ptr(stream);
	return 0;
}

void jfr_stream_free(struct jfr_stream *stream)
{
	if (!stream)
		return;
	inflateEnd(&stream->zlib);
	LZ4F_freeDecompressionContext(stream->lz4);
	free(stream);
}

bool jfr_stream_is_wrapped(const struct jfr_stream *stream)
{
	return stream->wrapper != WRAPPER_NONE;
}

const char *jfr_stream_member_name(const struct jfr_stream *stream)
{
	return stream->wrapper == WRAPPER_ZIP ? stream->entry.name : NULL;
}

static size_t step_copy(struct jfr_stream *stream, uint8_t *bytes, size_t size)
{
	size = size ? MIN(fill(stream, 1), size) : 0;
	memcpy(bytes, stream->input + stream->start, size);
	consume(stream, size);
	return size;
}

/* Both decompressors may still hold output when the input has ended. */
static void check_progress(struct jfr_stream *stream, size_t available, size_t produced)
{
	if (available == 0 && produced == 0 && !stream->between_frames)
		fail_as(stream, "cut short");
}

static size_t step_inflate(struct jfr_stream *stream, uint8_t *bytes, size_t size)
{
	z_stream *zlib = &stream->zlib;
	size_t available = fill(stream, 1);

	zlib->next_in = stream->input + stream->start;
	zlib->avail_in = available;
	zlib->next_out = bytes;
	zlib->avail_out = size;

	int result = inflate(zlib, Z_NO_FLUSH);

	consume(stream, available - zlib->avail_in);
	size -= zlib->avail_out;
	stream->between_frames = result == Z_STREAM_END;
	if (result == Z_STREAM_END)
		inflateReset(zlib);
	else if (result != Z_OK && result != Z_BUF_ERROR)
		fail(stream, -EBADMSG, "the %s is damaged: %s", wrapper_names[stream->wrapper],
		     zlib->msg ?: zError(result));
	check_progress(stream, available, size);
	return size;
}

static size_t step_lz4(struct jfr_stream *stream, uint8_t *bytes, size_t size)
{
	size_t available = fill(stream, 1), used = available;
	size_t result = LZ4F_decompress(stream->lz4, bytes, &size, stream->input + stream->start,
					&used, NULL);

	if (LZ4F_isError(result)) {
		fail(stream, -EBADMSG, "the LZ4 data is damaged: %s", LZ4F_getErrorName(result));
		return 0;
	}
	consume(stream, used);
	stream->between_frames = result == 0;
	check_progress(stream, available, size);
	return size;
}

static void end_zip_entry(struct jfr_stream *stream)
{
	struct zip_entry *entry = &stream->entry;

	if (entry->has_descriptor) {
		entry->stated_crc = take_word(stream);
		if (entry->stated_crc == ZIP_DESCRIPTOR_MAGIC)
			entry->stated_crc = take_word(stream);
		take(stream, entry->zip64 || entry->size >= UINT32_MAX ? 16 : 8);
	}
	if (entry->crc != entry->stated_crc)
		fail_as(stream, "damaged: a checksum is wrong");
	stream->member_ended = true;
}

static size_t step_zip(struct jfr_stream *stream, uint8_t *bytes, size_t size)
{
	struct zip_entry *entry = &stream->entry;

	if (entry->stored) {
		size = step_copy(stream, bytes, MIN(size, entry->stored_left));
		entry->stored_left -= size;
		if (size == 0 && entry->stored_left > 0)
			fail_as(stream, "cut short");
	} else {
		size = step_inflate(stream, bytes, size);
	}
	entry->size += size;
	entry->crc = crc32_z(entry->crc, bytes, size);
	if (entry->stored ? entry->stored_left == 0 : stream->between_frames)
		end_zip_entry(stream);
	return size;
}

static size_t step(struct jfr_stream *stream, uint8_t *bytes, size_t size)
{
	bool may_end = stream->wrapper == WRAPPER_NONE || stream->between_frames;

	if (stream->wrapper == WRAPPER_ZIP)
		return step_zip(stream, bytes, size);
	if (may_end && fill(stream, 1) == 0) {
		stream->member_ended = true;
		return 0;
	}
	return stream->wrapper == WRAPPER_GZIP	? step_inflate(stream, bytes, size)
	       : stream->wrapper == WRAPPER_LZ4 ? step_lz4(stream, bytes, size)
						: step_copy(stream, bytes, size);
}

ssize_t jfr_stream_read(struct jfr_stream *stream, void *bytes, size_t size, struct reason *reason)
{
	size_t total = 0;

	while (total < size && !stream->member_ended && !stream->error) {
		size_t got = step(stream, (uint8_t *)bytes + total, MIN(size - total, STEP_SIZE));

		total += got;
		stream->produced += got;
		if (stream->produced >
		    JFR_INFLATION_ALLOWANCE + stream->consumed * JFR_MAX_INFLATION_RATIO)
			fail(stream, -E2BIG, "the %s inflates past the limit of %d times its size",
			     wrapper_names[stream->wrapper], JFR_MAX_INFLATION_RATIO);
	}
	if (total > 0 || !stream->error)
		return total;
	*reason = stream->reason;
	return stream->error;
}

static void read_zip_extra(struct zip_entry *entry, struct cursor extra)
{
	while (cursor_left(&extra) >= 4) {
		unsigned id = cursor_little_endian(&extra, 2),
			 size = cursor_little_endian(&extra, 2);
		size_t end = extra.offset + size;

		if (id == ZIP_EXTRA_ZIP64 && size >= 8) {
			entry->zip64 = true;
			if (entry->stored_left == UINT32_MAX)
				entry->stored_left = cursor_little_endian(&extra, 8);
		}
		cursor_seek(&extra, end);
	}
}

/* Entries are read by their own headers, as a pipe cannot seek to the archive's directory. */
static void begin_zip_entry(struct jfr_stream *stream)
{
	struct cursor header = take(stream, ZIP_ENTRY_HEADER_SIZE - 4);
	struct zip_entry *entry = &stream->entry;

	cursor_take(&header, 2); /* version */

	unsigned flags = cursor_little_endian(&header, 2),
		 method = cursor_little_endian(&header, 2);

	cursor_take(&header, 4); /* time */
	*entry = (struct zip_entry){.stored = method == ZIP_METHOD_STORED,
				    .has_descriptor = flags & ZIP_FLAG_DESCRIPTOR,
				    .stated_crc = cursor_little_endian(&header, 4)};
	cursor_take(&header, 4); /* compressed size */
	entry->stored_left = cursor_little_endian(&header, 4);

	size_t name_size = cursor_little_endian(&header, 2);
	size_t extra_size = cursor_little_endian(&header, 2);
	struct cursor name = take(stream, name_size);

	if (name.data)
		memcpy(entry->name, name.data, MIN(name_size, sizeof(entry->name) - 1));
	read_zip_extra(entry, take(stream, extra_size));
	if (flags & ZIP_FLAG_ENCRYPTED)
		fail(stream, -ENOTSUP, "the zip entry %s is encrypted", entry->name);
	if (!entry->stored && method != Z_DEFLATED)
		fail(stream, -ENOTSUP,
		     "the zip entry %s uses method %u, not deflate; unzip it first", entry->name,
		     method);
	/* Only the archive's directory says where such an entry ends, unless it is empty. */
	if (entry->stored && entry->has_descriptor && entry->stored_left == 0 &&
	    fill(stream, 4) >= 4 && memcmp(stream->input + stream->start, "PK\7\10", 4) != 0)
		fail(stream, -ENOTSUP, "the zip entry %s does not state its size; unzip it first",
		     entry->name);
	stream->member_ended = false;
}

int jfr_stream_next_member(struct jfr_stream *stream, struct reason *reason)
{
	bool first = !take_value(stream->started, true);
	uint8_t unread[4096];

	if (stream->wrapper != WRAPPER_ZIP)
		return first;
	while (!first && jfr_stream_read(stream, unread, sizeof(unread), reason) > 0)
		continue;

	uint32_t magic = stream->error ? 0 : take_word(stream);

	if (magic == ZIP_DIRECTORY_MAGIC)
		return 0;
	if (magic == ZIP_ENTRY_MAGIC)
		begin_zip_entry(stream);
	else
		fail_as(stream, "damaged: an entry does not end where it says");
	*reason = stream->reason;
	return stream->error ?: 1;
}
