/* Takes in a JVM's events: history is queued, and the current state kept by key. */
#include "store/jvm_writer_private.h"
#include "util/cleanup.h"

/* Bounds on what waits for a slow disk. One JVM cannot take all the room. */
#define MAX_QUEUED_SIZE (8 << 20)
#define MAX_JVM_QUEUED_SIZE (4 << 20)

int jvm_writer_context_init(struct jvm_writer_context *context)
{
	int error = jfr_schema_new(&context->schema);

	for (int id = 0; !error && id < EVENT_COUNT; id++)
		error = jfr_schema_declare(context->schema, &event_types[id],
					   &context->classes[id]);
	return error;
}

void jvm_writer_context_deinit(struct jvm_writer_context *context)
{
	jfr_batch_deinit(&context->encoder);
	jfr_schema_free(take_ptr(context->schema));
}

struct jvm_writer *jvm_writer_new(struct jvm_writer_context *context, const char *jvm_id)
{
	struct jvm_writer *writer = malloc(sizeof(*writer));

	if (!writer)
		return NULL;
	*writer = (struct jvm_writer){.context = context, .pid = UNKNOWN, .batch = 1};
	snprintf(writer->ref.jvm_id, sizeof(writer->ref.jvm_id), "%s", jvm_id);
	return writer;
}

void jvm_writer_count_queued(struct jvm_writer *writer, ssize_t size)
{
	writer->queued_size += size;
	writer->context->queued_size += size;
}

static bool has_room(const struct jvm_writer *writer, size_t size)
{
	return writer->queued_size + size <= MAX_JVM_QUEUED_SIZE &&
	       writer->context->queued_size + size <= MAX_QUEUED_SIZE;
}

static struct state_entry *find_entry(const struct jvm_writer *writer, uint64_t key)
{
	struct state_entry *entry;

	HASH_FIND(hh, writer->entries, &key, sizeof(key), entry);
	return entry;
}

void jvm_writer_remove_entry(struct jvm_writer *writer, struct state_entry *entry)
{
	if (!writer->entries || !entry)
		return;
	if (entry->is_leaving)
		jvm_writer_count_queued(writer, -(ssize_t)entry->size);
	HASH_DEL(writer->entries, entry);
	free(entry->event);
	free(entry);
}

void pending_write_free(struct pending_write *pending)
{
	if (pending)
		chunk_write_deinit(&pending->write);
	free(pending);
}

void jvm_writer_free(struct jvm_writer *writer)
{
	if (!writer)
		return;

	struct state_entry *entry = writer->entries;

	HASH_CLEAR(hh, writer->entries);
	while (entry) {
		free(entry->event);
		free(take_value(entry, entry->hh.next));
	}
	writer->context->queued_size -= writer->queued_size;
	buffer_deinit(&writer->history);
	array_deinit(&writer->superseded);
	pending_write_free(writer->pending);
	free(writer);
}

size_t jvm_writer_skip_varint(const char *bytes, size_t offset)
{
	for (int i = 0; i < 8 && bytes[offset] & 0x80; i++)
		offset++;
	return offset + 1;
}

/* Whether they are the same but for their times, which follow the size and the type. */
static bool says_the_same(const struct state_entry *entry, const struct buffer *event)
{
	size_t start = jvm_writer_skip_varint(
		entry->event, jvm_writer_skip_varint(entry->event, entry->type_offset));

	return entry->size == event->size &&
	       memcmp(entry->event + start, event->data + start, event->size - start) == 0;
}

static struct state_entry *add_entry(struct jvm_writer *writer, struct state_change change)
{
	_cleanup_free_ struct state_entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return NULL;
	entry->change = change;
	HASH_ADD(hh, writer->entries, change.key, sizeof(change.key), entry);
	return table_added(entry) ? take_ptr(entry) : NULL;
}

