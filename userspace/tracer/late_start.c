/*
 * JVMs whose start no probe saw. Probes go in first and memory is read second, so nothing falls
 * between the two; what both show is then taken out of what was read, so nothing counts twice.
 */
#include <bpf/bpf.h>
#include <utlist.h>

#include "hotspot/flags.h"
#include "tracer/internal.h"
#include "util/clock.h"

/* A JVM that is still starting is looked at again, ever less often. */
#define FIRST_RETRY_NS (2 * NS_PER_MS)
#define LAST_RETRY_NS (30 * NS_PER_S)
/* One that is still starting after this long is reported, as it may be stopped. */
#define PATIENCE_NS (250 * NS_PER_MS)
#define OBSERVED_RECORD_LIMIT 1024

enum verdict {
	LOOKED,
	LOOK_AGAIN,
	NO_JVM,
};

static void set_timer(struct tracer *tracer)
{
	int64_t earliest_ns = 0;
	const struct jvm *jvm;

	DL_FOREACH(tracer->jvms, jvm)
		if (jvm->late.due_ns && (!earliest_ns || jvm->late.due_ns < earliest_ns))
			earliest_ns = jvm->late.due_ns;
	loop_set_timer(&tracer->on_due, earliest_ns);
}

static void look_after(struct jvm *jvm, int64_t delay_ns)
{
	jvm->late.retry_ns = MIN(delay_ns, LAST_RETRY_NS);
	jvm->late.due_ns = clock_monotonic_ns() + jvm->late.retry_ns;
	set_timer(jvm->tracer);
}

static void report_gap(struct jvm *jvm, const char *detail, bool is_recovered)
{
	int64_t start_ns = process_start_wall_ns(jvm->key.start_ticks);

	if (!jvm->late.is_late || take_value(jvm->late.is_reported, true))
		return;
	jvm_observe(jvm, &(struct observation){OBSERVED_GAP, start_ns,
					       .gap = {GAP_LATE_START,
						       MAX(jvm->late.found_ns - start_ns, 0),
						       UNKNOWN, detail, is_recovered}});
}

void late_start_report(struct jvm *jvm, const char *detail)
{
	report_gap(jvm, detail, false);
}

/* At shutdown the JVM looks up every record, the old ones too. */
static void note_startup(struct jvm *jvm, const struct record *record, bool is_shutting_down)
{
	struct address_list *records = &jvm->late.observed_records;

	if (record->kind == RECORD_FIND_FUNCTION && !is_shutting_down &&
	    records->count < OBSERVED_RECORD_LIMIT)
		tracer_check(jvm->tracer, address_list_add(records, record->find_function.agent));
}

static void begin(struct jvm *jvm)
{
	jvm->late.is_late = true;
	jvm->late.found_ns = clock_wall_ns();
}

void late_start_on_record(struct incoming *incoming)
{
	const struct record *record = incoming->record;
	struct late_start *late = &incoming->jvm->late;

	if (!incoming->jvm->is_announced && record->kind == RECORD_CREATE_VM) {
		late->is_late = false;
		late->due_ns = 0;
	} else if (!incoming->jvm->is_announced && !late->is_late && !record->lost) {
		begin(incoming->jvm);
		look_after(incoming->jvm, 0);
	}
	if (!late->is_late || (late->has_settled && !late->due_ns))
		return;
	note_startup(incoming->jvm, record, incoming->jvm->is_shutting_down);
	/* These end a startup that may have been under way as the probes went in. */
	if (record->kind == RECORD_ATTACH_END || record->kind == RECORD_INITIALIZED) {
		if (!late->due_ns || late->retry_ns > FIRST_RETRY_NS)
			look_after(incoming->jvm, FIRST_RETRY_NS);
		late->has_settled = record->kind == RECORD_ATTACH_END && late->is_reported;
	}
}

/* Notes what the records that wait in the queue will tell. False if that is the JVM's start. */
static bool preview_queue(struct jvm *jvm, struct address_list *envs)
{
	bool is_shutting_down = jvm->is_shutting_down;

	records_fetch(jvm->tracer);
	for (const struct record *record = NULL;
	     (record = records_next_queued(jvm->tracer, record));) {
		if (memcmp(&record->process, &jvm->key, sizeof(jvm->key)) != 0)
			continue;
		if (record->kind == RECORD_CREATE_VM)
			return false;
		is_shutting_down |= record->kind == RECORD_SHUTDOWN;
		note_startup(jvm, record, is_shutting_down);
		if (record->kind == RECORD_ENV_CREATE)
			tracer_check(jvm->tracer, address_list_add(envs, record->env_create.env));
	}
	return true;
}

