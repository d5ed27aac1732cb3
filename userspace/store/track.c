/* What a track takes in. */
#include "store/track_private.h"
#include "util/cleanup.h"

/* Bounds on what waits for a slow disk. One JVM cannot take all the room. */
#define MAX_QUEUED_SIZE (8 << 20)
#define MAX_TRACK_QUEUED_SIZE (4 << 20)

int track_context_init(struct track_context *context)
{
	int error = jfr_schema_new(&context->schema);

	for (int id = 0; !error && id < EVENT_COUNT; id++)
		error = jfr_schema_declare(context->schema, &event_types[id],
					   &context->classes[id]);
	return error;
}

void track_context_deinit(struct track_context *context)
{
	jfr_batch_deinit(&context->encoder);
	jfr_schema_free(take_ptr(context->schema));
}

struct track *track_new(struct track_context *context, const char *jvm_id)
{
	struct track *track = malloc(sizeof(*track));

	if (!track)
		return NULL;
	*track = (struct track){.context = context, .pid = UNKNOWN, .batch = 1};
	snprintf(track->ref.jvm_id, sizeof(track->ref.jvm_id), "%s", jvm_id);
	return track;
}

void track_count_queued(struct track *track, ssize_t size)
{
	track->queued_size += size;
	track->context->queued_size += size;
}

static bool has_room(const struct track *track, size_t size)
{
	return track->queued_size + size <= MAX_TRACK_QUEUED_SIZE &&
	       track->context->queued_size + size <= MAX_QUEUED_SIZE;
}

static struct track_entry *find_entry(const struct track *track, uint64_t key)
{
	struct track_entry *entry;

	HASH_FIND(hh, track->entries, &key, sizeof(key), entry);
	return entry;
}

void track_remove_entry(struct track *track, struct track_entry *entry)
{
	if (!track->entries || !entry)
		return;
	if (entry->is_leaving)
		track_count_queued(track, -(ssize_t)entry->size);
	HASH_DEL(track->entries, entry);
	free(entry->record);
	free(entry);
}

void track_flight_free(struct track_flight *flight)
{
	if (flight)
		chunk_write_deinit(&flight->write);
	free(flight);
}

void track_free(struct track *track)
{
	if (!track)
		return;

	struct track_entry *entry = track->entries;

	HASH_CLEAR(hh, track->entries);
	while (entry) {
		free(entry->record);
		free(take_value(entry, entry->hh.next));
	}
	track->context->queued_size -= track->queued_size;
	buffer_deinit(&track->history);
	array_deinit(&track->superseded);
	track_flight_free(track->flight);
	free(track);
}

size_t track_skip_varint(const char *bytes, size_t offset)
{
	for (int i = 0; i < 8 && bytes[offset] & 0x80; i++)
		offset++;
	return offset + 1;
}

/* Whether they are the same but for their times, which follow the size and the type. */
static bool says_the_same(const struct track_entry *entry, const struct buffer *record)
{
	size_t start = track_skip_varint(entry->record,
					 track_skip_varint(entry->record, entry->type_offset));

	return entry->size == record->size &&
	       memcmp(entry->record + start, record->data + start, record->size - start) == 0;
}

static struct track_entry *add_entry(struct track *track, struct standing standing)
{
	_cleanup_free_ struct track_entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return NULL;
	entry->standing = standing;
	HASH_ADD(hh, track->entries, standing.key, sizeof(standing.key), entry);
	return table_added(entry) ? take_ptr(entry) : NULL;
}

static struct track_entry *put_entry(struct track *track, struct standing standing,
				     const struct buffer *record, bool is_leaving)
{
	_cleanup_free_ char *copy = malloc(record->size);
	struct track_entry *entry =
		copy ? find_entry(track, standing.key) ?: add_entry(track, standing) : NULL;

	if (!entry)
		return NULL;
	track_count_queued(track, (ssize_t)(is_leaving ? record->size : 0) -
					  (entry->is_leaving ? entry->size : 0));
	memcpy(copy, record->data, record->size);
	free(entry->record);
	entry->record = take_ptr(copy);
	entry->size = record->size;
	entry->type_offset = track_skip_varint(entry->record, 0);
	entry->is_leaving = is_leaving;
	entry->is_unwritten = track->has_unwritten_entries = true;
	entry->batch = 0;
	return entry;
}

void track_note_loss(struct track *track, int64_t count, int64_t start_ns)
{
	if (count <= 0)
		return;
	if (track->loss.count == 0)
		track->loss.start_ns = start_ns;
	track->loss.count += count;
	track->context->dropped_events += count;
}

static bool queue_history(struct track *track, const struct buffer *record, int64_t time_ns)
{
	if (!has_room(track, record->size) || !buffer_reserve(&track->history, record->size))
		return false;
	if (track->history_count++ == 0 || time_ns < track->history_start_ns)
		track->history_start_ns = time_ns;
	buffer_append(&track->history, record->data, record->size);
	track_count_queued(track, record->size);
	return true;
}

const struct buffer *track_encode(struct track_context *context, enum event_id id,
				  const struct jvmsnoop_value *values)
{
	context->encoder.events.size = 0;
	jfr_batch_add(&context->encoder, context->classes[id], values);
	return context->encoder.events.failed ? NULL : &context->encoder.events;
}

static int add_standing(struct track *track, struct standing standing, enum event_id id,
			const struct buffer *record, bool is_leaving, int64_t time_ns)
{
	struct track_entry *entry = find_entry(track, standing.key);

	if (is_leaving && !has_room(track, record->size)) {
		track_remove_entry(track, entry);
		track_note_loss(track, 1, time_ns);
		return 0;
	}
	/* Two envs may look alike, if the disposal between them was lost. */
	if (entry && !is_leaving && id != EVENT_env_create && says_the_same(entry, record))
		return 0;
	entry = put_entry(track, standing, record, is_leaving);
	if (entry && standing.role == ROLE_FACT && queue_history(track, record, time_ns)) {
		entry->is_unwritten = false;
		entry->batch = track->batch;
	}
	return entry ? 0 : -ENOMEM;
}

int track_add(struct track *track, enum event_id id, const struct jvmsnoop_value *values,
	      enum event_origin origin)
{
	const struct buffer *record = track_encode(track->context, id, values);
	struct standing standing = standing_of(id, values);
	int64_t time_ns = track->context->encoder.last_time_ns;
	bool is_agent = id == EVENT_java_agent || id == EVENT_native_agent;

	if (!record)
		return -ENOMEM;
	if (id == EVENT_jvm_process)
		track->pid = value_as_integer(event_field(id, values, "pid"));
	marks_note(&track->marks, id, values);
	if (standing.role != ROLE_HISTORY && standing.role != ROLE_RELEASE)
		return add_standing(track, standing, id, record, is_agent && origin == ORIGIN_NEWS,
				    time_ns);
	if (standing.role == ROLE_RELEASE) {
		struct track_entry *fact = find_entry(track, standing.key);

		track_note_loss(track, fact && fact->is_unwritten, time_ns);
		track_remove_entry(track, fact);
	}
	track_note_loss(track, !queue_history(track, record, time_ns), time_ns);
	return 0;
}
