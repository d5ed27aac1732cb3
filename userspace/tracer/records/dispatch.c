#include "tracer/records/dispatch.h"

#include <bpf/bpf.h>

#include "util/clock.h"

/* Of one JVM. Beyond it, its records wait for no helper. */
#define HELD_BACK_LIMIT (2 << 20)
/* A quiet record that takes longer than this to get into the ring wakes us. */
#define QUIET_FETCH_NS (2 * QUIET_START_NS)
#define TICK_NS (5 * NS_PER_S)

static void observe_env(struct incoming *incoming, enum observation_kind kind)
{
	incoming_observe(incoming,
			 &(struct observation){kind, .env.address = incoming->record->env});
}

static void dispatch(struct incoming *incoming, struct watched_jvm *watched,
		     const struct programs *programs)
{
	struct agent_calls *calls = &watched->calls;
	const struct record *record = incoming->record;

	switch ((enum record_kind)record->kind) {
	case RECORD_CREATE_VM: /* it has announced the JVM */
	case RECORD_ERRORS_OMITTED:
	case RECORD_END:
		break;
	case RECORD_INITIALIZED:
		agent_files_on_initialized(&watched->files);
		break;
	case RECORD_DESCRIPTION:
		runtime_on_description(incoming);
		break;
	case RECORD_SHUTDOWN:
		incoming_observe(incoming, &(struct observation){OBSERVED_SHUTDOWN});
		break;
	case RECORD_FIND_FUNCTION:
		agent_on_find_function(calls, incoming);
		break;
	case RECORD_LOOKUP:
		agent_on_lookup(calls, incoming);
		break;
	case RECORD_LOOKUP_RESULT:
		agent_on_lookup_result(calls, incoming);
		break;
	case RECORD_LOAD_FAILED:
		agent_on_load_failed(calls, incoming);
		break;
	case RECORD_UNMAPPED:
		agent_on_unmapped(calls, incoming);
		break;
	case RECORD_ENTRY_CALL:
		agent_on_entry_call(calls, incoming);
		break;
	case RECORD_AGENT_RETURN:
		agent_on_return(calls, incoming);
		break;
	case RECORD_ATTACH_END:
		agent_on_attach_end(calls, incoming);
		break;
	case RECORD_ENV_CREATE:
		agent_on_env_create(calls, incoming);
		break;
	case RECORD_INIT_CALL:
		observe_env(incoming, OBSERVED_INIT_CALL);
		break;
	case RECORD_ENV_DISPOSE:
		observe_env(incoming, OBSERVED_ENV_DISPOSE);
		break;
	case RECORD_FORCING_GC:
		observe_env(incoming, OBSERVED_FORCING_GC);
		break;
	case RECORD_HOOK_CALL:
		observe_env(incoming, OBSERVED_HOOK_CALL);
		break;
	case RECORD_LISTENER:
		incoming_observe(incoming, &(struct observation){OBSERVED_LISTENER});
		break;
	case RECORD_OPERATION:
		attach_on_operation(incoming, programs);
		break;
	case RECORD_OPERATION_END:
		attach_on_operation_end(incoming, &record->operation_end);
		break;
	case RECORD_LOAD_REFUSED:
		attach_on_load_refused(incoming);
		break;
	case RECORD_ACTION:
		runtime_on_action(incoming, &record->action);
		break;
	case RECORD_HOOK_RETURN:
		runtime_on_hook_return(incoming, &record->hook_return);
		break;
	case RECORD_NOTE_LOST:
		runtime_on_note_lost(incoming);
		break;
	case RECORD_OUT_OF_MEMORY:
		stacks_on_out_of_memory(&watched->stacks, incoming);
		break;
	case RECORD_GC_CALL:
		stacks_on_gc_call(&watched->stacks, incoming);
		break;
	case RECORD_GC_CALL_RETURN:
		incoming_observe(incoming,
				 &(struct observation){OBSERVED_GC_CALL_RETURN,
						       .gc_call.was_alone = record->was_alone});
		break;
	case RECORD_GC_FLAGS:
		runtime_on_gc_flags(incoming);
		break;
	case RECORD_COLLECTION:
		runtime_on_collection(incoming, &record->collection);
		break;
	}
}