static struct state_entry *put_entry(struct jvm_writer *writer, struct state_change change,
				     const struct buffer *event, bool is_leaving)
{
	_cleanup_free_ char *copy = malloc(event->size);
	struct state_entry *entry =
		copy ? find_entry(writer, change.key) ?: add_entry(writer, change) : NULL;

	if (!entry)
		return NULL;
	jvm_writer_count_queued(writer, (ssize_t)(is_leaving ? event->size : 0) -
						(entry->is_leaving ? entry->size : 0));
	memcpy(copy, event->data, event->size);
	free(entry->event);
	entry->event = take_ptr(copy);
	entry->size = event->size;
	entry->type_offset = jvm_writer_skip_varint(entry->event, 0);
	entry->is_leaving = is_leaving;
	entry->is_unwritten = writer->has_unwritten_entries = true;
	entry->batch = 0;
	return entry;
}

void jvm_writer_note_loss(struct jvm_writer *writer, int64_t count, int64_t start_ns)
{
	if (count <= 0)
		return;
	if (writer->loss.count == 0)
		writer->loss.start_ns = start_ns;
	writer->loss.count += count;
	writer->context->dropped_events += count;
}

static bool queue_history(struct jvm_writer *writer, const struct buffer *event, int64_t time_ns)
{
	if (!has_room(writer, event->size) || !buffer_reserve(&writer->history, event->size))
		return false;
	if (writer->history_count++ == 0 || time_ns < writer->history_start_ns)
		writer->history_start_ns = time_ns;
	buffer_append(&writer->history, event->data, event->size);
	jvm_writer_count_queued(writer, event->size);
	return true;
}

const struct buffer *jvm_writer_encode(struct jvm_writer_context *context, enum event_id id,
				       const struct jvmsnoop_value *values)
{
	context->encoder.events.size = 0;
	jfr_batch_add(&context->encoder, context->classes[id], values);
	return context->encoder.events.failed ? NULL : &context->encoder.events;
}

static int add_to_state(struct jvm_writer *writer, struct state_change change, enum event_id id,
			const struct buffer *event, bool is_leaving, int64_t time_ns)
{
	struct state_entry *entry = find_entry(writer, change.key);

	if (is_leaving && !has_room(writer, event->size)) {
		jvm_writer_remove_entry(writer, entry);
		jvm_writer_note_loss(writer, 1, time_ns);
		return 0;
	}
	/* Two envs may look alike, if the disposal between them was lost. */
	if (entry && !is_leaving && id != EVENT_env_create && says_the_same(entry, event))
		return 0;
	entry = put_entry(writer, change, event, is_leaving);
	if (entry && change.kind == STATE_FACT && queue_history(writer, event, time_ns)) {
		entry->is_unwritten = false;
		entry->batch = writer->batch;
	}
	return entry ? 0 : -ENOMEM;
}

int jvm_writer_add(struct jvm_writer *writer, enum event_id id, const struct jvmsnoop_value *values,
		   enum event_origin origin)
{
	const struct buffer *event = jvm_writer_encode(writer->context, id, values);
	struct state_change change = state_change_of(id, values);
	int64_t time_ns = writer->context->encoder.last_time_ns;
	bool is_agent = id == EVENT_java_agent || id == EVENT_native_agent;

	if (!event)
		return -ENOMEM;
	if (id == EVENT_jvm_process)
		writer->pid = value_as_integer(event_field(id, values, "pid"));
	last_ids_note(&writer->last_ids, id, values);
	if (change.kind != STATE_NONE && change.kind != STATE_FACT_END)
		return add_to_state(writer, change, id, event, is_agent && origin == ORIGIN_NEWS,
				    time_ns);
	if (change.kind == STATE_FACT_END) {
		struct state_entry *fact = find_entry(writer, change.key);

		jvm_writer_note_loss(writer, fact && fact->is_unwritten, time_ns);
		jvm_writer_remove_entry(writer, fact);
	}
	jvm_writer_note_loss(writer, !queue_history(writer, event, time_ns), time_ns);
	return 0;
}
