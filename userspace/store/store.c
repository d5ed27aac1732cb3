#include "store/store.h"

#include <sys/eventfd.h>

#include "event/forward.h"
#include "store/disk.h"
#include "store/jvm_writer.h"
#include "util/clock.h"
#include "util/text.h"

/* Long enough for a burst to become one write, and well within STORE_LAG_NS. */
#define WRITE_DELAY_NS (200 * NS_PER_MS)
#define HEARTBEAT_NS (5 * NS_PER_S)
/* How often, at most, we look whether the chunks of quiet JVMs are still there. */
#define CHECK_PERIOD_NS NS_PER_S
#define SMALLEST_CHUNK (32 << 10)
#define LARGEST_CHUNK (4 << 20)
#define LONGEST_CHUNK_NS (3600 * NS_PER_S)
/* What the file system takes for a new chunk, beyond its bytes. */
#define CHUNK_OVERHEAD 8192
/* JVMs that have ended, and wait for a full or slow disk. */
#define MAX_ENDED_JVMS 1024

struct store {
	struct jvmsnoop_stage stage;
	struct store_source *source;
	struct store_limits limits;
	struct jvm_writer_context context;
	struct jvm_writer *writers;
	int64_t events;
	size_t ended_count;

	struct disk disk;
	struct loop_source on_due, on_written;
	bool is_due_soon, has_pending_writes;
	int error; /* of the disk, as last logged */
	int repository_error;
	int64_t check_due_ns;

	/* Since the last sweep began. */
	int64_t growth, finished_ns;
	bool owes_sweep;
};

struct store_sink {
	struct forward_sink forward;
	enum event_id id;
	enum event_origin origin;
	int jvm_id; /* the index of that field */
};

#define for_each_writer(writer, store)                             \
	for (struct jvm_writer *writer = (store)->writers, *next_; \
	     writer && (next_ = writer->hh.next, true); writer = next_)

static struct store *store_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct store, stage);
}

static struct jvm_writer *find_writer(const struct store *store, const char *jvm_id)
{
	struct jvm_writer *writer;

	HASH_FIND_STR(store->writers, jvm_id, writer);
	return writer;
}

static struct jvm_writer *obtain_writer(struct store *store, const char *jvm_id)
{
	struct jvm_writer *writer = find_writer(store, jvm_id);

	if (writer || !(writer = jvm_writer_new(&store->context, jvm_id)))
		return writer;
	HASH_ADD_STR(store->writers, ref.jvm_id, writer);
	if (!table_added(writer))
		jvm_writer_free(take_ptr(writer));
	return writer;
}

static void remove_writer(struct store *store, struct jvm_writer *writer)
{
	if (!store->writers)
		return;
	store->ended_count -= writer->has_ended;
	HASH_DEL(store->writers, writer);
	jvm_writer_free(writer);
}

static void write_soon(struct store *store)
{
	if (!take_value(store->is_due_soon, true))
		loop_set_timer(&store->on_due, clock_monotonic_ns() + WRITE_DELAY_NS);
}

static void sweep_if_due(struct store *store, int64_t now_ns)
{
	struct disk *disk = &store->disk;

	/* A repository that we could not renew may be another collector's by now. */
	if (disk->is_sweeping || disk->repository->is_quiet)
		return;

	/* Where growing chunks alone exceed the limit, there is nothing to find each time. */
	bool is_too_large = disk->swept.size + store->growth > store->limits.max_size &&
			    store->growth > store->limits.max_size / 100;
	int64_t expiry_ns =
		store->finished_ns ? store->finished_ns + store->limits.max_age_ns : INT64_MAX;

	if (!take_value(store->owes_sweep, false) && !is_too_large &&
	    now_ns - store->context.chunk_age_ns / 8 < MIN(expiry_ns, disk->swept.expiry_ns))
		return;
	store->growth = store->finished_ns = 0;
	disk->limits = store->limits;
	disk_start_sweeping(disk);
}

static void report_state(struct store *store)
{
	const char *path = store->disk.repository->path;
	int error = 0;

	for_each_writer(writer, store)
		error = error ?: writer->loss.error;
	if (error && !store->error)
		log_message("cannot write to %s: %s; events are counted and dropped until it works",
			    path, strerror(-error));
	else if (!error && store->error)
		log_message("writing to %s again", path);
	store->error = error;
}

