/* When each JVM starts to be counted and is reported, and keeping the watchdog alive. */
#include <stdarg.h>
#include <utlist.h>

#include "memory/budget/balance.h"
#include "memory/count/internal.h"
#include "util/cpu_time.h"
#include "util/text.h"

/* A governed JVM is left alone for this long, unless it has earned its probes already. */
#define YOUTH_NS (200 * NS_PER_MS)
#define FIRST_RETRY_NS (5 * NS_PER_MS)
#define LAST_RETRY_NS (2 * NS_PER_S)
#define RESTART_LIMIT 16
#define RESTARTS_FORGOTTEN_NS (600 * NS_PER_S)
/* These bound what a JVM can make us keep. */
#define ENV_LIMIT 1024
#define AGENT_LIMIT 256

DEFINE_CLEANUP(struct malloc_counter *, malloc_counter_free)

void counter_check(struct malloc_counter *counter, int error)
{
	if (!counter->error && error == -ENOMEM)
		log_message("out of memory; tracing stops here");
	counter->error = counter->error ?: error;
}

void counter_gap(struct malloc_counter *counter, const struct counted_jvm *jvm,
		 enum gap_reason reason, int64_t count, const char *format, ...)
{
	char detail[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);

	const struct observation seen = {
		OBSERVED_GAP, clock_wall_ns(),
		.gap = {reason, UNKNOWN, count, detail, .spares_agents = true}};

	counter_check(counter, counter->listener->observe(jvm->identity, &seen));
}

static bool is_governed(const struct malloc_counter *counter)
{
	return counter->options->mode == MALLOC_GOVERNED;
}

static void set_timer(struct malloc_counter *counter)
{
	int64_t next_ns = counter->jvms && !counter->stopped_ns ? counter->report_ns : 0;
	const struct counted_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm) {
		if (jvm->due_ns)
			next_ns = MIN(next_ns, jvm->due_ns);
		if (jvm->counts)
			next_ns = MIN(next_ns, MAX(counter->beat_ns, jvm->since_ns));
	}
	loop_set_timer(&counter->on_timer, next_ns);
}

static int settle(struct malloc_counter *counter)
{
	set_timer(counter);
	counter_check(counter, counter->listener->idle(counter->listener));
	return counter->error;
}

static int on_mapped(struct mmap_listener *listener, const struct code_mapped *mapped)
{
	struct malloc_counter *counter =
		container_of(listener, struct malloc_counter, mmap_listener);
	struct counted_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		if (jvm->identity->pid == mapped->pid)
			libraries_scan(counter, jvm, mapped->address, mapped->time_ns);
	return counter->error;
}

static int on_lost(struct mmap_listener *listener)
{
	struct malloc_counter *counter =
		container_of(listener, struct malloc_counter, mmap_listener);
	struct counted_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		libraries_scan(counter, jvm, 0, jvm->since_ns);
	return counter->error;
}

static int on_watchdog_gone(struct loop_source *source);

static int start_watchdog(struct malloc_counter *counter)
{
	return malloc_watchdog_start(&counter->watchdog, &counter->program, counter->options)
		       ?: loop_add(counter->loop, &counter->on_watchdog, counter->watchdog.channel,
				   on_watchdog_gone);
}

/* Its probes went with it, at some time after its last sign of life. */
static int on_watchdog_gone(struct loop_source *source)
{
	struct malloc_counter *counter = container_of(source, struct malloc_counter, on_watchdog);
	int64_t last_ns = counter->watchdog.heartbeat->watchdog_ns;
	struct counted_jvm *jvm;

	loop_remove(source);
	malloc_watchdog_deinit(&counter->watchdog);
	if (last_ns - take_value(counter->restarted_ns, last_ns) > RESTARTS_FORGOTTEN_NS)
		counter->restarts = 0;
	counter->load_error =
		++counter->restarts > RESTART_LIMIT ? -ECHILD : start_watchdog(counter);
	DL_FOREACH(counter->jvms, jvm) {
		for (size_t i = 0; jvm->counts && i < jvm->files.count; i++) {
			struct file_counts *file = &jvm->counts->files[i];

			file->armed_clock_ns = file_armed_ns(file, last_ns);
			file->error = counter->load_error;
			libraries_submit(counter, jvm, i);
		}
	}
	return counter->error;
}