/* Must come before any later record: what a thread was doing is no longer known. */
static void account_for_loss(struct watched_jvm *watched, uint32_t lost, int64_t time_ns)
{
	struct jvm *jvm = &watched->jvm;
	int32_t count = lost - watched->lost;

	if (count <= 0)
		return;

	int64_t since_ns = MIN(
		watched->last_record_ns ?: process_start_wall_ns(jvm->key.start_ticks), time_ns);
	const struct gap gap = {GAP_RING_OVERFLOW, time_ns - since_ns, count,
				"events came faster than they were read; raise --ring-size"};

	watched->lost = lost;
	agent_calls_forget_searches(&watched->calls);
	jvm_announce(jvm, time_ns, UNKNOWN, UNKNOWN);
	jvm_observe(jvm, &(struct observation){OBSERVED_GAP, since_ns, .gap = gap});
}

static void end_jvm(struct jvm_table *jvms, struct watched_jvm *watched, int64_t time_ns,
		    int32_t status, const struct death *death)
{
	int64_t wait_status = status == STATUS_EXEC ? UNKNOWN : status;

	watched->death.was_probed = watched->last_record_ns != 0;
	if (death)
		jvm_death_note(&watched->death, &watched->jvm, death, wait_status, jvms->programs);
	jvm_table_end(jvms, watched, time_ns, wait_status);
}

static struct watched_jvm *jvm_of_record(struct jvm_table *jvms, const struct record *record,
					 int64_t time_ns)
{
	struct watched_jvm *watched = jvm_table_find(jvms, &record->process);

	/* The record of an exec was lost. */
	if (watched && record->kind != RECORD_END && watched->exec_id &&
	    watched->exec_id != record->exec_id)
		jvm_table_end(jvms, take_ptr(watched), time_ns, UNKNOWN);
	if (!watched && (record->kind != RECORD_END || record->lost))
		watched = jvm_table_add(jvms, &record->process);
	return watched;
}

static void announce(struct incoming *incoming, const struct programs *programs)
{
	const struct create_vm_payload *created = &incoming->record->create_vm;
	struct jvm *jvm = incoming->jvm;
	struct walked_path walked;

	if (!jvm->libjvm)
		libjvms_assign(jvm, programs->owners[incoming->record->set % PROBE_SET_LIMIT]);
	if (incoming->record->kind != RECORD_CREATE_VM) {
		jvm_announce(jvm, incoming->time_ns, UNKNOWN, UNKNOWN);
		return;
	}
	record_text_path(&incoming->texts, &walked);
	if (!jvm->libjvm_path)
		jvm->libjvm_path =
			mapped_path_resolve(&jvm->process, &walked, created->code_address);
	jvm->load_bias = created->load_bias;
	/* By now the process may run a setuid program. */
	jvm->process.uid = created->uid;
	jvm_announce(jvm, incoming->time_ns, created->ns_pid, created->uid);
}

static void arm_tick(struct dispatcher *dispatcher)
{
	if (!take_value(dispatcher->is_tick_due, true))
		loop_set_timer(&dispatcher->on_tick, clock_monotonic_ns() + TICK_NS);
}

static void hold_back(struct dispatcher *dispatcher, struct watched_jvm *watched,
		      const struct record *record)
{
	dispatcher->holds_back = true;
	reporter_check(dispatcher->jvms->reporter,
		       record_queue_append(&watched->held_back, record));
}

static void handle(struct dispatcher *dispatcher, const struct record *record, bool may_wait)
{
	struct jvm_table *jvms = dispatcher->jvms;
	int64_t time_ns = record->boot_ns + dispatcher->wall_offset_ns;
	struct watched_jvm *watched = jvm_of_record(jvms, record, time_ns);

	if (!watched)
		return;
	/* It has only just been added. */
	if (may_wait && watched->jvm.naming.jobs) {
		hold_back(dispatcher, watched, record);
		return;
	}
	if (record->kind == RECORD_END) {
		struct cursor texts = record_queue_texts(record);

		account_for_loss(watched, record->lost, time_ns);
		end_jvm(jvms, watched, time_ns, record->wait_status,
			(const void *)cursor_take(&texts, sizeof(struct death)));
		return;
	}

	struct incoming incoming = {&watched->jvm, record, record_queue_texts(record), time_ns};
	int64_t due_ns = watched->late.due_ns;

	watched->exec_id = record->exec_id;
	late_start_on_record(&watched->late, record);
	if (record->kind == RECORD_CREATE_VM &&
	    !jvms->programs->owners[record->set % PROBE_SET_LIMIT] && !watched->jvm.libjvm &&
	    !jvms->inspector.libjvms->is_stopped)
		late_start_on_half_seen(&watched->late);
	if (watched->late.due_ns != due_ns)
		jvm_table_set_timer(jvms);
	if (!watched->jvm.is_announced)
		announce(&incoming, jvms->programs);
	account_for_loss(watched, record->lost, time_ns);
	watched->last_record_ns = time_ns;
	/* The model sums these, until a tick. */
	if (record->kind == RECORD_ACTION || record->kind == RECORD_HOOK_CALL ||
	    record->kind == RECORD_HOOK_RETURN) {
		watched->awaits_tick = true;
		arm_tick(dispatcher);
	}
	if (record->kind == RECORD_ERRORS_OMITTED && !take_value(watched->has_omitted_errors, true))
		runtime_on_errors_omitted(&incoming);
	dispatch(&incoming, watched, jvms->programs);
	if (incoming.must_wait)
		hold_back(dispatcher, watched, record);
}

