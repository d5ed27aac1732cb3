/* What a track writes, and what follows when that succeeds or fails. */
#include "event/gap.h"
#include "store/track_private.h"
#include "util/cleanup.h"
#include "util/clock.h"

#define RETRY_NS NS_PER_S
/* Room for a gap and a checkpoint. */
#define RESERVE_SLACK 512

/* Until it is over, neither its length nor its count is known. */
static void put_gap(struct track *track, int64_t now_ns, bool is_over, struct buffer *out)
{
	struct track_flight *flight = track->flight;
	char detail[128] = "the repository's disk did not keep up";

	if (track->loss.error)
		snprintf(detail, sizeof(detail), "the repository could not be written: %s",
			 strerror(-track->loss.error));

	const struct gap loss = {GAP_DISK_FULL,
				 is_over ? MAX(now_ns - track->loss.start_ns, 0) : UNKNOWN,
				 is_over ? track->loss.count : UNKNOWN, detail};
	const struct gap_event gap =
		gap_to_event(&loss, track->loss.start_ns, track->pid, track->ref.jvm_id);
	const struct buffer *record = track_encode(track->context, EVENT_gap, gap.values);

	out->failed |= !record;
	if (!record)
		return;
	if (is_over)
		flight->reported_loss = track->loss.count;
	else
		flight->gap_offset =
			flight->chunk.size + out->size + track_skip_varint(record->data, 0);
	buffer_append(out, record->data, record->size);
}

static bool is_due_to_rotate(const struct track *track, int64_t now_ns)
{
	const struct track_context *context = track->context;

	return track->chunk.size - track->opening_size >=
		       MAX(context->chunk_size, track->opening_size) ||
	       (track->history_ns && now_ns - track->history_ns >= context->chunk_age_ns);
}

bool track_has_work(const struct track *track, int64_t now_ns)
{
	return track->history_count > 0 || track->has_unwritten_entries || track->loss.count > 0 ||
	       track->is_closing || is_due_to_rotate(track, now_ns);
}

static void supersede(struct track *track, uint32_t offset)
{
	if (offset && array_push(&track->superseded, offset))
		track->flight->write.error = -ENOMEM;
}

/* A new chunk takes all entries, but for the facts that its first history holds. */
static void put_entries(struct track *track, bool is_new, size_t limit, struct buffer *out)
{
	track->has_unwritten_entries = false;
	for_each_entry(entry, track) {
		if (is_new ? entry->batch == track->batch : !entry->is_unwritten)
			continue;
		if (out->size + entry->size > limit) {
			track->has_unwritten_entries = true;
			continue;
		}
		if (!is_new && entry->standing.role != ROLE_FACT)
			supersede(track, entry->offset);
		entry->flight_offset = track->flight->chunk.size + out->size + entry->type_offset;
		entry->was_unwritten = take_value(entry->is_unwritten, false);
		buffer_append(out, entry->record, entry->size);
	}
}

static void take_history(struct track *track, struct buffer *out)
{
	struct track_flight *flight = track->flight;

	buffer_append(out, track->history.data, track->history.size);
	track_count_queued(track, -(ssize_t)track->history.size);
	buffer_deinit(&track->history);
	flight->history_count = take_value(track->history_count, 0);
	flight->history_start_ns = track->history_start_ns;
	flight->batch = track->batch++;
}

/* With an empty batch for the metadata, so that it is known where the records will lie. */
static void begin_chunk(struct track *track, int64_t now_ns, struct buffer *out)
{
	struct track_flight *flight = track->flight;
	int64_t start_ns = track->chunk.size ? track->chunk.end_ns : now_ns;
	struct jfr_batch opening = {0};

	if (!track->chunk.size && track->history_count > 0 && track->ref.number == 0)
		start_ns = MIN(start_ns, MAX(track->history_start_ns, now_ns - NS_PER_S));
	flight->write.offset = JFR_WRITER_HEADER_SIZE;
	flight->write.ref.number++;
	flight->write.ref.start_ns = start_ns;
	flight->write.ref.is_growing = true;
	flight->chunk = (struct jfr_growing_chunk){.start_ns = start_ns};
	marks_put(&track->marks, &opening.events);
	jfr_chunk_put_batch(&flight->chunk, track->context->schema, &opening, now_ns, out);
	if (out->failed)
		return;
	/* The header is written last. */
	out->size -= JFR_WRITER_HEADER_SIZE;
	memmove(out->data, out->data + JFR_WRITER_HEADER_SIZE, out->size);
}

static void plan_finish(struct track *track, const struct chunk_ref *ref, bool is_last)
{
	struct chunk_write *write = &track->flight->write;

	write->finished = *ref;
	write->finished.is_growing = false;
	write->finished.is_last = is_last;
	array_for_each(offset, &track->superseded)
		write->records.failed |= array_push(&write->superseded, *offset) != 0;
}

static void seal(struct track *track, struct jfr_batch *batch, int64_t now_ns)
{
	struct track_flight *flight = track->flight;
	struct chunk_write *write = &flight->write;

	jfr_chunk_put_batch(&flight->chunk, track->context->schema, batch, now_ns, &write->records);
	jfr_chunk_put_header(&flight->chunk, 0, &write->header);
	if (write->records.failed || write->header.failed)
		write->error = -ENOMEM;
}

