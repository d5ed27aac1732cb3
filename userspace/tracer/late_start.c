#include "tracer/late_start.h"

#include "hotspot/flags.h"
#include "util/clock.h"

/* A JVM that is still starting is inspected again, ever less often. */
#define FIRST_RETRY_NS (2 * NS_PER_MS)
#define LAST_RETRY_NS (30 * NS_PER_S)
/* One that is still starting after this long is reported, as it may be stopped. */
#define SLOW_START_NS (250 * NS_PER_MS)
#define OBSERVED_NODE_LIMIT 1024

enum outcome {
	INSPECTED,
	TRY_AGAIN,
	NO_JVM,
};

static void inspect_after(struct late_start *late, int64_t delay_ns)
{
	late->retry_ns = MIN(delay_ns, LAST_RETRY_NS);
	late->due_ns = clock_monotonic_ns() + late->retry_ns;
}

void late_start_report(struct late_start *late, const char *detail, bool is_recovered)
{
	int64_t start_ns = process_start_wall_ns(late->jvm->key.start_ticks);
	const struct gap gap = {GAP_LATE_START, MAX(late->found_ns - start_ns, 0), UNKNOWN, detail,
				is_recovered};

	if (late->is_late && !take_value(late->is_reported, true))
		jvm_observe(late->jvm, &(struct observation){OBSERVED_GAP, start_ns, .gap = gap});
}

/* At shutdown the JVM looks up every node of its agent list, the old ones too. */
static void note_startup(struct late_start *late, const struct record *record,
			 bool is_shutting_down)
{
	struct address_list *nodes = &late->observed_nodes;

	if (record->kind == RECORD_FIND_FUNCTION && !is_shutting_down &&
	    nodes->count < OBSERVED_NODE_LIMIT)
		reporter_check(late->jvm->reporter,
			       address_list_add(nodes, record->find_function.agent));
}

void late_start_begin(struct late_start *late)
{
	late->is_late = true;
	late->found_ns = clock_wall_ns();
}

void late_start_on_record(struct late_start *late, const struct record *record)
{
	late->is_shutting_down |= record->kind == RECORD_SHUTDOWN;
	if (!late->jvm->is_announced && record->kind == RECORD_CREATE_VM) {
		late->is_late = false;
		late->due_ns = 0;
	} else if (!late->jvm->is_announced && !late->is_late && !record->lost) {
		late_start_begin(late);
		inspect_after(late, 0);
	}
	if (!late->is_late || (late->is_complete && !late->due_ns))
		return;
	note_startup(late, record, late->is_shutting_down);
	/* These end a startup that may have been under way as the probes went in. */
	if (record->kind == RECORD_ATTACH_END || record->kind == RECORD_INITIALIZED) {
		if (!late->due_ns || late->retry_ns > FIRST_RETRY_NS)
			inspect_after(late, FIRST_RETRY_NS);
		late->is_complete = record->kind == RECORD_ATTACH_END && late->is_reported;
	}
}

/* Notes what the records that wait in the queue will tell. False if that is the JVM's start. */
static bool read_ahead(struct late_start *late, struct record_queue *queue,
		       struct address_list *envs)
{
	bool is_shutting_down = late->is_shutting_down;

	record_queue_fetch(queue);
	for (const struct record *record = NULL; (record = record_queue_next(queue, record));) {
		if (memcmp(&record->process, &late->jvm->key, sizeof(record->process)) != 0)
			continue;
		if (record->kind == RECORD_CREATE_VM)
			return false;
		is_shutting_down |= record->kind == RECORD_SHUTDOWN;
		note_startup(late, record, is_shutting_down);
		if (record->kind == RECORD_ENV_CREATE)
			reporter_check(late->jvm->reporter,
				       address_list_add(envs, record->env_create.env));
	}
	return true;
}

/* What a JVM's memory held at one time. */
struct snapshot {
	int64_t time_ns;
	struct inspection *inspection;
	bool has_gc_flags;
	struct gc_flag_values gc_flags;
};

