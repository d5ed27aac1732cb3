/* Takes records from the ring to their JVM, and accounts for those that were lost. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <utlist.h>

#include "tracer/internal.h"
#include "util/clock.h"

/* Fetching stops here, so that a flood of records fills the ring and not our memory. */
#define QUEUE_LIMIT (16 << 20)
#define QUEUE_KEPT (256 << 10)
#define TICK_NS (5 * NS_PER_S)

struct queued {
	size_t text_size;
	struct record record;
	char texts[];
};

static size_t queued_size(size_t text_size)
{
	return sizeof(struct queued) + roundup(text_size, _Alignof(struct queued));
}

static int enqueue(void *context, void *bytes, size_t size)
{
	struct buffer *queue = context;
	size_t text_size = size - sizeof(struct record);

	if (!buffer_reserve(queue, queued_size(text_size)))
		return -ENOMEM;

	char *slot = queue->data + queue->size;

	memcpy(slot, &text_size, sizeof(text_size));
	memcpy(slot + offsetof(struct queued, record), bytes, size);
	queue->size += queued_size(text_size);
	return queue->size < QUEUE_LIMIT ? 0 : -EAGAIN;
}

/* Returns whether the ring is empty now. */
static bool fetch(struct tracer *tracer)
{
	int result =
		tracer->queue.size < QUEUE_LIMIT ? ring_buffer__consume(tracer->ring) : -EAGAIN;

	if (result < 0 && result != -EAGAIN)
		tracer_check(tracer, result);
	return result >= 0;
}

void records_fetch(struct tracer *tracer)
{
	fetch(tracer);
}

const struct record *records_next_queued(const struct tracer *tracer, const struct record *previous)
{
	const struct queued *before =
		previous ? container_of(previous, struct queued, record) : NULL;
	size_t offset =
		before ? (const char *)before - tracer->queue.data + queued_size(before->text_size)
		       : 0;

	if (offset >= tracer->queue.size)
		return NULL;
	return &((const struct queued *)(tracer->queue.data + offset))->record;
}

struct observation incoming_observation(const struct incoming *incoming, enum observation_kind kind)
{
	return (struct observation){kind, incoming->time_ns, incoming->record->thread,
				    incoming->record->frame};
}

/* Must come before any later record: what a thread was doing is no longer known. */
static void account_for_loss(struct jvm *jvm, uint32_t lost, int64_t time_ns)
{
	int32_t count = lost - jvm->lost;
	int64_t since_ns =
		MIN(jvm->last_record_ns ?: process_start_wall_ns(jvm->key.start_ticks), time_ns);

	if (count <= 0)
		return;
	jvm->lost = lost;
	attempts_forget(jvm);
	jvm_announce(jvm, time_ns, UNKNOWN, UNKNOWN);
	jvm_observe(jvm,
		    &(struct observation){
			    OBSERVED_GAP, since_ns,
			    .gap = {GAP_RING_OVERFLOW, time_ns - since_ns, count,
				    "records came faster than they were read; see --ring-size"}});
}

static int64_t wait_status_of(int32_t status)
{
	return status == STATUS_EXEC ? UNKNOWN : status;
}

static struct jvm *jvm_of_record(struct tracer *tracer, const struct record *record,
				 int64_t time_ns)
{
	struct jvm *jvm = jvm_find(tracer, &record->process);

	/* The record of an exec was lost. */
	if (jvm && record->kind != RECORD_END && jvm->exec_id && jvm->exec_id != record->exec_id) {
		jvm_end(jvm, time_ns, UNKNOWN);
		jvm = NULL;
	}
	if (!jvm && (record->kind != RECORD_END || record->lost))
		jvm = jvm_add(tracer, &record->process);
	return jvm;
}

static void dispatch(struct incoming *incoming)
{
	enum record_kind kind = incoming->record->kind;

	if (kind < RECORD_END)
		process_record_handle(incoming);
	else if (kind < RECORD_LISTENER)
		agent_record_handle(incoming);
	else if (kind < RECORD_FORCING_GC)
		attach_record_handle(incoming);
	else if (kind < RECORD_GC_FLAGS)
		action_record_handle(incoming);
	else if (kind < RECORD_HOOK_CALL)
		gc_record_handle(incoming);
	else
		transform_record_handle(incoming);
}

static void handle(struct tracer *tracer, const struct queued *queued)
{
	const struct record *record = &queued->record;
	int64_t time_ns = record->boot_ns + tracer->wall_offset_ns;
	struct incoming incoming = {jvm_of_record(tracer, record, time_ns), record,
				    cursor_over(queued->texts, queued->text_size), time_ns};
	struct jvm *jvm = incoming.jvm;

	if (!jvm)
		return;
	if (record->kind == RECORD_END) {
		account_for_loss(jvm, record->lost, time_ns);
		jvm_end(jvm, time_ns, wait_status_of(record->wait_status));
		return;
	}
	jvm->exec_id = record->exec_id;
	late_start_on_record(&incoming);
	if (!jvm->is_announced)
		process_record_announce(&incoming);
	account_for_loss(jvm, record->lost, time_ns);
	jvm->last_record_ns = time_ns;
	dispatch(&incoming);
}

