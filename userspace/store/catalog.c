#include "store/catalog.h"

#include "store/chunk_reader.h"
#include "util/progress.h"
#include "util/text.h"

/* A JVM's first chunks may be from a release without breakdowns, and there may be many. */
#define BREAKDOWN_SEARCH_CHUNKS 2

struct loading {
	struct chunk_reader reader;
	struct stored_jvm *jvm;
};

static int compare_jvms(const void *left, const void *right)
{
	const struct stored_jvm *a = left, *b = right;
	int64_t a_ns = a->chunks->start_ns, b_ns = b->chunks->start_ns;

	return (a_ns > b_ns) - (a_ns < b_ns) ?: strcmp(a->id, b->id);
}

static int group_chunks(struct catalog *catalog)
{
	for (size_t first = 0; first < catalog->chunks.count;) {
		struct stored_jvm *jvm = array_append(&catalog->jvms);

		if (!jvm)
			return log_error(-ENOMEM, "out of memory");
		jvm->chunks = &catalog->chunks.items[first];
		jvm->id = jvm->chunks->jvm_id;
		jvm->chunk_count = chunk_list_run(&catalog->chunks, first);
		for (size_t i = 0; i < jvm->chunk_count; i++)
			jvm->disk_size += jvm->chunks[i].disk_size;
		first += jvm->chunk_count;
	}
	if (catalog->jvms.count > 0)
		qsort(catalog->jvms.items, catalog->jvms.count, sizeof(struct stored_jvm),
		      compare_jvms);
	return 0;
}

int catalog_init(struct catalog *catalog, struct archive *archive)
{
	int error = archive->list(archive, &catalog->chunks);

	chunk_list_sort(&catalog->chunks);
	return error ?: group_chunks(catalog);
}

int catalog_init_unended(struct catalog *catalog, struct archive *archive)
{
	_cleanup_array_ struct chunk_list all = {0};
	int error = archive->list(archive, &all);

	chunk_list_sort(&all);
	for (size_t first = 0, end; !error && first < all.count; first = end) {
		end = first + chunk_list_run(&all, first);
		for (size_t i = first; !all.items[end - 1].is_last && i < end; i++)
			if (array_push(&catalog->chunks, all.items[i]))
				return log_error(-ENOMEM, "out of memory");
	}
	return error ?: group_chunks(catalog);
}

void catalog_deinit(struct catalog *catalog)
{
	array_for_each(jvm, &catalog->jvms)
		state_table_deinit(&jvm->state);
	array_deinit(&catalog->jvms);
	array_deinit(&catalog->chunks);
}

/* One from before the JVM had a heap has no rows to compare with. */
static void note_first_breakdown(struct stored_breakdown *first, enum event_id id,
				 const struct jvmsnoop_value *values)
{
	const struct resident_memory_event *event = (const void *)values;

	if (id != EVENT_resident_memory || first->time_ns || !event->javaHeap.kind)
		return;
	first->time_ns = MAX(value_as_integer(event->startTime), 0);
	resident_memory_from_event(event, &first->memory);
}

static int update_state(struct chunk_reader *reader, enum event_id id,
			const struct jvmsnoop_value *values)
{
	struct stored_jvm *jvm = container_of(reader, struct loading, reader)->jvm;
	struct state_table *state = &jvm->state;
	struct state_change change = state_change_of(id, values);

	note_first_breakdown(&jvm->first_breakdown, id, values);
	if (change.kind == STATE_FACT_END || event_field(id, values, "disposalTime").kind)
		state_table_remove(state, change.key);
	else if (change.kind != STATE_NONE && !state_table_put(state, change, id, values))
		return -ENOMEM;
	return 0;
}

static enum stored_status status_of(const struct stored_jvm *jvm, const struct archive *archive)
{
	const struct chunk_ref *newest = &jvm->chunks[jvm->chunk_count - 1];

	if (state_table_first(&jvm->state, EVENT_jvm_exit))
		return STORED_EXITED;
	if (newest->is_last)
		return jvm->is_damaged ? STORED_UNKNOWN : STORED_GONE;
	return newest->is_growing && archive->is_live ? STORED_RUNNING : STORED_UNKNOWN;
}