/* Reads the process, and changes nothing of ours. Fails only without memory. */
static int snapshot_read(const struct libjvm_analysis *analysis, const struct process *process,
			 const struct memory *memory, uint64_t load_bias, struct maps *maps,
			 struct snapshot *ret)
{
	const struct probe_plan *plan = &analysis->probes;

	*ret = (struct snapshot){clock_wall_ns()};

	int error = inspect_process(analysis->inspection, process, memory, load_bias, maps,
				    &ret->inspection);

	ret->has_gc_flags =
		!error && ret->inspection->status != INSPECTION_STARTING && gc_has_flags(&plan->gc);
	for (size_t i = 0; ret->has_gc_flags && i < GC_FLAG_COUNT; i++)
		if (plan->gc.flag_sizes[i])
			ret->has_gc_flags =
				memory_read(memory, load_bias + plan->layout.gc_flags[i],
					    &ret->gc_flags.values[i], plan->gc.flag_sizes[i]) == 0;
	return error;
}

static void recover(struct late_start *late, const struct inspection_target *target,
		    const struct recovered_state *read, const struct address_list *observed_envs,
		    int64_t time_ns)
{
	struct jvm *jvm = late->jvm;
	_cleanup_array_ ARRAY(struct recovered_startup) startups = {0};
	_cleanup_array_ ARRAY(struct recovered_env) envs = {0};

	for (size_t i = 0; i < read->startup_count; i++) {
		const struct recovered_startup *startup = &read->startups[i];

		if (address_list_has(&late->observed_nodes, startup->node))
			continue;
		reporter_check(jvm->reporter, array_push(&startups, *startup));
		library_paths_remember(late->paths, startup->library.handle, startup->library.path);
	}
	for (size_t i = 0; i < read->env_count; i++)
		if (!address_list_has(observed_envs, read->envs[i].address))
			reporter_check(jvm->reporter, array_push(&envs, read->envs[i]));

	const struct recovered_state state = {startups.items, startups.count, envs.items,
					      envs.count};

	jvm_observe(jvm, &(struct observation){OBSERVED_RECOVERY, time_ns, .recovery = state});
	agent_files_on_recovery(late->files, target, &state);
}

static void announce(struct late_start *late)
{
	jvm_announce(late->jvm, late->found_ns, UNKNOWN, UNKNOWN);
}

static enum outcome report_snapshot(struct late_start *late, struct record_queue *queue,
				    const struct inspection_target *target,
				    const struct snapshot *snapshot)
{
	_cleanup_array_ struct address_list observed_envs = {0};
	const struct inspection *inspection = snapshot->inspection;
	struct observation gc = {OBSERVED_GC_CONFIGURATION, snapshot->time_ns};
	struct jvm *jvm = late->jvm;
	bool is_first = !late->is_reported;

	if (!inspection || !read_ahead(late, queue, &observed_envs))
		return INSPECTED;
	if (inspection->status == INSPECTION_STARTING) {
		if (late->retry_ns > SLOW_START_NS && inspection->description.java_command)
			announce(late);
		return TRY_AGAIN;
	}
	/* A JVM that has started has threads. This is a JVM's child, with a copy of its memory. */
	if (!jvm->is_announced && !jvm->is_named && process_is_bare_fork(&jvm->process))
		return NO_JVM;
	/* What went wrong with a JVM that has just died is told by its end. */
	if (inspection->status != INSPECTION_OK && !process_is_alive(&jvm->process))
		return INSPECTED;
	announce(late);
	jvm_describe(jvm, snapshot->time_ns, inspection->description);
	if (snapshot->has_gc_flags) {
		gc.gc_configuration =
			gc_configuration_of(&jvm->analysis->probes.gc, &snapshot->gc_flags);
		jvm_observe(jvm, &gc);
	}
	late_start_report(late, "it was running already", inspection->status == INSPECTION_OK);
	if (is_first && inspection->status != INSPECTION_OK)
		jvm_report_unsupported(jvm, "its earlier agents cannot all be read: %s",
				       inspection->reason.text);
	recover(late, target, &inspection->state, &observed_envs, snapshot->time_ns);
	return INSPECTED;
}