static void fill(struct track *track, int64_t now_ns)
{
	struct track_flight *flight = track->flight;
	bool is_new = !track->chunk.size || (!track->is_closing && is_due_to_rotate(track, now_ns));
	struct jfr_batch batch = {0};

	if (is_new && track->chunk.size)
		plan_finish(track, &track->ref, false);
	if (is_new)
		begin_chunk(track, now_ns, &flight->write.records);
	else
		supersede(track, track->loss.gap_offset);
	put_entries(track, is_new, SIZE_MAX, &batch.events);
	if (is_new)
		flight->opening_size = flight->chunk.size + batch.events.size;
	if (track->loss.count > 0)
		put_gap(track, now_ns, true, &batch.events);
	take_history(track, &batch.events);
	if (track->is_closing)
		plan_finish(track, &flight->write.ref, track->has_ended);
	seal(track, &batch, now_ns);
}

static bool owes_gap(const struct track *track)
{
	return track->loss.count > 0 && !track->loss.gap_offset;
}

/* Between tries of a full disk, the gap and what stands go into the space set aside for them. */
static void fill_reserve(struct track *track, int64_t now_ns)
{
	struct jfr_batch batch = {0};

	track->flight->write.uses_reserve = true;
	if (owes_gap(track))
		put_gap(track, now_ns, false, &batch.events);
	put_entries(track, false, CHUNK_RESERVE - RESERVE_SLACK - track->loss.reserve_used,
		    &batch.events);
	seal(track, &batch, now_ns);
}

struct chunk_write *track_prepare(struct track *track, int64_t now_ns)
{
	/* The second test is for a clock that was set back. */
	bool is_waiting =
		now_ns < track->loss.retry_ns && track->loss.retry_ns - now_ns <= RETRY_NS;
	bool needs_reserve = track->chunk.size &&
			     (owes_gap(track) || track->has_unwritten_entries) &&
			     track->loss.reserve_used < CHUNK_RESERVE - RESERVE_SLACK;

	if (track->flight || !track_has_work(track, now_ns) || (is_waiting && !needs_reserve))
		return NULL;
	track->flight = malloc(sizeof(*track->flight));
	if (!track->flight)
		return NULL;
	*track->flight = (struct track_flight){
		.write = {.ref = track->ref, .offset = track->chunk.size},
		.chunk = track->chunk,
		.opening_size = track->opening_size,
		.superseded_count = track->superseded.count,
	};
	(is_waiting ? fill_reserve : fill)(track, now_ns);
	return &track->flight->write;
}

static void conclude_success(struct track *track, const struct track_flight *flight)
{
	bool is_new = flight->write.offset == JFR_WRITER_HEADER_SIZE;

	for_each_entry(entry, track) {
		bool was_written = entry->flight_offset;

		if (was_written || is_new)
			entry->offset = take_value(entry->flight_offset, 0);
		if (was_written && entry->is_leaving && !entry->is_unwritten)
			track_remove_entry(track, entry);
	}
	if (is_new) {
		array_deinit(&track->superseded);
		track->history_ns = 0;
	}
	if (!track->history_ns && (!is_new || flight->history_count > 0))
		track->history_ns = flight->chunk.end_ns;
	track->ref = flight->write.ref;
	track->chunk = flight->chunk;
	track->opening_size = flight->opening_size;
	track->is_done = flight->write.finished.number == track->ref.number;
	if (flight->write.uses_reserve) {
		track->loss.gap_offset = track->loss.gap_offset ?: flight->gap_offset;
		track->loss.reserve_used += flight->write.records.size;
		return;
	}
	/* What was dropped meanwhile starts the next gap. */
	track->loss = (struct track_loss){
		.count = track->loss.count - flight->reported_loss,
		.start_ns = flight->reported_loss ? flight->chunk.end_ns : track->loss.start_ns,
	};
}

static void conclude_failure(struct track *track, const struct track_flight *flight, int64_t now_ns)
{
	int64_t lost = flight->history_count;

	for_each_entry(entry, track) {
		bool was_history = entry->batch && entry->batch == flight->batch;

		lost -= was_history;
		if ((take_value(entry->flight_offset, 0) && entry->was_unwritten) || was_history)
			entry->is_unwritten = track->has_unwritten_entries = true;
	}
	track->superseded.count = flight->superseded_count;
	track_note_loss(track, lost, flight->history_start_ns);
	/* Someone has removed the chunk. */
	if (flight->write.error == -ENOENT && track->chunk.size) {
		track->chunk = (struct jfr_growing_chunk){0};
		track->opening_size = track->history_ns = track->loss.gap_offset = 0;
		track->has_unwritten_entries = true;
		array_deinit(&track->superseded);
	}
	if (flight->write.uses_reserve) {
		track->loss.reserve_used = CHUNK_RESERVE;
		return;
	}
	track->loss.error = flight->write.error;
	track->loss.retry_ns = now_ns + RETRY_NS;
}

void track_conclude(struct track *track, int64_t now_ns)
{
	struct track_flight *flight = take_ptr(track->flight);

	if (flight && flight->write.error)
		conclude_failure(track, flight, now_ns);
	else if (flight)
		conclude_success(track, flight);
	track_flight_free(flight);
}