int stored_jvm_load(struct stored_jvm *jvm, struct archive *archive)
{
	struct loading loading = {{.visit = update_state}, jvm};
	const struct jvm_process_event *process = NULL;

	for (size_t i = jvm->chunk_count; !process && i-- > 0;) {
		state_table_deinit(&jvm->state);
		jvm->first_breakdown.time_ns = 0;
		if (chunk_read(&loading.reader, archive, &jvm->chunks[i]))
			return log_error(-ENOMEM, "out of memory");
		jvm->first_loaded = i;
		jvm->is_damaged |= loading.reader.outcome == CHUNK_DAMAGED;
		process = state_table_first(&jvm->state, EVENT_jvm_process);
	}
	jvm->last_ids = loading.reader.last_ids;
	jvm->seen_ns = loading.reader.end_ns;
	jvm->pid = process ? value_as_integer(process->pid) : UNKNOWN;
	jvm->start_ns = process ? value_as_integer(process->processStartTime) : UNKNOWN;
	jvm->status = status_of(jvm, archive);
	return 0;
}

struct breakdown_search {
	struct chunk_reader reader;
	struct stored_breakdown found;
};

static int stop_at_breakdown(struct chunk_reader *reader, enum event_id id,
			     const struct jvmsnoop_value *values)
{
	struct breakdown_search *search = container_of(reader, struct breakdown_search, reader);

	note_first_breakdown(&search->found, id, values);
	return search->found.time_ns ? -ECANCELED : 0;
}

int stored_jvm_first_breakdown(const struct stored_jvm *jvm, struct archive *archive,
			       struct stored_breakdown *ret)
{
	struct breakdown_search search = {{.visit = stop_at_breakdown, .is_quiet = true}};
	size_t count = MIN(jvm->first_loaded, BREAKDOWN_SEARCH_CHUNKS);

	for (size_t i = 0; i < count && !search.found.time_ns; i++)
		if (chunk_read(&search.reader, archive, &jvm->chunks[i]) == -ENOMEM)
			return log_error(-ENOMEM, "out of memory");
	*ret = search.found.time_ns ? search.found : jvm->first_breakdown;
	return 0;
}

static bool is_chosen(const struct stored_jvm *jvm, const struct selection *selection)
{
	const struct jvm_process_event *process = state_table_first(&jvm->state, EVENT_jvm_process);
	const struct jvm_exit_event *exit = state_table_first(&jvm->state, EVENT_jvm_exit);
	int64_t end_ns = exit			      ? value_as_integer(exit->startTime)
			 : jvm->status == STORED_GONE ? jvm->seen_ns
						      : INT64_MAX;

	return process && selection_has_process(selection, process) &&
	       jvm->start_ns <= selection->until_ns && end_ns >= selection->since_ns;
}

/* A repository may hold a great many JVMs. */
static void keep_description(struct state_table *state)
{
	struct state_event *event, *next;

	HASH_ITER(hh, state->first, event, next)
		if (event->change.kind != STATE_IDENTITY && event->id != EVENT_jvm_exit &&
		    event->id != EVENT_resident_memory)
			state_table_remove(state, event->change.key);
}

static void expect_newest_chunks(const struct catalog *catalog, struct archive *archive,
				 const struct selection *selection)
{
	_cleanup_array_ struct chunk_list chunks = {0};

	if (!archive->expect)
		return;
	array_for_each(jvm, &catalog->jvms)
		if (selection_has_jvm_id(selection, jvm->id) &&
		    array_push(&chunks, jvm->chunks[jvm->chunk_count - 1]))
			break;
	archive->expect(archive, &chunks);
}

void catalog_expect_first_breakdowns(const struct catalog *catalog, struct archive *archive)
{
	_cleanup_array_ struct chunk_list chunks = {0};

	if (!archive->expect)
		return;
	array_for_each(jvm, &catalog->jvms)
		if (jvm->first_loaded > 0 &&
		    state_table_first(&jvm->state, EVENT_resident_memory) &&
		    array_push(&chunks, jvm->chunks[0]))
			break;
	archive->expect(archive, &chunks);
}

int catalog_select(struct catalog *catalog, struct archive *archive,
		   const struct selection *selection, bool *ret_is_partial)
{
	size_t chosen = 0;

	*ret_is_partial = false;
	expect_newest_chunks(catalog, archive, selection);

	PROGRESS_STEP(progress, "finding the JVMs", catalog->jvms.count);

	array_for_each(jvm, &catalog->jvms) {
		progress.done = jvm - catalog->jvms.items;
		if (!selection_has_jvm_id(selection, jvm->id))
			continue;

		int error = stored_jvm_load(jvm, archive);

		if (error)
			return error;
		/* One that cannot be told may be among those that were asked for. */
		*ret_is_partial |=
			jvm->is_damaged && (jvm->pid == UNKNOWN || is_chosen(jvm, selection));
		if (!is_chosen(jvm, selection)) {
			state_table_deinit(&jvm->state);
			continue;
		}
		keep_description(&jvm->state);

		struct stored_jvm moved = take_value(*jvm, (struct stored_jvm){0});

		catalog->jvms.items[chosen++] = moved;
	}
	catalog->jvms.count = chosen;
	return 0;
}