static void report_unprobed(struct late_start *late, const char *why)
{
	announce(late);
	if (!take_value(late->is_unprobed, true))
		jvm_report_unsupported(late->jvm, "%s is not probed: %s", late->jvm->libjvm_path,
				       why);
}

static void report_unreadable(struct late_start *late, int error)
{
	if (late->is_reported)
		return;
	announce(late);
	jvm_describe(late->jvm, late->found_ns, (struct jvm_description){0});
	late_start_report(late, "it was running already", false);
	jvm_report_unsupported(late->jvm, "its memory cannot be read: %s", strerror(-error));
}

/* Where the inode is not armed, a JVM gets probes of its own. False if it is too soon to say. */
static bool ensure_probes(struct late_start *late, struct libjvms *libjvms,
			  const struct memory *memory)
{
	struct jvm *jvm = late->jvm;
	struct known_libjvm *libjvm = jvm->libjvm;

	if (libjvm->probes.id || jvm->probes.id || late->is_unprobed)
		return true;
	if (libjvm->problem.text[0]) {
		report_unprobed(late, libjvm->problem.text);
		return true;
	}

	enum checkpoint_verdict checkpoint =
		flags_checkpoint_verdict(&jvm->analysis->facts, memory, jvm->load_bias);

	if (checkpoint == CHECKPOINT_POSSIBLE)
		report_unprobed(late, "this JVM may be checkpointed, which a probe would prevent");
	if (checkpoint != CHECKPOINT_RULED_OUT)
		return checkpoint != CHECKPOINT_UNDECIDED;

	int error = libjvms_arm_jvm(libjvms, jvm);

	late->found_ns = clock_wall_ns();
	if (error && error != -ESRCH)
		report_unprobed(late, strerror(-error));
	return true;
}

static enum outcome probe_and_read(struct late_start *late, struct inspector *inspector)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	_cleanup_(maps_deinit) struct maps maps = {0};
	struct jvm *jvm = late->jvm;
	struct reason reason;

	/* In this order, so that after an exec the memory reads as gone. */
	int error = memory_open(&jvm->process, &memory);

	if (maps_read(&jvm->process, &maps) != 0)
		return TRY_AGAIN;

	const struct mapping *mapping = finder_find(&inspector->finder, &jvm->process, &maps);

	if (!mapping)
		return late->retry_ns > SLOW_START_NS ? NO_JVM : TRY_AGAIN;
	reporter_check(jvm->reporter, text_replace(&jvm->libjvm_path, mapping->path));
	if (!jvm->libjvm) {
		libjvms_assign(jvm, libjvms_add_mapped(inspector->libjvms, &jvm->process, mapping,
						       &reason));
		late->found_ns = clock_wall_ns();
	}
	if (!jvm->analysis) {
		if (jvm->libjvm || process_is_alive(&jvm->process))
			report_unprobed(late,
					jvm->libjvm ? jvm->libjvm->problem.text : reason.text);
		late->is_late = !late->is_unprobed;
		return INSPECTED;
	}
	error = libjvm_load_bias(jvm->analysis, mapping, &jvm->load_bias) ?: error;
	if (error == -ESRCH || !ensure_probes(late, inspector->libjvms, &memory))
		return TRY_AGAIN;
	if (error) {
		report_unreadable(late, error);
		return INSPECTED;
	}

	struct snapshot snapshot;

	reporter_check(jvm->reporter, snapshot_read(jvm->analysis, &jvm->process, &memory,
						    jvm->load_bias, &maps, &snapshot));

	enum outcome outcome = report_snapshot(
		late, inspector->queue, &(struct inspection_target){&memory, &maps}, &snapshot);

	inspection_free(snapshot.inspection);
	return outcome;
}

bool late_start_inspect(struct late_start *late, struct inspector *inspector)
{
	enum outcome outcome = probe_and_read(late, inspector);

	late->due_ns = 0;
	if (outcome == TRY_AGAIN)
		inspect_after(late, MAX(2 * late->retry_ns, FIRST_RETRY_NS));
	return outcome != NO_JVM;
}
