#include "store/marks.h"

#include <sys/param.h>

#include "jfr/read/chunk.h"
#include "jfr/write/bytes.h"
#include "store/role.h"
#include "util/cleanup.h"

#define TAG "jvmsnoop marks"
/* Far more than a JVM reaches, and far from overflowing when counted on from. */
#define LARGEST_ID (INT64_MAX / 4)

static void raise_to(int64_t *mark, int64_t id)
{
	if (id <= LARGEST_ID)
		*mark = MAX(*mark, id);
}

void marks_note(struct marks *marks, enum event_id id, const struct jvmsnoop_value *values)
{
	raise_to(&marks->agent_id, value_as_integer(event_field(id, values, "agentId")));
	raise_to(&marks->attach_id, value_as_integer(event_field(id, values, "attachId")));
}

void marks_put(const struct marks *marks, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {0};

	jfr_put_varint(&body, JFR_WRITER_METADATA_RECORD);
	buffer_append(&body, TAG, sizeof(TAG));
	jfr_put_varint(&body, marks->agent_id);
	jfr_put_varint(&body, marks->attach_id);
	jfr_put_record(out, &body);
}

void marks_read(struct marks *marks, int fd, const struct jfr_header *header)
{
	_cleanup_(jfr_chunk_deinit) struct jfr_chunk chunk = {
		.header = *header, .size = header->size, .fd = fd};
	struct jfr_record record;
	struct reason ignored;
	struct jfr_scan scan;

	if (jfr_chunk_record(&chunk, JFR_HEADER_SIZE, &record, &ignored) ||
	    jfr_chunk_record(&chunk, JFR_HEADER_SIZE + record.size, &record, &ignored) ||
	    jfr_chunk_payload(&chunk, &record, &scan, &ignored))
		return;

	const uint8_t *tag = cursor_take(&scan.cursor, sizeof(TAG));

	if (tag && memcmp(tag, TAG, sizeof(TAG)) == 0) {
		raise_to(&marks->agent_id, jfr_scan_long(&scan));
		raise_to(&marks->attach_id, jfr_scan_long(&scan));
	}
}