static bool handle_queue(struct tracer *tracer)
{
	bool is_drained = fetch(tracer);

	for (const struct record *record = NULL; (record = records_next_queued(tracer, record));)
		handle(tracer, container_of(record, struct queued, record));
	tracer->queue.size = 0;
	if (tracer->queue.capacity > QUEUE_KEPT)
		buffer_deinit(&tracer->queue);
	return is_drained;
}

struct lossy_jvm {
	struct process_key key;
	struct jvm_state state;
};

static void settle_loss(struct tracer *tracer, const struct lossy_jvm *lossy)
{
	struct jvm *jvm = jvm_find(tracer, &lossy->key);
	struct jvm_state now;

	/* With its entry gone, the record of its end was sent, and that has the count. */
	if (bpf_map_lookup_elem(tracer->programs->jvms_fd, &lossy->key, &now) != 0)
		return;
	jvm = jvm ?: jvm_add(tracer, &lossy->key);
	if (!jvm)
		return;
	account_for_loss(jvm, lossy->state.lost, clock_wall_ns());
	if (lossy->state.end_lost) {
		bpf_map_delete_elem(tracer->programs->jvms_fd, &lossy->key);
		jvm_end(jvm, clock_wall_ns(), wait_status_of(lossy->state.wait_status));
	}
}

/* For losses that no later record will tell of. The counts are read before the ring is. */
static void sweep_losses(struct tracer *tracer)
{
	uint64_t total = tracer->programs->losses->records;
	int map = tracer->programs->jvms_fd;
	struct lossy_jvm lossy;
	ARRAY(struct lossy_jvm) found = {0};
	bool is_ending = false;

	for (void *after = NULL; bpf_map_get_next_key(map, after, &lossy.key) == 0;
	     after = &lossy.key) {
		if (bpf_map_lookup_elem(map, &lossy.key, &lossy.state) != 0 || !lossy.state.lost)
			continue;
		is_ending |= lossy.state.ending && !lossy.state.end_lost;
		tracer_check(tracer, array_push(&found, lossy));
	}
	if (handle_queue(tracer)) {
		array_for_each(item, &found)
			settle_loss(tracer, item);
		if (!is_ending)
			tracer->reported.records = total;
	}
	array_deinit(&found);
}

static void report_full_map(struct tracer *tracer, uint64_t total, __u64 *reported,
			    const char *detail)
{
	if (total != *reported)
		tracer_report_gap(tracer, GAP_MAP_FULL, total - take_value(*reported, total),
				  detail);
}

/* Follows a step of the wall clock, but not the jitter of reading it. */
static void follow_clock(struct tracer *tracer)
{
	int64_t offset_ns = clock_wall_offset_ns(CLOCK_BOOTTIME);

	if (llabs(offset_ns - tracer->wall_offset_ns) > 100 * NS_PER_MS)
		tracer->wall_offset_ns = offset_ns;
}

void records_handle(struct tracer *tracer)
{
	const struct losses *losses = tracer->programs->losses;

	follow_clock(tracer);
	handle_queue(tracer);
	if (losses->records != tracer->reported.records)
		sweep_losses(tracer);
	report_full_map(tracer, losses->jvms, &tracer->reported.jvms,
			"too many JVMs at once: these probe hits were dropped");
	report_full_map(tracer, losses->targets, &tracer->reported.targets,
			"the command has too many processes: these are not watched");
}

static int on_ring(struct loop_source *source)
{
	return tracer_settle(container_of(source, struct tracer, on_ring));
}

static void arm_tick(struct tracer *tracer)
{
	if (!take_value(tracer->is_tick_due, true))
		loop_set_timer(&tracer->on_tick, clock_monotonic_ns() + TICK_NS);
}

void records_ask_for_tick(struct jvm *jvm)
{
	jvm->awaits_tick = true;
	arm_tick(jvm->tracer);
}

/* One more always follows a tick that had work, as the last records may not have woken us. */
static int on_tick(struct loop_source *source)
{
	struct tracer *tracer = container_of(source, struct tracer, on_tick);
	struct jvm *jvm;

	tracer->is_tick_due = false;
	records_handle(tracer);
	DL_FOREACH(tracer->jvms, jvm) {
		if (!take_value(jvm->awaits_tick, false))
			continue;
		arm_tick(tracer);
		if (!jvm->has_ended)
			jvm_observe(jvm, &(struct observation){OBSERVED_TICK, clock_wall_ns()});
	}
	return tracer_settle(tracer);
}

int records_init(struct tracer *tracer)
{
	tracer->ring = ring_buffer__new(tracer->programs->ring_fd, enqueue, &tracer->queue, NULL);
	if (!tracer->ring)
		return -errno;
	return loop_add(tracer->loop, &tracer->on_ring, tracer->programs->ring_fd, on_ring)
		       ?: loop_add_timer(tracer->loop, &tracer->on_tick, on_tick);
}

void records_deinit(struct tracer *tracer)
{
	loop_remove(&tracer->on_ring);
	loop_remove(&tracer->on_tick);
	ring_buffer__free(tracer->ring);
	buffer_deinit(&tracer->queue);
}