static int load(struct malloc_counter *counter)
{
	if (counter->program.skeleton || counter->load_error)
		return counter->load_error;
	counter->load_error =
		malloc_program_load(&counter->program, counter->options, counter->programs.uprobes)
			?: start_watchdog(counter);
	/* Without it, new libraries are looked for at each report. */
	if (!counter->load_error)
		mmap_watch_new(counter->loop, counter->programs.targets, &counter->mmap_listener,
			       &counter->mmap_watch);
	return counter->load_error;
}

/* Ledgers go round, as the last hits of a JVM's probes may come after its release. */
static struct jvm_counts *claim_ledger(struct malloc_counter *counter)
{
	for (int tried = 0; tried < MALLOC_JVMS; tried++) {
		uint32_t index = ++counter->last_ledger % MALLOC_JVMS;

		if (index == 0 || take_value(counter->is_taken[index], true))
			continue;
		counter->program.jvm_counts[index] =
			(struct jvm_counts){.serial = ++counter->last_serial};
		return &counter->program.jvm_counts[index];
	}
	return NULL;
}

static void start_probing(struct malloc_counter *counter, struct counted_jvm *jvm)
{
	int error = load(counter);

	if (error) {
		counter_gap(counter, jvm, GAP_UNSUPPORTED, UNKNOWN,
			    "native memory is not counted, as its probes cannot be set up: %s",
			    strerror(-error));
		return;
	}
	jvm->counts = claim_ledger(counter);
	if (!jvm->counts) {
		counter_gap(counter, jvm, GAP_MAP_FULL, UNKNOWN,
			    "native memory is counted in only %d JVMs at a time", MALLOC_JVMS - 1);
		return;
	}
	libraries_submit(counter, jvm, 0);
	report_sample(counter, jvm);
	libraries_scan(counter, jvm, 0, jvm->since_ns);
}

static bool has_earned_probes(const struct malloc_counter *counter, const struct counted_jvm *jvm)
{
	struct balance balance = balance_start(counter->options->budget, 0);

	return !is_governed(counter) ||
	       cpu_time_ns(jvm->identity->pid) >= balance_wait_ns(&balance, 0);
}

static void try_to_start(struct malloc_counter *counter, struct counted_jvm *jvm)
{
	struct jvm_access access;
	bool has_access = tracer_access(jvm->identity, &access);

	if (has_access && !jvm->files.count) {
		counter_check(counter, libraries_add_libjvm(counter, jvm, &access));
		report_sample(counter, jvm);
	}
	if (jvm->files.count && has_access && access.may_probe && has_earned_probes(counter, jvm)) {
		jvm->due_ns = 0;
		start_probing(counter, jvm);
		return;
	}
	/* Rounded, so that one wake-up serves all that wait long. */
	jvm->due_ns = (clock_monotonic_ns() / jvm->retry_ns + 1) * jvm->retry_ns;
	jvm->retry_ns = MIN(jvm->retry_ns * 2, LAST_RETRY_NS);
}

static int on_timer(struct loop_source *source)
{
	struct malloc_counter *counter = container_of(source, struct malloc_counter, on_timer);
	int64_t now_ns = clock_monotonic_ns();
	bool is_report_due = now_ns >= counter->report_ns;
	struct counted_jvm *jvm;

	counter->beat_ns = (now_ns / WATCHDOG_HEARTBEAT_NS + 1) * WATCHDOG_HEARTBEAT_NS;
	malloc_watchdog_beat(&counter->watchdog);
	DL_FOREACH(counter->jvms, jvm) {
		if (jvm->due_ns && jvm->due_ns <= now_ns)
			try_to_start(counter, jvm);
		if (!is_report_due || jvm->is_reported)
			continue;
		if (!counter->mmap_watch)
			libraries_scan(counter, jvm, 0, jvm->since_ns);
		report_sample(counter, jvm);
		report_send(counter, jvm, clock_wall_ns(), false);
	}
	if (is_report_due)
		counter->report_ns = clock_monotonic_ns() + counter->options->interval_ns;
	return settle(counter);
}

