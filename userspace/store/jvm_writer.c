/* Takes in a JVM's events: history is queued, and the current state kept by key. */
#include "store/jvm_writer_private.h"
#include "util/cleanup.h"
#include "util/clock.h"

/* Bounds on what waits for a slow disk. One JVM cannot take all the room. */
#define MAX_QUEUED_SIZE (8 << 20)
#define MAX_JVM_QUEUED_SIZE (4 << 20)

int jvm_writer_context_init(struct jvm_writer_context *context)
{
	int error = jfr_schema_new(&context->schema);

	context->opened_ns = clock_wall_ns();
	for (int id = 0; !error && id < EVENT_COUNT; id++)
		error = jfr_schema_declare(context->schema, &event_types[id],
					   &context->classes[id]);
	return error;
}

void jvm_writer_context_deinit(struct jvm_writer_context *context)
{
	jfr_batch_deinit(&context->event);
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

static ssize_t queued_size_of(const struct state_entry *entry)
{
	return entry->is_leaving ? jfr_batch_size(&entry->event) : 0;
}

static void entry_free(struct state_entry *entry)
{
	jfr_batch_deinit(&entry->event);
	free(entry);
}

void jvm_writer_remove_entry(struct jvm_writer *writer, struct state_entry *entry)
{
	if (!writer->entries || !entry)
		return;
	jvm_writer_count_queued(writer, -queued_size_of(entry));
	HASH_DEL(writer->entries, entry);
	entry_free(entry);
}

void pending_write_free(struct pending_write *pending)
{
	if (!pending)
		return;
	chunk_write_deinit(&pending->write);
	jfr_batch_deinit(&pending->history);
	free(pending);
}

void jvm_writer_free(struct jvm_writer *writer)
{
	if (!writer)
		return;
	table_free_all(writer->entries, entry_free);
	writer->context->queued_size -= writer->queued_size;
	jfr_batch_deinit(&writer->history);
	key_counts_deinit(&writer->constants);
	array_deinit(&writer->superseded);
	pending_write_free(writer->pending);
	free(writer);
}

/* Whether they are the same but for their times. Equal constants have equal keys. */
static bool says_the_same(const struct jfr_batch *known, const struct jfr_batch *event)
{
	size_t start = skip_varint(known, skip_varint(known, skip_varint(known, 0)));
	size_t size = event->events.size;

	return known->events.size == size &&
	       memcmp(known->events.data + start, event->events.data + start, size - start) == 0;
}

static struct state_entry *put_entry(struct jvm_writer *writer, struct state_change change,
				     const struct jfr_batch *event, bool is_leaving)
{
	_cleanup_(jfr_batch_deinit) struct jfr_batch copy = {0};

	jfr_batch_append(&copy, event);
	if (copy.events.failed)
		return NULL;

	struct state_entry *entry = table_find(writer->entries, change.key);

	entry = entry
			?: table_add_copy(writer->entries, change.key,
					  (struct state_entry){.change = change});
	if (!entry)
		return NULL;
	jvm_writer_count_queued(writer, (ssize_t)(is_leaving ? jfr_batch_size(event) : 0) -
						queued_size_of(entry));
	/* The guard frees the one that it replaces. */
	copy = take_value(entry->event, copy);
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

static bool queue_history(struct jvm_writer *writer, const struct jfr_batch *event, int64_t time_ns)
{
	size_t old_size = jfr_batch_size(&writer->history);

	if (!has_room(writer, jfr_batch_size(event)))
		return false;
	if (writer->history_count++ == 0 || time_ns < writer->history_start_ns)
		writer->history_start_ns = time_ns;
	jfr_batch_append(&writer->history, event);
	jvm_writer_count_queued(writer, jfr_batch_size(&writer->history) - old_size);
	return true;
}

static int add_to_state(struct jvm_writer *writer, struct state_change change, enum event_id id,
			const struct jfr_batch *event, bool is_leaving, int64_t time_ns)
{
	struct state_entry *entry = table_find(writer->entries, change.key);

	if (is_leaving && !has_room(writer, jfr_batch_size(event))) {
		jvm_writer_remove_entry(writer, entry);
		jvm_writer_note_loss(writer, 1, time_ns);
		return 0;
	}
	/* Two envs may look alike, if the disposal between them was lost. */
	if (entry && !is_leaving && id != EVENT_env_create && says_the_same(&entry->event, event))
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
	struct jfr_batch *event = &writer->context->event;
	struct state_change change = state_change_of(id, values);
	bool is_agent = id == EVENT_java_agent || id == EVENT_native_agent;

	jfr_batch_reset(event);
	jfr_batch_add(event, writer->context->classes[id], values);
	if (event->events.failed)
		return -ENOMEM;

	int64_t time_ns = event->last_time_ns;

	if (id == EVENT_jvm_process)
		writer->pid = value_as_integer(event_field(id, values, "pid"));
	last_ids_note(&writer->last_ids, id, values);
	if (change.kind != STATE_NONE && change.kind != STATE_FACT_END)
		return add_to_state(writer, change, id, event, is_agent && origin == ORIGIN_NEWS,
				    time_ns);
	if (change.kind == STATE_FACT_END) {
		struct state_entry *fact = table_find(writer->entries, change.key);

		jvm_writer_note_loss(writer, fact && fact->is_unwritten, time_ns);
		jvm_writer_remove_entry(writer, fact);
	}
	jvm_writer_note_loss(writer, !queue_history(writer, event, time_ns), time_ns);
	return 0;
}