static void conclude_checks(struct store *store)
{
	struct disk *disk = &store->disk;

	array_for_each(check, &disk->checks) {
		struct jvm_writer *writer =
			check->is_gone ? find_writer(store, check->ref.jvm_id) : NULL;

		if (writer)
			jvm_writer_forget_chunk(writer);
	}
	array_deinit(&disk->checks);
	store->repository_error = disk->error;
	if (disk->was_renewed) {
		store->owes_sweep = true;
		store->check_due_ns = 0;
		write_soon(store);
	}
}

static void plan_checks(struct store *store)
{
	int64_t now_ns = clock_monotonic_ns();

	if (now_ns < store->check_due_ns)
		return;
	store->check_due_ns = now_ns + CHECK_PERIOD_NS;
	for_each_writer(writer, store)
		if (!writer->pending && writer->chunk.size &&
		    array_push(&store->disk.checks, (struct chunk_check){writer->ref}))
			return;
}

static void conclude_writes(struct store *store)
{
	int64_t now_ns = clock_wall_ns();

	if (!take_value(store->has_pending_writes, false))
		return;
	array_for_each(each, &store->disk.writes) {
		const struct chunk_write *write = *each;

		if (write->error)
			continue;
		store->growth += write->events.size;
		if (write->offset == JFR_HEADER_SIZE)
			store->growth +=
				CHUNK_OVERHEAD + (write->finished.number ? 0 : CHUNK_RESERVE);
		if (write->finished.number && !store->finished_ns)
			store->finished_ns = now_ns;
	}
	array_deinit(&store->disk.writes);
	conclude_checks(store);
	for_each_writer(writer, store) {
		jvm_writer_conclude(writer, now_ns);
		if (writer->is_done)
			remove_writer(store, writer);
		else if (jvm_writer_has_work(writer, now_ns))
			write_soon(store);
	}
	report_state(store);
	sweep_if_due(store, now_ns);
}

static int start_writes(struct store *store)
{
	struct disk *disk = &store->disk;
	int error = 0;

	for_each_writer(writer, store)
		if (!error && take_value(writer->has_news, false) && !writer->is_closing)
			error = store->source->complete(store->source, writer->ref.jvm_id);

	int64_t now_ns = clock_wall_ns();

	disk->heartbeat_ns = now_ns;
	for_each_writer(writer, store) {
		struct chunk_write **slot = array_append(&disk->writes);

		if (slot && !(*slot = jvm_writer_prepare(writer, now_ns)))
			disk->writes.count--;
		if (!slot || writer->loss.error)
			disk->heartbeat_ns = 0;
	}
	plan_checks(store);
	store->has_pending_writes = true;
	disk_start_writing(disk);
	return error;
}

static int on_due(struct loop_source *source)
{
	struct store *store = container_of(source, struct store, on_due);

	store->is_due_soon = false;
	loop_set_timer(source,
		       clock_monotonic_ns() + MIN(HEARTBEAT_NS, store->context.chunk_age_ns));
	if (store->disk.is_writing) {
		write_soon(store);
		return 0;
	}
	conclude_writes(store);
	return start_writes(store);
}

static int on_written(struct loop_source *source)
{
	struct store *store = container_of(source, struct store, on_written);
	eventfd_t count;

	eventfd_read(source->fd, &count);
	if (!store->disk.is_writing)
		conclude_writes(store);
	return 0;
}

static int add_event(struct store *store, struct jvm_writer *writer, const struct store_sink *sink,
		     const struct jvmsnoop_value *values)
{
	if (sink->origin == ORIGIN_NEWS) {
		writer->has_news = true;
		write_soon(store);
	}
	return jvm_writer_add(writer, sink->id, values, sink->origin);
}

/* Only JVMs have chunks, so an event of none is stored once, with whichever JVM came first. */
static int add_without_jvm(struct store *store, const struct store_sink *sink,
			   const struct jvmsnoop_value *values)
{
	for_each_writer(writer, store)
		if (!writer->is_closing)
			return add_event(store, writer, sink, values);
	return 0;
}

static int store_take(struct forward_sink *forward, const struct jvmsnoop_value *values)
{
	struct store_sink *sink = container_of(forward, struct store_sink, forward);
	struct store *store = store_of(forward->stage);
	const char *jvm_id = value_as_string(values[sink->jvm_id]);

	store->events++;
	if (!jvm_id)
		return sink->id == EVENT_gap ? add_without_jvm(store, sink, values) : 0;

	struct jvm_writer *writer = find_writer(store, jvm_id);

	if (!writer && !store_id_is_valid(jvm_id))
		return log_error(-EINVAL, "'%s' is not a JVM id", jvm_id);
	writer = writer ?: obtain_writer(store, jvm_id);
	return writer ? add_event(store, writer, sink, values) : -ENOMEM;
}

