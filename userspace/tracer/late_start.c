#include "tracer/late_start.h"

#include "hotspot/fork.h"
#include "util/clock.h"

/* A JVM that is still starting is inspected again, ever less often. */
#define FIRST_RETRY_NS (2 * NS_PER_MS)
#define LAST_RETRY_NS (30 * NS_PER_S)
/* One that is still starting after this long is reported, as it may be stopped. */
#define SLOW_START_NS (250 * NS_PER_MS)
#define OBSERVED_NODE_LIMIT 1024

enum outcome {
	INSPECTED,
	WAITING,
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

void late_start_on_half_seen(struct late_start *late)
{
	late_start_begin(late);
	late->loaded_ns = process_start_wall_ns(late->jvm->key.start_ticks);
	inspect_after(late, 0);
}

void late_start_take_found(struct late_start *late, struct found_libjvm *found)
{
	late->found = take_value(*found, (struct found_libjvm){0});
	late->wait = WAITS_FOR_FINDER;
}

void late_start_on_record(struct late_start *late, const struct record *record)
{
	late->is_shutting_down |= record->kind == RECORD_SHUTDOWN;
	if (!late->jvm->is_announced && record->kind == RECORD_CREATE_VM) {
		late->is_late = false;
		late->due_ns = 0;
	} else if (!late->jvm->is_announced && !late->is_late && !record->lost) {
		late_start_on_half_seen(late);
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
static bool read_ahead(struct late_start *late, const struct record_queue *queue,
		       struct address_list *envs, bool *is_shutting_down)
{
	for (const struct record *record = NULL; (record = record_queue_next(queue, record));) {
		if (memcmp(&record->process, &late->jvm->key, sizeof(record->process)) != 0)
			continue;
		if (record->kind == RECORD_CREATE_VM)
			return false;
		*is_shutting_down |= record->kind == RECORD_SHUTDOWN;
		note_startup(late, record, *is_shutting_down);
		if (record->kind == RECORD_ENV_CREATE)
			reporter_check(late->jvm->reporter,
				       address_list_add(envs, record->env_create.env));
	}
	return true;
}

static void recover(struct late_start *late, const struct recovered_state *read,
		    const struct address_list *observed_envs, int64_t time_ns)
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
	agent_files_on_recovery(late->files, &state, late->loaded_ns ?: UNKNOWN);
}

static void announce(struct late_start *late)
{
	jvm_announce(late->jvm, late->found_ns, UNKNOWN, UNKNOWN);
}

static enum outcome report_snapshot(struct late_start *late, struct record_queue *queue,
				    const struct snapshot *snapshot)
{
	_cleanup_array_ struct address_list observed_envs = {0};
	const struct inspection *inspection = snapshot->inspection;
	struct observation gc = {OBSERVED_GC_CONFIGURATION, snapshot->time_ns};
	struct jvm *jvm = late->jvm;
	bool is_first = !late->is_reported, is_shutting_down = late->is_shutting_down;

	record_queue_fetch(queue);
	if (!read_ahead(late, late->held_back, &observed_envs, &is_shutting_down) ||
	    !read_ahead(late, queue, &observed_envs, &is_shutting_down))
		return INSPECTED;
	if (inspection->status == INSPECTION_STARTING) {
		if (late->retry_ns > SLOW_START_NS && inspection->description.java_command)
			announce(late);
		return TRY_AGAIN;
	}
	if (!jvm->is_announced && !jvm->is_named && snapshot->is_fork)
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
	late_start_report(late, "it was already running when watching began",
			  inspection->status == INSPECTION_OK);
	if (is_first && snapshot->is_fork)
		jvm_report_unsupported(jvm, FORK_OF_A_JVM);
	if (is_first && inspection->status != INSPECTION_OK)
		jvm_report_unsupported(jvm, "its earlier agents cannot all be read: %s",
				       inspection->reason.text);
	recover(late, &inspection->state, &observed_envs, snapshot->time_ns);
	return INSPECTED;
}

static void report_unprobed(struct late_start *late, const char *why)
{
	announce(late);
	if (!take_value(late->is_unprobed, true))
		jvm_report_unsupported(late->jvm, "%s is not probed: %s", late->jvm->libjvm_path,
				       why);
}

static void report_unreadable(struct late_start *late, const char *why)
{
	if (late->is_reported)
		return;
	announce(late);
	jvm_describe(late->jvm, late->found_ns, (struct jvm_description){0});
	late_start_report(late, "it was already running when watching began", false);
	jvm_report_unsupported(late->jvm, "its memory cannot be read: %s", why);
}

static enum outcome await(struct late_start *late, enum late_wait wait, int submit_error)
{
	reporter_check(late->jvm->reporter, submit_error);
	late->wait = submit_error ? WAITS_FOR_NOTHING : wait;
	late->is_overtaken = false;
	return submit_error ? INSPECTED : WAITING;
}

/* Where the inode is not armed, a JVM gets probes of its own. INSPECTED once that is settled. */
static enum outcome ensure_probes(struct late_start *late, struct libjvms *libjvms,
				  const struct mapping *code, bool has_verdict)
{
	struct jvm *jvm = late->jvm;
	struct known_libjvm *libjvm = jvm->libjvm;
	enum checkpoint_verdict checkpoint = CHECKPOINT_RULED_OUT;

	if (libjvm->probes.id || jvm->probes.id || late->is_unprobed)
		return INSPECTED;
	if (libjvm->problem.text[0]) {
		report_unprobed(late, libjvm->problem.text);
		return INSPECTED;
	}
	if (jvm->analysis->facts.supports_checkpoint && !has_verdict)
		return await(late, WAITS_FOR_CHECKPOINT,
			     snapshot_submit(jvm, code, true, &late->snapshot));
	if (has_verdict && late->snapshot.error && late->snapshot.error != -ESRCH) {
		report_unprobed(late, "it may be checkpointed, and its flags cannot be read");
		return INSPECTED;
	}
	if (has_verdict)
		checkpoint =
			late->snapshot.error ? CHECKPOINT_UNDECIDED : late->snapshot.checkpoint;
	if (checkpoint == CHECKPOINT_POSSIBLE)
		report_unprobed(late, "this JVM may be checkpointed, which a probe would prevent");
	if (checkpoint != CHECKPOINT_RULED_OUT)
		return checkpoint == CHECKPOINT_UNDECIDED ? TRY_AGAIN : INSPECTED;

	int error = libjvms_arm_jvm(libjvms, jvm);

	late->found_ns = clock_wall_ns();
	if (error && error != -ESRCH)
		report_unprobed(late, strerror(-error));
	return INSPECTED;
}

/* INSPECTED if its libjvm is known already. */
static enum outcome seek_libjvm(struct late_start *late, struct libjvms *libjvms)
{
	struct jvm *jvm = late->jvm;
	const struct real_inode *inode = late->found.has_inode ? &late->found.inode : NULL;

	libjvms_assign(jvm, inode ? libjvms_find(libjvms, inode) : NULL);
	if (jvm->libjvm)
		return INSPECTED;
	if (inode && libjvms_is_opening(libjvms, inode))
		return await(late, WAITS_FOR_LIBJVM, 0);
	return await(late, WAITS_FOR_LIBJVM,
		     libjvms_open_mapped(libjvms, jvm, &late->found.code, inode));
}

static enum outcome report_without_libjvm(struct late_start *late)
{
	struct jvm *jvm = late->jvm;

	if (jvm->libjvm || process_is_alive(&jvm->process))
		report_unprobed(late,
				jvm->libjvm ? jvm->libjvm->problem.text : jvm->libjvm_problem.text);
	late->is_late = !late->is_unprobed;
	return INSPECTED;
}

/* It begins anew after each wait, and finds the earlier steps done. */
static enum outcome probe_and_read(struct late_start *late, struct inspector *inspector,
				   enum late_wait waited)
{
	struct jvm *jvm = late->jvm;
	const struct mapping *code = &late->found.code;
	bool has_tried_libjvm = jvm->libjvm || jvm->libjvm_problem.text[0];

	if (waited == WAITS_FOR_LIBJVM)
		late->found_ns = clock_wall_ns();
	if (has_tried_libjvm && !jvm->analysis)
		return report_without_libjvm(late);
	if (!waited)
		return await(late, WAITS_FOR_FINDER,
			     finder_job_submit(jvm->helpers, &jvm->reads, &inspector->finder,
					       inspector->libjvms->programs, &jvm->process, NULL,
					       &late->found));
	if (late->found.failure && jvm->naming.jobs)
		return await(late, WAITS_FOR_FINDER, 0);
	if (late->found.failure) {
		report_unreadable(late, late->found.failure);
		return INSPECTED;
	}
	if (late->found.error)
		return TRY_AGAIN;
	if (!code->path)
		return late->retry_ns > SLOW_START_NS ? NO_JVM : TRY_AGAIN;
	reporter_check(jvm->reporter, text_replace(&jvm->libjvm_path, code->path));
	if (!jvm->libjvm && seek_libjvm(late, inspector->libjvms) == WAITING)
		return WAITING;
	/* What follows may announce it. */
	if (jvm->naming.jobs)
		return await(late, WAITS_FOR_FINDER, 0);
	if (!jvm->analysis)
		return report_without_libjvm(late);

	int error = libjvm_load_bias(jvm->analysis, code, &jvm->load_bias);
	enum outcome outcome =
		ensure_probes(late, inspector->libjvms, code, waited == WAITS_FOR_CHECKPOINT);

	if (outcome == INSPECTED && error)
		report_unreadable(late, helper_describe_error(error));
	if (outcome != INSPECTED || error)
		return outcome;
	return await(late, WAITS_FOR_SNAPSHOT, snapshot_submit(jvm, code, false, &late->snapshot));
}

static enum outcome take_snapshot(struct late_start *late, struct record_queue *queue)
{
	const struct snapshot snapshot = take_value(late->snapshot, (struct snapshot){0});
	const struct jvm *jvm = late->jvm;
	bool was_announced = jvm->is_announced;
	enum outcome outcome = INSPECTED;

	if (snapshot.error == -ESRCH || late->is_overtaken)
		outcome = TRY_AGAIN;
	else if (snapshot.error)
		report_unreadable(late, helper_describe_error(snapshot.error));
	else
		outcome = report_snapshot(late, queue, &snapshot);
	/* Only announced JVMs were told as their libjvm was withdrawn. */
	if (!was_announced && jvm->is_announced && jvm->libjvm && jvm->libjvm->is_withdrawn)
		report_unprobed(late, jvm->libjvm->problem.text);
	inspection_free(snapshot.inspection);
	return outcome;
}

bool late_start_can_go_on(const struct late_start *late, const struct inspector *inspector)
{
	const struct jvm *jvm = late->jvm;

	return late->wait && !jvm->reads.jobs && !jvm->naming.jobs &&
	       !(late->wait == WAITS_FOR_LIBJVM && !jvm->libjvm && !jvm->libjvm_problem.text[0] &&
		 libjvms_is_opening(inspector->libjvms, &late->found.inode));
}

bool late_start_inspect(struct late_start *late, struct inspector *inspector)
{
	enum late_wait waited = take_value(late->wait, WAITS_FOR_NOTHING);
	enum outcome outcome = waited == WAITS_FOR_SNAPSHOT
				       ? take_snapshot(late, inspector->queue)
				       : probe_and_read(late, inspector, waited);

	late->due_ns = 0;
	if (outcome == TRY_AGAIN)
		inspect_after(late, MAX(2 * late->retry_ns, FIRST_RETRY_NS));
	return outcome != NO_JVM;
}

void late_start_deinit(struct late_start *late)
{
	array_deinit(&late->observed_nodes);
	found_libjvm_deinit(&late->found);
	inspection_free(late->snapshot.inspection);
}
