/* Prepares a JVM's next write, and concludes it when it has succeeded or failed. */
#include "event/gap.h"
#include "store/jvm_writer_private.h"
#include "util/cleanup.h"
#include "util/clock.h"

#define RETRY_NS NS_PER_S
/* Room for a gap and a checkpoint. */
#define RESERVE_SLACK 512

/* Until it is over, neither its length nor its count is known. */
static void put_gap(struct jvm_writer *writer, int64_t now_ns, bool is_over, struct jfr_batch *out)
{
	struct pending_write *pending = writer->pending;
	char detail[128] = "the repository's disk did not keep up";

	if (writer->loss.error)
		snprintf(detail, sizeof(detail), "the repository could not be written: %s",
			 strerror(-writer->loss.error));

	const struct gap loss = {GAP_DISK_FULL,
				 is_over ? MAX(now_ns - writer->loss.start_ns, 0) : UNKNOWN,
				 is_over ? writer->loss.count : UNKNOWN, detail};
	const struct gap_event gap =
		gap_to_event(&loss, writer->loss.start_ns, writer->pid, writer->ref.jvm_id);
	size_t start = out->events.size;

	jfr_batch_add(out, writer->context->classes[EVENT_gap], gap.values);
	if (is_over)
		pending->reported_loss = writer->loss.count;
	else if (!out->events.failed)
		pending->gap_offset = pending->chunk.size + skip_varint(out, start);
}

static void put_removal_gap(struct jvm_writer *writer, int64_t now_ns, struct jfr_batch *out)
{
	const struct gap loss = {GAP_EXPIRED, MAX(now_ns - writer->removed_ns, 0), UNKNOWN,
				 "the file being written was removed from the repository"};

	jfr_batch_add(
		out, writer->context->classes[EVENT_gap],
		gap_to_event(&loss, writer->removed_ns, writer->pid, writer->ref.jvm_id).values);
}

static bool is_due_to_rotate(const struct jvm_writer *writer, int64_t now_ns)
{
	const struct jvm_writer_context *context = writer->context;

	return writer->chunk.size - writer->opening_size >=
		       MAX(context->chunk_size, writer->opening_size) ||
	       (writer->history_ns && now_ns - writer->history_ns >= context->chunk_age_ns);
}

bool jvm_writer_has_work(const struct jvm_writer *writer, int64_t now_ns)
{
	return writer->history_count > 0 || writer->has_unwritten_entries ||
	       writer->loss.count > 0 || writer->is_closing || is_due_to_rotate(writer, now_ns);
}

static void supersede(struct jvm_writer *writer, uint32_t offset)
{
	if (offset && array_push(&writer->superseded, offset))
		writer->pending->write.error = -ENOMEM;
}

/* A new chunk takes all entries, but for the facts that its first history holds. */
static void put_entries(struct jvm_writer *writer, bool is_new, size_t limit, struct jfr_batch *out)
{
	writer->has_unwritten_entries = false;
	for_each_entry(entry, writer) {
		if (is_new ? entry->batch == writer->batch : !entry->is_unwritten)
			continue;
		if (jfr_batch_size(out) + jfr_batch_size(&entry->event) > limit) {
			writer->has_unwritten_entries = true;
			continue;
		}
		if (!is_new && entry->change.kind != STATE_FACT)
			supersede(writer, entry->offset);
		entry->pending_offset = writer->pending->chunk.size + out->events.size +
					skip_varint(&entry->event, 0);
		entry->was_unwritten = take_value(entry->is_unwritten, false);
		jfr_batch_append(out, &entry->event);
	}
}

static void take_history(struct jvm_writer *writer, struct jfr_batch *out)
{
	struct pending_write *pending = writer->pending;

	jfr_batch_append(out, &writer->history);
	jvm_writer_count_queued(writer, -(ssize_t)jfr_batch_size(&writer->history));
	pending->history = take_value(writer->history, (struct jfr_batch){0});
	pending->history_count = take_value(writer->history_count, 0);
	pending->history_start_ns = writer->history_start_ns;
	pending->batch = writer->batch++;
}