static void recover(struct jvm *jvm, const struct inspection_target *target,
		    const struct recovered_state *read, const struct address_list *observed_envs,
		    int64_t time_ns)
{
	ARRAY(struct recovered_startup) startups = {0};
	ARRAY(struct recovered_env) envs = {0};

	for (size_t i = 0; i < read->startup_count; i++) {
		const struct recovered_startup *startup = &read->startups[i];

		if (address_list_has(&jvm->late.observed_records, startup->record))
			continue;
		tracer_check(jvm->tracer, array_push(&startups, *startup));
		library_remember(jvm, startup->library.handle, startup->library.path);
	}
	for (size_t i = 0; i < read->env_count; i++)
		if (!address_list_has(observed_envs, read->envs[i].address))
			tracer_check(jvm->tracer, array_push(&envs, read->envs[i]));

	const struct recovered_state state = {startups.items, startups.count, envs.items,
					      envs.count};

	jvm_observe(jvm, &(struct observation){OBSERVED_RECOVERY, time_ns, .recovery = state});
	agent_files_on_recovery(jvm, target, &state);
	array_deinit(&startups);
	array_deinit(&envs);
}

static void announce(struct jvm *jvm)
{
	jvm_announce(jvm, jvm->late.found_ns, UNKNOWN, UNKNOWN);
}

static enum verdict read_past(struct jvm *jvm, const struct memory *memory, struct maps *maps)
{
	_cleanup_(inspection_freep) struct inspection *inspection = NULL;
	_cleanup_(address_list_deinit) struct address_list observed_envs = {0};
	int64_t time_ns = clock_wall_ns();
	bool is_first = !jvm->late.is_reported;

	tracer_check(jvm->tracer, inspect_process(jvm->libjvm->inspection, &jvm->process, memory,
						  jvm->load_bias, maps, &inspection));
	if (!inspection || !preview_queue(jvm, &observed_envs))
		return LOOKED;
	if (inspection->status == INSPECTION_STARTING) {
		if (jvm->late.retry_ns > PATIENCE_NS && inspection->description.java_command)
			announce(jvm);
		return LOOK_AGAIN;
	}
	/* A JVM that has started has threads. This is a JVM's child, with a copy of its memory. */
	if (!jvm->is_announced && !jvm->tracer->by_pid && process_is_bare_fork(&jvm->process))
		return NO_JVM;
	/* What went wrong with a JVM that has just died is told by its end. */
	if (inspection->status != INSPECTION_OK && !process_is_alive(&jvm->process))
		return LOOKED;
	announce(jvm);
	jvm_describe(jvm, time_ns, inspection->description);
	gc_configuration_recover(jvm, memory, time_ns);
	report_gap(jvm, "it was running already", inspection->status == INSPECTION_OK);
	if (is_first && inspection->status != INSPECTION_OK)
		jvm_report_unsupported(jvm, "its earlier agents cannot all be read: %s",
				       inspection->reason.text);
	recover(jvm, &(struct inspection_target){memory, maps}, &inspection->state, &observed_envs,
		time_ns);
	return LOOKED;
}

static void report_unprobed(struct jvm *jvm, const char *why)
{
	announce(jvm);
	if (!take_value(jvm->late.is_unprobed, true))
		jvm_report_unsupported(jvm, "%s is not probed: %s", jvm->libjvm_path, why);
}

static void report_unreadable(struct jvm *jvm, int error)
{
	if (jvm->late.is_reported)
		return;
	announce(jvm);
	jvm_describe(jvm, jvm->late.found_ns, (struct jvm_description){0});
	late_start_report(jvm, "it was running already");
	jvm_report_unsupported(jvm, "its memory cannot be read: %s", strerror(-error));
}

