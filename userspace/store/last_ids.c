#include "store/last_ids.h"

#include <sys/param.h>

#include "jfr/read/chunk.h"
#include "jfr/write/bytes.h"
#include "store/state_change.h"
#include "util/cleanup.h"

/* Stored, so it never changes. */
#define TAG "jvmsnoop marks"
/* Far more than a JVM reaches, and far from overflowing when counted on from. */
#define LARGEST_ID (INT64_MAX / 4)

static void raise_to(int64_t *last, int64_t id)
{
	if (id <= LARGEST_ID)
		*last = MAX(*last, id);
}

void last_ids_note(struct last_ids *last_ids, enum event_id id, const struct jvmsnoop_value *values)
{
	raise_to(&last_ids->agent_id, value_as_integer(event_field(id, values, "agentId")));
	raise_to(&last_ids->attach_id, value_as_integer(event_field(id, values, "attachId")));
}

void last_ids_put(const struct last_ids *last_ids, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {0};

	jfr_put_varint(&body, JFR_EVENT_METADATA);
	buffer_append(&body, TAG, sizeof(TAG));
	jfr_put_varint(&body, last_ids->agent_id);
	jfr_put_varint(&body, last_ids->attach_id);
	jfr_put_event(out, &body);
}

void last_ids_read(struct last_ids *last_ids, int fd, const struct jfr_header *header)
{
	_cleanup_(jfr_chunk_deinit) struct jfr_chunk chunk = {
		.header = *header, .size = header->size, .fd = fd};
	struct jfr_event event;
	struct reason ignored;
	struct jfr_scan scan;

	if (jfr_chunk_event(&chunk, JFR_HEADER_SIZE, &event, &ignored) ||
	    jfr_chunk_event(&chunk, JFR_HEADER_SIZE + event.size, &event, &ignored) ||
	    jfr_chunk_payload(&chunk, &event, &scan, &ignored))
		return;

	const uint8_t *tag = cursor_take(&scan.cursor, sizeof(TAG));

	if (tag && memcmp(tag, TAG, sizeof(TAG)) == 0) {
		raise_to(&last_ids->agent_id, jfr_scan_long(&scan));
		raise_to(&last_ids->attach_id, jfr_scan_long(&scan));
	}
}