/* With an empty batch for the metadata, so that it is known where the events will lie. */
static void begin_chunk(struct jvm_writer *writer, int64_t now_ns, struct buffer *out)
{
	struct pending_write *pending = writer->pending;
	int64_t start_ns = writer->chunk.size ? writer->chunk.end_ns : now_ns;
	int64_t earliest_ns = MAX(now_ns - NS_PER_S, writer->context->opened_ns);
	struct jfr_batch opening = {0};

	if (!writer->chunk.size && writer->history_count > 0 && writer->ref.number == 0)
		start_ns = MIN(start_ns, MAX(writer->history_start_ns, earliest_ns));
	pending->write.offset = JFR_HEADER_SIZE;
	pending->write.ref.number++;
	/* Names keep their order in time, also after the clock was set back. */
	pending->write.ref.start_ns = MAX(start_ns, writer->ref.start_ns + 1);
	pending->write.ref.is_growing = true;
	pending->chunk = (struct jfr_growing_chunk){.start_ns = start_ns};
	last_ids_put(&writer->last_ids, &opening.events);
	jfr_chunk_put_batch(&pending->chunk, &writer->constants, writer->context->schema, &opening,
			    now_ns, out);
	if (out->failed)
		return;
	/* The header is written last. */
	out->size -= JFR_HEADER_SIZE;
	memmove(out->data, out->data + JFR_HEADER_SIZE, out->size);
}

static void plan_finish(struct jvm_writer *writer, const struct chunk_ref *ref, bool is_last)
{
	struct chunk_write *write = &writer->pending->write;

	write->finished = *ref;
	write->finished.is_growing = false;
	write->finished.is_last = is_last;
	array_for_each(offset, &writer->superseded)
		write->events.failed |= array_push(&write->superseded, *offset) != 0;
}

static void end_write(struct jvm_writer *writer, struct jfr_batch *batch, int64_t now_ns)
{
	struct pending_write *pending = writer->pending;
	struct chunk_write *write = &pending->write;

	jfr_chunk_put_batch(&pending->chunk, &writer->constants, writer->context->schema, batch,
			    now_ns, &write->events);
	write->header = jfr_chunk_header(&pending->chunk, writer->context->schema);
	if (write->events.failed)
		write->error = -ENOMEM;
}

static void fill(struct jvm_writer *writer, int64_t now_ns)
{
	struct pending_write *pending = writer->pending;
	bool is_new =
		!writer->chunk.size || (!writer->is_closing && is_due_to_rotate(writer, now_ns));
	struct jfr_batch batch = {0};

	if (is_new && writer->chunk.size)
		plan_finish(writer, &writer->ref, false);
	if (is_new)
		begin_chunk(writer, now_ns, &pending->write.events);
	else
		supersede(writer, writer->loss.gap_offset);
	put_entries(writer, is_new, SIZE_MAX, &batch);
	if (is_new)
		pending->opening_size = pending->chunk.size + jfr_batch_size(&batch);
	if (writer->removed_ns)
		put_removal_gap(writer, now_ns, &batch);
	if (writer->loss.count > 0)
		put_gap(writer, now_ns, true, &batch);
	take_history(writer, &batch);
	if (writer->is_closing)
		plan_finish(writer, &pending->write.ref, writer->has_ended);
	end_write(writer, &batch, now_ns);
}

static bool owes_gap(const struct jvm_writer *writer)
{
	return writer->loss.count > 0 && !writer->loss.gap_offset;
}

/* Between tries of a full disk, the gap and the state go into the space set aside for them. */
static void fill_reserve(struct jvm_writer *writer, int64_t now_ns)
{
	struct jfr_batch batch = {0};

	writer->pending->write.uses_reserve = true;
	if (owes_gap(writer))
		put_gap(writer, now_ns, false, &batch);
	put_entries(writer, false, CHUNK_RESERVE - RESERVE_SLACK - writer->loss.reserve_used,
		    &batch);
	end_write(writer, &batch, now_ns);
}

struct chunk_write *jvm_writer_prepare(struct jvm_writer *writer, int64_t now_ns)
{
	/* The second test is for a clock that was set back. */
	bool is_waiting =
		now_ns < writer->loss.retry_ns && writer->loss.retry_ns - now_ns <= RETRY_NS;
	bool needs_reserve = writer->chunk.size &&
			     (owes_gap(writer) || writer->has_unwritten_entries) &&
			     writer->loss.reserve_used < CHUNK_RESERVE - RESERVE_SLACK;