static struct counted_jvm *find_jvm(const struct malloc_counter *counter,
				    const struct jvm_identity *identity)
{
	struct counted_jvm *jvm;

	DL_SEARCH_SCALAR(counter->jvms, jvm, identity, identity);
	return jvm;
}

static int add_jvm(struct malloc_counter *counter, const struct jvm_identity *identity)
{
	struct counted_jvm *jvm = calloc(1, sizeof(*jvm));

	if (!jvm)
		return -ENOMEM;
	jvm->identity = identity;
	jvm->since_ns = clock_monotonic_ns();
	jvm->due_ns = jvm->since_ns + (has_earned_probes(counter, jvm) ? 0 : YOUTH_NS);
	jvm->retry_ns = FIRST_RETRY_NS;
	if (!counter->jvms)
		counter->report_ns = jvm->since_ns + counter->options->interval_ns;
	DL_APPEND(counter->jvms, jvm);
	set_timer(counter);
	return 0;
}

static int note_agent(struct malloc_counter *counter, struct counted_jvm *jvm, const char *path,
		      int64_t since_ns)
{
	size_t count = jvm->agent_paths.count;
	int error = path && count < AGENT_LIMIT ? path_list_add(&jvm->agent_paths, path) : 0;

	/* It was mapped before we knew what it is. */
	if (jvm->agent_paths.count > count)
		libraries_scan(counter, jvm, 0, since_ns);
	return error;
}

static int note_env(struct counted_jvm *jvm, uint64_t address, const char *library)
{
	array_for_each(env, &jvm->envs)
		if (env->address == address)
			return library ? text_replace(&env->library, library) : 0;
	if (!library || jvm->envs.count == ENV_LIMIT)
		return 0;

	struct counted_env *env = array_append(&jvm->envs);

	if (env)
		env->address = address;
	return env ? text_replace(&env->library, library) : -ENOMEM;
}

/* Its address may become another agent's env, which then gets a sum of its own. */
static void retire_env(struct malloc_counter *counter, struct counted_jvm *jvm, uint64_t address)
{
	report_name_envs(counter, jvm);
	for (size_t i = 0; jvm->counts && i < MALLOC_KEYS; i++)
		if (jvm->counts->keys[i] == address)
			jvm->counts->keys[i] = KEY_RETIRED;
	array_for_each(env, &jvm->envs) {
		if (env->address == address) {
			free(env->library);
			*env = jvm->envs.items[--jvm->envs.count];
			break;
		}
	}
}

static int note_recovery(struct malloc_counter *counter, struct counted_jvm *jvm,
			 const struct recovered_state *state)
{
	int error = 0;

	for (size_t i = 0; !error && i < state->startup_count; i++)
		error = note_agent(counter, jvm, state->startups[i].library.path, jvm->since_ns);
	for (size_t i = 0; !error && i < state->env_count; i++) {
		const struct recovered_env *env = &state->envs[i];

		error = note_env(jvm, env->address, env->library_path);
	}
	return error;
}

static void report_last(struct malloc_counter *counter, struct counted_jvm *jvm, int64_t wall_ns)
{
	if (take_value(jvm->is_reported, true))
		return;
	jvm->due_ns = 0;
	report_send(counter, jvm, wall_ns, true);
}

int malloc_counter_observe(struct malloc_counter *counter, const struct jvm_identity *identity,
			   const struct observation *observation)
{
	struct counted_jvm *jvm = find_jvm(counter, identity);
	int error = 0;

	if (!jvm)
		return add_jvm(counter, identity);
	if (observation->kind == OBSERVED_STARTUP_CALL)
		error = note_agent(counter, jvm, observation->startup.library.path,
				   observation->time_ns - clock_wall_offset_ns(CLOCK_MONOTONIC));
	else if (observation->kind == OBSERVED_ENV_CREATE)
		error = note_env(jvm, observation->env.address, observation->env.caller);
	else if (observation->kind == OBSERVED_ENV_DISPOSE)
		retire_env(counter, jvm, observation->env.address);
	else if (observation->kind == OBSERVED_RECOVERY)
		error = note_recovery(counter, jvm, &observation->recovery);
	else if (observation->kind == OBSERVED_SHUTDOWN)
		report_sample(counter, jvm);
	else if (observation->kind == OBSERVED_EXIT)
		report_last(counter, jvm, observation->time_ns);
	return error ?: counter->error;
}