/* A JVM's records keep their order, and their place after what a helper is reading of it. */
static void handle_or_hold_back(struct dispatcher *dispatcher, const struct record *record,
				bool may_wait)
{
	struct watched_jvm *watched = jvm_table_find(dispatcher->jvms, &record->process);

	if (watched &&
	    (watched->held_back.bytes.size || (may_wait && watched_jvm_is_waiting(watched))))
		hold_back(dispatcher, watched, record);
	else
		handle(dispatcher, record, may_wait);
}

static void handle_held_back(struct dispatcher *dispatcher)
{
	struct watched_jvm *watched, *next;

	if (!take_value(dispatcher->holds_back, false))
		return;
	DL_FOREACH_SAFE(dispatcher->jvms->all, watched, next) {
		bool may_wait = watched->held_back.bytes.size < HELD_BACK_LIMIT;

		if (may_wait && watched_jvm_is_waiting(watched)) {
			dispatcher->holds_back |= watched->held_back.bytes.size > 0;
			continue;
		}

		_cleanup_(record_queue_deinit) struct record_queue queue =
			take_value(watched->held_back, (struct record_queue){0});

		watched->late.is_overtaken |= !may_wait;
		for (const struct record *record = NULL;
		     (record = record_queue_next(&queue, record));)
			handle_or_hold_back(dispatcher, record, may_wait);
	}
}

/* Returns whether the ring is empty now. */
static bool handle_queue(struct dispatcher *dispatcher)
{
	struct record_queue *queue = dispatcher->queue;
	bool is_drained = record_queue_fetch(queue);

	for (const struct record *record = NULL; (record = record_queue_next(queue, record));) {
		if (record->kind == RECORD_CREATE_VM)
			loop_set_timer(&dispatcher->on_quiet_end,
				       clock_monotonic_ns() + QUIET_FETCH_NS);
		handle_or_hold_back(dispatcher, record, true);
	}
	record_queue_clear(queue);
	handle_held_back(dispatcher);
	return is_drained;
}

struct lossy_jvm {
	struct process_key key;
	struct jvm_state state;
};

/* False if that must wait, as earlier records of the JVM do. */
static bool account_for_last_loss(struct jvm_table *jvms, const struct lossy_jvm *lossy)
{
	struct jvm_state now;

	/* With its entry gone, the record of its end was sent, and that has the count. */
	if (bpf_map_lookup_elem(jvms->programs->jvms_fd, &lossy->key, &now) != 0)
		return true;

	struct watched_jvm *watched =
		jvm_table_find(jvms, &lossy->key) ?: jvm_table_add(jvms, &lossy->key);

	if (!watched || watched_jvm_is_waiting(watched))
		return !watched;
	account_for_loss(watched, lossy->state.lost, clock_wall_ns());
	if (lossy->state.end_lost) {
		bpf_map_delete_elem(jvms->programs->jvms_fd, &lossy->key);
		end_jvm(jvms, watched, clock_wall_ns(), lossy->state.wait_status,
			&lossy->state.death);
	}
	return true;
}

/* For losses that no later record will tell of. The counts are read before the ring is. */
static void account_for_last_losses(struct dispatcher *dispatcher)
{
	uint64_t total = dispatcher->jvms->programs->losses->records;
	int map = dispatcher->jvms->programs->jvms_fd;
	struct lossy_jvm lossy;
	_cleanup_array_ ARRAY(struct lossy_jvm) found = {0};
	bool is_pending = false;

	for (void *after = NULL; bpf_map_get_next_key(map, after, &lossy.key) == 0;
	     after = &lossy.key) {
		if (bpf_map_lookup_elem(map, &lossy.key, &lossy.state) != 0 || !lossy.state.lost)
			continue;
		is_pending |= lossy.state.ending && !lossy.state.end_lost;
		reporter_check(dispatcher->jvms->reporter, array_push(&found, lossy));
	}
	if (handle_queue(dispatcher)) {
		array_for_each(item, &found)
			is_pending |= !account_for_last_loss(dispatcher->jvms, item);
		if (!is_pending)
			dispatcher->reported.records = total;
	}
}

