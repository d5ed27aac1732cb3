#include "store/replay.h"

#include "event/emitter.h"
#include "event/gap.h"
#include "store/chunk_reader.h"
#include "util/progress.h"

struct replay {
	struct chunk_reader reader;
	const struct stored_jvm *jvm;
	const struct selection *selection;
	struct emitter *emitter;
	struct state_table state;
	bool has_unsent_facts;
};

static int64_t start_of(const struct jvmsnoop_value *values)
{
	return value_as_integer(values[0]);
}

/* Of an event that reaches into the window, or of a gap that has no known end. */
static bool lasts_until(enum event_id id, const struct jvmsnoop_value *values, int64_t time_ns)
{
	if (start_of(values) >= time_ns)
		return true;

	int64_t duration_ns = value_as_integer(event_field(id, values, "duration")), end_ns;

	if (duration_ns == UNKNOWN)
		return id == EVENT_gap && state_change_of(id, values).kind == STATE_LATEST;
	return __builtin_add_overflow(start_of(values), duration_ns, &end_ns) || end_ns >= time_ns;
}

static int send_state_event(struct replay *replay, struct state_event *event)
{
	event->is_sent = true;
	return emitter_send(replay->emitter, event->id, event->values);
}

/* It comes first. Where a chunk is too damaged to have it, that of the newest serves. */
static int ensure_process(struct replay *replay)
{
	const struct jvmsnoop_value *values =
		state_table_first(&replay->jvm->state, EVENT_jvm_process);

	if (replay->state.first || !values)
		return 0;
	return replay->reader.visit(&replay->reader, EVENT_jvm_process, values);
}

/* A later collector may have found names that the first did not. */
static void complete_process(const struct replay *replay, const struct jvmsnoop_value *first,
			     struct jvm_process_event *ret)
{
	const struct jvmsnoop_value *newest =
		state_table_first(&replay->jvm->state, EVENT_jvm_process);

	for (size_t i = 0; i < event_types[EVENT_jvm_process].field_count; i++)
		ret->values[i] = first[i].kind || !newest ? first[i] : newest[i];
}

/* Facts from before the window wait, as each may yet be replaced or released before it opens. */
static int send_earlier_facts(struct replay *replay)
{
	int error = 0;

	if (!take_value(replay->has_unsent_facts, false))
		return 0;
	state_table_for_each(event, &replay->state)
		if (!error && event->change.kind == STATE_FACT && !event->is_sent)
			error = send_state_event(replay, event);
	return error;
}

/* A gap of unwatched processes lies in some JVM's chunk, but is not about that JVM. */
static bool is_chosen(const struct selection *selection, enum event_id id,
		      const struct jvmsnoop_value *values)
{
	return id != EVENT_gap || gap_from_event((const void *)values).scope != GAP_OF_UNWATCHED ||
	       !selection_names_jvms(selection);
}

static int take_history(struct replay *replay, enum event_id id,
			const struct jvmsnoop_value *values)
{
	if (!is_chosen(replay->selection, id, values) ||
	    start_of(values) > replay->selection->until_ns ||
	    !lasts_until(id, values, replay->selection->since_ns))
		return 0;
	return send_earlier_facts(replay) ?: emitter_send(replay->emitter, id, values);
}

static int take_fact(struct replay *replay, struct state_change change, enum event_id id,
		     const struct jvmsnoop_value *values)
{
	struct state_event *event = state_table_find(&replay->state, change.key);
	bool is_early = start_of(values) < replay->selection->since_ns;

	if ((event && start_of(event->values) == start_of(values)) ||
	    start_of(values) > replay->selection->until_ns)
		return 0;

	int error = is_early ? 0 : send_earlier_facts(replay);

	if (error || !(event = state_table_put(&replay->state, change, id, values)))
		return error ?: -ENOMEM;
	replay->has_unsent_facts |= is_early;
	return is_early ? 0 : send_state_event(replay, event);
}