/* Where the inode is not armed, a JVM gets probes of its own. False if it is too soon to say. */
static bool ensure_probes(struct jvm *jvm, const struct memory *memory)
{
	struct known_libjvm *libjvm = jvm->libjvm;

	if (libjvm->probes.id || jvm->probes.id || jvm->late.is_unprobed)
		return true;
	if (libjvm->problem.text[0]) {
		report_unprobed(jvm, libjvm->problem.text);
		return true;
	}

	enum checkpoint_verdict checkpoint =
		flags_checkpoint_verdict(&libjvm->facts, memory, jvm->load_bias);

	if (checkpoint == CHECKPOINT_POSSIBLE)
		report_unprobed(jvm, "this JVM may be checkpointed, which a probe would prevent");
	if (checkpoint != CHECKPOINT_RULED_OUT)
		return checkpoint != CHECKPOINT_UNDECIDED;

	int error = programs_arm(jvm->tracer->programs, &libjvm->plan, libjvm->fd,
				 jvm->identity.pid, libjvm, &jvm->probes);

	jvm->late.found_ns = clock_wall_ns();
	if (error && error != -ESRCH)
		report_unprobed(jvm, strerror(-error));
	return true;
}

static enum verdict look(struct jvm *jvm)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	_cleanup_(maps_deinit) struct maps maps = {0};
	struct tracer *tracer = jvm->tracer;
	struct reason reason;

	/* In this order, so that after an exec the memory reads as gone. */
	int error = memory_open(&jvm->process, &memory);

	if (maps_read(&jvm->process, &maps) != 0)
		return LOOK_AGAIN;

	const struct mapping *mapping = finder_find(&tracer->finder, &jvm->process, &maps);

	if (!mapping)
		return jvm->late.retry_ns > PATIENCE_NS ? NO_JVM : LOOK_AGAIN;
	tracer_check(tracer, text_replace(&jvm->libjvm_path, mapping->path));
	if (!jvm->libjvm) {
		jvm_set_libjvm(jvm, libjvm_of_mapping(tracer, &jvm->process, mapping, &reason));
		jvm->late.found_ns = clock_wall_ns();
	}
	if (!jvm->libjvm || !jvm->libjvm->inspection) {
		if (jvm->libjvm || process_is_alive(&jvm->process))
			report_unprobed(jvm, jvm->libjvm ? jvm->libjvm->problem.text : reason.text);
		jvm->late.is_late = !jvm->late.is_unprobed;
		return LOOKED;
	}
	jvm->load_bias = mapping->start - mapping->offset - jvm->libjvm->code_delta;
	if (error == -ESRCH || !ensure_probes(jvm, &memory))
		return LOOK_AGAIN;
	if (error) {
		report_unreadable(jvm, error);
		return LOOKED;
	}
	return read_past(jvm, &memory, &maps);
}

static void look_now(struct jvm *jvm)
{
	enum verdict verdict = look(jvm);

	jvm->late.due_ns = 0;
	if (verdict == LOOK_AGAIN) {
		look_after(jvm, MAX(2 * jvm->late.retry_ns, FIRST_RETRY_NS));
	} else if (verdict == NO_JVM && !jvm->is_announced && !jvm->tracer->by_pid) {
		bpf_map_delete_elem(jvm->tracer->programs->jvms_fd, &jvm->key);
		jvm_free(jvm);
	}
}

void late_start_consider(struct tracer *tracer, const struct process *process)
{
	const struct process_key key = {.start_ticks = process->start_ticks, .pid = process->pid};
	struct jvm *jvm = jvm_find(tracer, &key) ? NULL : jvm_add(tracer, &key);

	if (!jvm)
		return;
	begin(jvm);

	/* With an entry, its end will be reported, if it has not ended already. */
	int error = bpf_map_update_elem(tracer->programs->jvms_fd, &key, &(struct jvm_state){0},
					BPF_NOEXIST);

	if (error && error != -EEXIST) {
		tracer_report_gap(tracer, GAP_MAP_FULL, 1,
				  "too many JVMs at once: one is not watched");
		jvm_free(jvm);
	} else if (!error && !process_is_alive(&jvm->process) &&
		   bpf_map_delete_elem(tracer->programs->jvms_fd, &key) == 0) {
		jvm_free(jvm);
	} else {
		look_now(jvm);
	}
}

static int on_due(struct loop_source *source)
{
	struct tracer *tracer = container_of(source, struct tracer, on_due);
	int64_t now_ns = clock_monotonic_ns();
	struct jvm *jvm, *next;

	DL_FOREACH_SAFE(tracer->jvms, jvm, next)
		if (jvm->late.due_ns && jvm->late.due_ns <= now_ns)
			look_now(jvm);
	set_timer(tracer);
	return tracer_settle(tracer);
}

int late_start_init(struct tracer *tracer)
{
	return loop_add_timer(tracer->loop, &tracer->on_due, on_due);
}