static void report_full_map(struct dispatcher *dispatcher, uint64_t total, __u64 *reported,
			    const char *detail)
{
	if (total != *reported)
		reporter_gap(dispatcher->jvms->reporter, GAP_MAP_FULL,
			     total - take_value(*reported, total), detail);
}

/* Follows a step of the wall clock, but not the jitter of reading it. */
static void follow_clock(struct dispatcher *dispatcher)
{
	int64_t offset_ns = clock_wall_offset_ns(CLOCK_BOOTTIME);
	int64_t step_ns = offset_ns - dispatcher->wall_offset_ns;
	struct watched_jvm *watched;
	char detail[128];

	if (llabs(step_ns) <= 100 * NS_PER_MS)
		return;
	dispatcher->wall_offset_ns = offset_ns;
	snprintf(detail, sizeof(detail),
		 "the wall clock was set %s by %.3f s; times before and after cannot be compared",
		 step_ns < 0 ? "back" : "forward", (double)llabs(step_ns) / NS_PER_S);
	DL_FOREACH(dispatcher->jvms->all, watched)
		if (watched->jvm.is_announced && !watched->jvm.end_ns)
			jvm_report_minor_gap(&watched->jvm, GAP_CLOCK_STEP, detail);
}

void dispatcher_run(struct dispatcher *dispatcher)
{
	const struct losses *losses = dispatcher->jvms->programs->losses;

	follow_clock(dispatcher);
	handle_queue(dispatcher);
	if (losses->records != dispatcher->reported.records)
		account_for_last_losses(dispatcher);
	report_full_map(dispatcher, losses->jvms, &dispatcher->reported.jvms,
			"too many JVMs at once: these events were dropped");
	report_full_map(dispatcher, losses->targets, &dispatcher->reported.targets,
			"the command has too many processes: these are not watched");
}

int dispatcher_flush(struct dispatcher *dispatcher)
{
	struct reporter *reporter = dispatcher->jvms->reporter;

	dispatcher_run(dispatcher);
	reporter_check(reporter, reporter->listener->idle(reporter->listener));
	return reporter->error;
}

static int on_ring(struct loop_source *source)
{
	return dispatcher_flush(container_of(source, struct dispatcher, on_ring));
}

/* One more always follows a tick that had work, as the last records may not have woken us. */
static int on_tick(struct loop_source *source)
{
	struct dispatcher *dispatcher = container_of(source, struct dispatcher, on_tick);
	struct watched_jvm *watched;

	dispatcher->is_tick_due = false;
	dispatcher_run(dispatcher);
	DL_FOREACH(dispatcher->jvms->all, watched) {
		if (!take_value(watched->awaits_tick, false))
			continue;
		arm_tick(dispatcher);
		if (!watched->jvm.end_ns)
			jvm_observe(&watched->jvm,
				    &(struct observation){OBSERVED_TICK, clock_wall_ns()});
	}
	return dispatcher_flush(dispatcher);
}

static int on_quiet_end(struct loop_source *source)
{
	return dispatcher_flush(container_of(source, struct dispatcher, on_quiet_end));
}

static int on_clock_set(struct loop_source *source)
{
	return dispatcher_flush(container_of(source, struct dispatcher, on_clock_set));
}

int dispatcher_start(struct dispatcher *dispatcher, struct loop *loop)
{
	dispatcher->wall_offset_ns = clock_wall_offset_ns(CLOCK_BOOTTIME);

	int error =
		loop_add(loop, &dispatcher->on_ring, dispatcher->jvms->programs->ring_fd, on_ring);

	error = error ?: loop_add_timer(loop, &dispatcher->on_tick, on_tick);
	error = error ?: loop_add_timer(loop, &dispatcher->on_quiet_end, on_quiet_end);
	return error ?: loop_add_clock_watch(loop, &dispatcher->on_clock_set, on_clock_set);
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
	loop_remove(&dispatcher->on_ring);
	loop_remove(&dispatcher->on_tick);
	loop_remove(&dispatcher->on_quiet_end);
	loop_remove(&dispatcher->on_clock_set);
}