static int take_event(struct chunk_reader *reader, enum event_id id,
		      const struct jvmsnoop_value *values)
{
	struct replay *replay = container_of(reader, struct replay, reader);
	struct state_change change = state_change_of(id, values);
	struct jvm_process_event process;
	struct state_event *event;
	int error = id == EVENT_jvm_process ? 0 : ensure_process(replay);

	if (error)
		return error;
	switch (change.kind) {
	case STATE_IDENTITY:
		if (state_table_find(&replay->state, change.key))
			return 0;
		if (id == EVENT_jvm_process) {
			complete_process(replay, values, &process);
			values = process.values;
		}
		event = state_table_put(&replay->state, change, id, values);
		return event ? send_state_event(replay, event) : -ENOMEM;
	case STATE_LATEST:
		return state_table_put(&replay->state, change, id, values) ? 0 : -ENOMEM;
	case STATE_FACT:
		return take_fact(replay, change, id, values);
	case STATE_FACT_END:
		error = take_history(replay, id, values);
		if (start_of(values) <= replay->selection->until_ns)
			state_table_remove(&replay->state, change.key);
		return error;
	default:
		return take_history(replay, id, values);
	}
}

static bool was_current_in_window(const struct state_event *event,
				  const struct selection *selection)
{
	const struct jvmsnoop_value *values = event->values;
	int64_t disposal_ns = value_as_integer(event_field(event->id, values, "disposalTime"));

	switch (event->id) {
	case EVENT_java_agent:
	case EVENT_native_agent:
		return value_as_integer(event_field(event->id, values, "initializationTime")) <=
			       selection->until_ns &&
		       (disposal_ns == UNKNOWN || disposal_ns >= selection->since_ns);
	case EVENT_agent_library:
		return true;
	case EVENT_gap:
		return start_of(values) <= selection->until_ns &&
		       lasts_until(event->id, values, selection->since_ns);
	default:
		return start_of(values) <= selection->until_ns;
	}
}

static int send_latest(struct replay *replay, bool exit)
{
	int error = 0;

	state_table_for_each(event, &replay->state)
		if (!error && event->change.kind == STATE_LATEST &&
		    (event->id == EVENT_jvm_exit) == exit &&
		    was_current_in_window(event, replay->selection))
			error = send_state_event(replay, event);
	return error;
}

/* `end_ns` may be UNKNOWN. */
static int send_gap(struct replay *replay, int64_t start_ns, int64_t end_ns, enum gap_reason reason,
		    const char *detail)
{
	const struct selection *selection = replay->selection;

	if (start_ns > selection->until_ns || (end_ns != UNKNOWN && end_ns < selection->since_ns))
		return 0;

	const struct gap gap = {reason, end_ns >= start_ns ? end_ns - start_ns : UNKNOWN, UNKNOWN,
				detail};

	return emit_gap(replay->emitter, &gap, start_ns, replay->jvm->pid, replay->jvm->id);
}

static int send_missing(struct replay *replay, size_t index, bool was_removed)
{
	const struct stored_jvm *jvm = replay->jvm;
	const struct chunk_ref *ref = &jvm->chunks[index];
	int64_t earlier_ns = index > 0 ? ref[-1].start_ns : MAX(jvm->start_ns, 0);
	int64_t next_ns = index + 1 < jvm->chunk_count ? ref[1].start_ns : UNKNOWN;
	/* The numbers may have begun again. */
	uint64_t earlier = index > 0 && ref[-1].number < ref->number ? ref[-1].number : 0;

	if (!was_removed && ref->number <= earlier + 1)
		return 0;
	return send_gap(replay, was_removed ? ref->start_ns : earlier_ns,
			was_removed ? next_ns : ref->start_ns, GAP_EXPIRED,
			"these chunks are no longer in the repository");
}