/* The stages before it keep the order of our table's fields. */
static int store_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	int id = event_id_by_name(type->name);

	if (id < 0)
		return jvmsnoop_open(stage->next, type, ret);

	int error = forward_sink_open(stage, type, store_take, sizeof(struct store_sink), ret);

	if (error)
		return error;

	struct store_sink *sink = container_of(*ret, struct store_sink, forward.sink);

	sink->id = id;
	sink->origin = event_origin_of(type);
	sink->jvm_id = event_field_index(type, "jvmId");
	return 0;
}

static int store_end_jvm(struct jvmsnoop_stage *stage, const char *jvm_id)
{
	struct store *store = store_of(stage);
	struct jvm_writer *writer = find_writer(store, jvm_id);

	if (!writer || writer->has_ended)
		return 0;
	writer->is_closing = writer->has_ended = true;
	write_soon(store);
	if (++store->ended_count > MAX_ENDED_JVMS && !writer->pending) {
		log_message("too many JVMs wait for the disk; the last events of pid %lld are lost",
			    (long long)writer->pid);
		remove_writer(store, writer);
	}
	return 0;
}

static void await_writes(struct store *store)
{
	workers_wait(&store->disk.writer);
	conclude_writes(store);
}

static int store_flush(struct jvmsnoop_stage *stage)
{
	struct store *store = store_of(stage);
	int error = 0;

	await_writes(store);
	for_each_writer(writer, store) {
		writer->is_closing = true;
		writer->loss.retry_ns = 0;
	}
	/* The second round is for the reserve, if the disk is full, or for a chunk that is gone. */
	for (int round = 0; !error && round < 2; round++) {
		error = start_writes(store);
		await_writes(store);
	}
	return error ?: store->error;
}

static void store_free(struct jvmsnoop_stage *stage)
{
	struct store *store = store_of(stage);

	loop_remove(&store->on_due);
	loop_remove(&store->on_written);
	disk_deinit(&store->disk);
	table_free_all(store->writers, jvm_writer_free);
	jvm_writer_context_deinit(&store->context);
	free(store);
}

int store_stage_add(struct chain *chain, struct repository *repository,
		    const struct store_limits *limits, struct loop *loop,
		    struct store_source *source, struct store **ret)
{
	struct store initial = {{.open = store_open,
				 .end_jvm = store_end_jvm,
				 .flush = store_flush,
				 .free = store_free,
				 .flags = JVMSNOOP_STAGE_ORDERED},
				source};
	struct store *store = chain_add(chain, initial);

	if (!store)
		return -ENOMEM;

	int error = disk_init(&store->disk, repository) ?: jvm_writer_context_init(&store->context);

	error = error ?: loop_add_timer(loop, &store->on_due, on_due);
	error = error ?: loop_add(loop, &store->on_written, store->disk.done_fd, on_written);
	if (error)
		return log_error(error, "cannot set up the collector: %s", strerror(-error));
	store_set_limits(store, limits);
	*ret = store;
	return 0;
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
	store->limits = *limits;
	store->context.chunk_size = MIN(MAX(limits->max_size / 64, SMALLEST_CHUNK), LARGEST_CHUNK);
	store->context.chunk_age_ns = MIN(MAX(limits->max_age_ns / 8, NS_PER_S), LONGEST_CHUNK_NS);
	store->owes_sweep = true;
	write_soon(store);
}

struct store_state store_state(const struct store *store)
{
	return (struct store_state){
		.error = store->error ?: store->repository_error,
		.waited_ns = disk_waited_ns(&store->disk),
		.size = store->disk.is_sweeping ? UNKNOWN : store->disk.swept.size + store->growth,
		.events = store->events,
		.dropped_events = store->context.dropped_events,
	};
}

int store_resume(struct store *store, const struct stored_jvm *jvm)
{
	struct jvm_writer *writer = obtain_writer(store, jvm->id);

	if (!writer)
		return -ENOMEM;
	writer->ref.number = jvm->chunks[jvm->chunk_count - 1].number;
	writer->ref.start_ns = jvm->chunks[jvm->chunk_count - 1].start_ns;
	writer->last_ids = jvm->last_ids;
	writer->pid = jvm->pid;
	return 0;
}

void store_touch(struct store *store, const char *jvm_id)
{
	struct jvm_writer *writer = find_writer(store, jvm_id);

	if (!writer)
		return;
	writer->has_news = true;
	write_soon(store);
}