static void free_jvm(struct malloc_counter *counter, struct counted_jvm *jvm)
{
	DL_DELETE(counter->jvms, jvm);
	array_for_each(file, &jvm->files) {
		planned_file_release(&counter->plans, file->plan);
		free(file->path);
		free(file->name);
	}
	array_for_each(env, &jvm->envs)
		free(env->library);
	array_for_each(past, &jvm->past)
		free(past->name);
	for (size_t i = 0; i < MALLOC_KEYS; i++) {
		free(jvm->owners[i].name);
		free(jvm->owners[i].path);
	}
	array_deinit(&jvm->files);
	array_deinit(&jvm->envs);
	array_deinit(&jvm->past);
	path_list_deinit(&jvm->agent_paths);
	free(jvm);
}

int malloc_counter_release(struct malloc_counter *counter, const struct jvm_identity *identity)
{
	struct counted_jvm *jvm = find_jvm(counter, identity);

	if (!jvm)
		return 0;
	if (!jvm->is_reported)
		report_sample(counter, jvm);
	report_last(counter, jvm, clock_wall_ns());
	if (jvm->counts && !counter->stopped_ns) {
		uint32_t index = jvm->counts - counter->program.jvm_counts;

		malloc_watchdog_remove(&counter->watchdog, index);
		if (counter->options->mode == MALLOC_LIVE)
			malloc_program_forget_blocks(&counter->program, jvm->counts->serial);
		counter->is_taken[index] = false;
	}
	free_jvm(counter, jvm);
	return counter->error;
}

int malloc_counter_sync(struct malloc_counter *counter)
{
	struct counted_jvm *jvm;

	if (is_governed(counter))
		return 0;

	int error = load(counter);

	if (error)
		return log_error(error,
				 "cannot count native memory: %s; set JVMSNOOP_DEBUG=1 to see why",
				 strerror(-error));
	DL_FOREACH(counter->jvms, jvm)
		if (jvm->due_ns)
			try_to_start(counter, jvm);
	malloc_watchdog_sync(&counter->watchdog);
	/* Watching begins when we say that we are ready. */
	DL_FOREACH(counter->jvms, jvm)
		array_for_each(file, &jvm->files)
			file->since_ns = clock_monotonic_ns();
	return settle(counter);
}

void malloc_counter_stop(struct malloc_counter *counter)
{
	counter->stopped_ns = clock_monotonic_ns();
	loop_remove(&counter->on_watchdog);
	malloc_watchdog_stop(&counter->watchdog);
}

int malloc_counter_new(const struct malloc_options *options, const struct program_options *programs,
		       struct loop *loop, struct malloc_listener *listener,
		       struct malloc_counter **ret)
{
	_cleanup_(malloc_counter_freep) struct malloc_counter *counter = malloc(sizeof(*counter));

	if (!counter)
		return log_error(-ENOMEM, "out of memory");
	*counter = (struct malloc_counter){options,
					   *programs,
					   listener,
					   loop,
					   .plans.mode = options->mode,
					   .mmap_listener = {on_mapped, on_lost}};

	int error = loop_add_timer(loop, &counter->on_timer, on_timer);

	if (error)
		return log_error(error, "cannot set up tracing: %s", strerror(-error));
	*ret = take_ptr(counter);
	return 0;
}

void malloc_counter_free(struct malloc_counter *counter)
{
	if (!counter)
		return;
	malloc_counter_stop(counter);
	while (counter->jvms)
		free_jvm(counter, counter->jvms);
	mmap_watch_free(counter->mmap_watch);
	loop_remove(&counter->on_timer);
	planned_files_deinit(&counter->plans);
	malloc_watchdog_deinit(&counter->watchdog);
	malloc_program_deinit(&counter->program);
	free(counter);
}