static int replay_chunk(struct replay *replay, struct archive *archive, size_t index,
			bool *is_partial)
{
	const struct stored_jvm *jvm = replay->jvm;
	const struct chunk_ref *ref = &jvm->chunks[index];

	replay->reader.is_quiet = index >= jvm->first_loaded;

	int error = chunk_read(&replay->reader, archive, ref);

	error = error ?: ensure_process(replay);
	error = error ?: send_missing(replay, index, replay->reader.outcome == CHUNK_REMOVED);
	if (error || replay->reader.outcome != CHUNK_DAMAGED)
		return error;
	*is_partial = true;
	return send_gap(replay, ref->start_ns,
			index + 1 < jvm->chunk_count ? ref[1].start_ns : UNKNOWN, GAP_DAMAGED_FILE,
			"a chunk of the repository could not be read in full");
}

struct chunk_range {
	size_t first, last;
};

static struct chunk_range chunks_in_window(const struct stored_jvm *jvm,
					   const struct selection *selection)
{
	const struct chunk_ref *chunks = jvm->chunks;
	size_t first = 0;

	/* Also the one before the window's first, in case that is empty or damaged. */
	while (first + 2 < jvm->chunk_count && chunks[first + 2].start_ns < selection->since_ns)
		first++;

	size_t last = first;

	/* An event is stored when it ends, so the chunk after the window may hold some. */
	while (last + 1 < jvm->chunk_count &&
	       chunks[last].start_ns - STORE_LAG_NS <= selection->until_ns)
		last++;
	return (struct chunk_range){first, last};
}

static int replay_chunks(struct replay *replay, struct archive *archive, bool *is_partial)
{
	const struct chunk_range range = chunks_in_window(replay->jvm, replay->selection);
	int error = 0;

	for (size_t i = range.first; !error && i <= range.last; i++)
		error = replay_chunk(replay, archive, i, is_partial);
	return error;
}

static void expect_chunks(struct archive *archive, const struct catalog *catalog,
			  const struct selection *selection)
{
	_cleanup_array_ struct chunk_list chunks = {0};
	int error = 0;

	if (!archive->expect)
		return;
	array_for_each(jvm, &catalog->jvms) {
		const struct chunk_range range = chunks_in_window(jvm, selection);

		for (size_t i = range.first; !error && i <= range.last; i++)
			error = array_push(&chunks, jvm->chunks[i]);
	}
	archive->expect(archive, &chunks);
}

static int replay_jvm(struct archive *archive, const struct stored_jvm *jvm,
		      const struct selection *selection, struct emitter *emitter, bool *is_partial)
{
	struct replay replay = {{.visit = take_event}, jvm, selection, emitter};
	int error = replay_chunks(&replay, archive, is_partial);

	error = error ?: send_earlier_facts(&replay);
	if (!error && jvm->status == STORED_UNKNOWN && !jvm->chunks[jvm->chunk_count - 1].is_last)
		error = send_gap(&replay, MAX(jvm->seen_ns - STORE_LAG_NS, jvm->start_ns), UNKNOWN,
				 GAP_COLLECTOR_DOWN,
				 "it was still running when its collector stopped");
	error = error ?: send_latest(&replay, false) ?: send_latest(&replay, true);
	state_table_deinit(&replay.state);
	return error;
}

int replay_catalog(struct archive *archive, const struct catalog *catalog,
		   const struct selection *selection, struct chain *chain, bool ends_jvms,
		   bool *is_partial)
{
	_cleanup_(emitter_deinit) struct emitter emitter;
	int error = 0;

	emitter_init(&emitter, chain->first);
	expect_chunks(archive, catalog, selection);

	PROGRESS_STEP(progress, "reading the JVMs' events", catalog->jvms.count);

	array_for_each(jvm, &catalog->jvms) {
		progress.done = jvm - catalog->jvms.items;
		error = error ?: replay_jvm(archive, jvm, selection, &emitter, is_partial);
		if (!error && ends_jvms)
			error = chain_end_jvm(chain, jvm->id);
	}
	return error;
}
