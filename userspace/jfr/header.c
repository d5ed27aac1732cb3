#include "jfr/header.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "util/clock.h"
#include "util/cursor.h"
#include "util/unknown.h"

#define MAGIC "FLR"
#define FLAG_VARINTS 1

bool jfr_header_has_magic(const void *bytes, size_t size)
{
	return size > 0 && memcmp(bytes, MAGIC, MIN(size, sizeof(MAGIC))) == 0;
}

static int check_version(const struct jfr_header *header, struct reason *reason)
{
	if (header->major == 1 || header->major == 2)
		return 0;
	return reason_set(reason, -ENOTSUP,
			  "JFR format %u.%u%s is not supported, only 1.0 to 2.x%s", header->major,
			  header->minor, header->major ? "" : " (Oracle JDK 7 and 8)",
			  header->major ? "" : "; JDK Mission Control reads it");
}

int jfr_header_parse(const void *bytes, size_t size, struct jfr_header *ret, struct reason *reason)
{
	struct cursor cursor = cursor_over(bytes, size);
	struct jfr_header header;

	if (!jfr_header_has_magic(bytes, size))
		return reason_set(reason, -EBADMSG, "no chunk starts here");
	cursor_take(&cursor, sizeof(MAGIC));
	header.major = cursor_big_endian(&cursor, 2);
	header.minor = cursor_big_endian(&cursor, 2);
	if (!cursor.failed && check_version(&header, reason))
		return -ENOTSUP;
	header.size = cursor_big_endian(&cursor, 8);
	header.checkpoint_offset = cursor_big_endian(&cursor, 8);
	header.metadata_offset = cursor_big_endian(&cursor, 8);
	header.start_ns = cursor_big_endian(&cursor, 8);
	header.duration_ns = cursor_big_endian(&cursor, 8);
	header.start_ticks = cursor_big_endian(&cursor, 8);
	header.ticks_per_second = cursor_big_endian(&cursor, 8);
	header.finished = cursor_big_endian(&cursor, 1) == 0;
	header.fixed_width = !(cursor_big_endian(&cursor, 3) & FLAG_VARINTS);
	if (cursor.failed)
		return reason_set(reason, -EBADMSG,
				  "the chunk header is cut short, at %zu of %d bytes", size,
				  JFR_HEADER_SIZE);
	/* JDK 8 and 11 fill in the header only when they finish the chunk. */
	if (header.size == 0)
		return reason_set(
			reason, -EBADMSG,
			"the chunk has no size and no metadata: its writer never finished it");
	if (header.size < JFR_HEADER_SIZE || header.size > INT64_MAX)
		return reason_set(reason, -EBADMSG, "the chunk claims %" PRIu64 " bytes",
				  header.size);
	if (header.ticks_per_second <= 0)
		return reason_set(reason, -EBADMSG,
				  "the chunk's clock has %" PRId64 " ticks a second",
				  header.ticks_per_second);
	*ret = header;
	return 0;
}

struct jfr_header_bytes jfr_header_encode(const struct jfr_header *header)
{
	const uint16_t version[] = {htobe16(header->major), htobe16(header->minor)};
	const uint64_t numbers[] = {
		htobe64(header->size),
		htobe64(header->checkpoint_offset),
		htobe64(header->metadata_offset),
		htobe64(header->start_ns),
		htobe64(header->duration_ns),
		htobe64(header->start_ticks),
		htobe64(header->ticks_per_second),
	};
	struct jfr_header_bytes encoded = {MAGIC};

	memcpy(mempcpy(encoded.bytes + sizeof(MAGIC), version, sizeof(version)), numbers,
	       sizeof(numbers));
	encoded.bytes[JFR_HEADER_SIZE - 1] = FLAG_VARINTS;
	return encoded;
}

int64_t jfr_ticks_to_span_ns(const struct jfr_header *header, int64_t ticks)
{
	if (header->ticks_per_second == NS_PER_S || ticks == INT64_MAX)
		return ticks;

	/* In doubles, as the JDK does, so that both give the same nanosecond. */
	double span_ns = (double)ticks / ((double)header->ticks_per_second / NS_PER_S);

	return span_ns >= 0x1p63 ? INT64_MAX : span_ns <= -0x1p63 ? -INT64_MAX : (int64_t)span_ns;
}

int64_t jfr_ticks_to_wall_ns(const struct jfr_header *header, int64_t ticks)
{
	int64_t elapsed, wall_ns;

	if (__builtin_sub_overflow(ticks, header->start_ticks, &elapsed) ||
	    __builtin_add_overflow(header->start_ns, jfr_ticks_to_span_ns(header, elapsed),
				   &wall_ns))
		return UNKNOWN;
	return wall_ns;
}

int64_t jfr_span_ns_to_ticks(const struct jfr_header *header, __int128 span_ns)
{
	if (header->ticks_per_second != NS_PER_S)
		span_ns = span_ns * header->ticks_per_second / NS_PER_S;
	return (int64_t)span_ns;
}

int64_t jfr_wall_ns_to_ticks(const struct jfr_header *header, int64_t wall_ns)
{
	return (int64_t)((uint64_t)header->start_ticks +
			 jfr_span_ns_to_ticks(header, (__int128)wall_ns - header->start_ns));
}