	if (writer->pending || !jvm_writer_has_work(writer, now_ns) ||
	    (is_waiting && !needs_reserve))
		return NULL;
	writer->pending = malloc(sizeof(*writer->pending));
	if (!writer->pending)
		return NULL;
	*writer->pending = (struct pending_write){
		.write = {.ref = writer->ref, .offset = writer->chunk.size},
		.chunk = writer->chunk,
		.opening_size = writer->opening_size,
		.superseded_count = writer->superseded.count,
	};
	(is_waiting ? fill_reserve : fill)(writer, now_ns);
	return &writer->pending->write;
}

static void conclude_success(struct jvm_writer *writer, const struct pending_write *pending)
{
	bool is_new = pending->write.offset == JFR_HEADER_SIZE;

	for_each_entry(entry, writer) {
		bool was_written = entry->pending_offset;

		if (was_written || is_new)
			entry->offset = take_value(entry->pending_offset, 0);
		if (was_written && entry->is_leaving && !entry->is_unwritten)
			jvm_writer_remove_entry(writer, entry);
	}
	if (is_new) {
		array_deinit(&writer->superseded);
		writer->history_ns = writer->removed_ns = 0;
	}
	if (!writer->history_ns && (!is_new || pending->history_count > 0))
		writer->history_ns = pending->chunk.end_ns;
	writer->ref = pending->write.ref;
	writer->chunk = pending->chunk;
	writer->opening_size = pending->opening_size;
	writer->is_done = pending->write.finished.number == writer->ref.number;
	if (pending->write.uses_reserve) {
		writer->loss.gap_offset = writer->loss.gap_offset ?: pending->gap_offset;
		writer->loss.reserve_used += pending->write.events.size;
		return;
	}
	/* What was dropped meanwhile starts the next gap. */
	writer->loss = (struct write_loss){
		.count = writer->loss.count - pending->reported_loss,
		.start_ns = pending->reported_loss ? pending->chunk.end_ns : writer->loss.start_ns,
	};
}

void jvm_writer_forget_chunk(struct jvm_writer *writer)
{
	writer->removed_ns = writer->ref.start_ns;
	writer->chunk = (struct jfr_growing_chunk){0};
	writer->opening_size = writer->history_ns = writer->loss.gap_offset = 0;
	writer->has_unwritten_entries = true;
	array_deinit(&writer->superseded);
	key_counts_deinit(&writer->constants);
}

/* Puts a write's history back, before what has come since. */
static void restore_history(struct jvm_writer *writer, struct pending_write *pending)
{
	ssize_t old_size = jfr_batch_size(&writer->history);

	if (pending->history_count == 0)
		return;
	for_each_entry(entry, writer)
		if (entry->batch == pending->batch)
			entry->batch = writer->batch;
	jfr_batch_append(&pending->history, &writer->history);
	writer->history = take_value(pending->history, writer->history);
	jvm_writer_count_queued(writer, (ssize_t)jfr_batch_size(&writer->history) - old_size);
	writer->history_count += take_value(pending->history_count, 0);
	writer->history_start_ns = pending->history_start_ns;
}

static void conclude_failure(struct jvm_writer *writer, struct pending_write *pending,
			     int64_t now_ns)
{
	bool was_removed = pending->write.error == -ENOENT && writer->chunk.size;

	if (was_removed)
		restore_history(writer, pending);

	int64_t lost = pending->history_count;

	for_each_entry(entry, writer) {
		bool was_history = entry->batch && entry->batch == pending->batch;

		lost -= was_history;
		if ((take_value(entry->pending_offset, 0) && entry->was_unwritten) || was_history)
			entry->is_unwritten = writer->has_unwritten_entries = true;
	}
	writer->superseded.count = pending->superseded_count;
	key_counts_deinit(&writer->constants);
	jvm_writer_note_loss(writer, lost, pending->history_start_ns);
	if (was_removed) {
		jvm_writer_forget_chunk(writer);
		return;
	}
	if (pending->write.uses_reserve) {
		writer->loss.reserve_used = CHUNK_RESERVE;
		return;
	}
	writer->loss.error = pending->write.error;
	writer->loss.retry_ns = now_ns + RETRY_NS;
}

void jvm_writer_conclude(struct jvm_writer *writer, int64_t now_ns)
{
	struct pending_write *pending = take_ptr(writer->pending);

	if (pending && pending->write.error)
		conclude_failure(writer, pending, now_ns);
	else if (pending)
		conclude_success(writer, pending);
	pending_write_free(pending);
}
