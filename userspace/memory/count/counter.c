/* When each JVM starts to be counted and is reported, and keeping the watchdog alive. */
#include "memory/count/counter.h"

#include <utlist.h>

#include "memory/budget/balance.h"
#include "memory/count/library_watch.h"
#include "memory/count/totals.h"
#include "memory/sites/tracker.h"
#include "util/cpu_time.h"

/* A governed JVM is left alone for this long, unless it has earned its probes already. */
#define FIRST_WAIT_NS (200 * NS_PER_MS)
#define FIRST_RETRY_NS (5 * NS_PER_MS)
#define LAST_RETRY_NS (2 * NS_PER_S)
#define RESTART_LIMIT 16
#define RESTARTS_FORGOTTEN_NS (600 * NS_PER_S)

struct watched_jvm {
	struct counted_jvm counted;
	struct libraries libraries;
	struct counted_envs envs;
	struct totals totals;
	int64_t due_ns, retry_ns; /* due_ns is 0 once it is counted, or cannot be */
	bool awaits_analysis, is_reported;
	struct watched_jvm *prev, *next;
};

struct malloc_counter {
	const struct malloc_options *options;
	struct program_options programs;
	struct malloc_listener *listener;
	struct loop *loop;
	int load_error; /* why no JVM can be probed */
	int64_t stopped_ns;

	struct malloc_program program;
	struct malloc_watchdog watchdog;
	int restarts; /* in quick succession */
	int64_t restarted_ns;
	bool is_taken[MALLOC_JVMS];
	uint32_t last_index, last_serial;
	struct planned_files plans;
	struct helpers helpers;
	struct site_tracker *sites;
	struct watched_jvm *jvms;

	struct library_watch loads;
	struct loop_source on_timer, on_watchdog;
	int64_t beat_ns, report_ns;
};

DEFINE_CLEANUP(struct malloc_counter *, malloc_counter_free)

static int first_error(const struct malloc_counter *counter)
{
	const struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		if (jvm->counted.error)
			return jvm->counted.error;
	return 0;
}

static bool is_governed(const struct malloc_counter *counter)
{
	return counter->options->mode == MALLOC_GOVERNED;
}

static void set_timer(struct malloc_counter *counter)
{
	int64_t next_ns = counter->jvms && !counter->stopped_ns ? counter->report_ns : 0;
	const struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm) {
		if (jvm->due_ns)
			next_ns = MIN(next_ns, jvm->due_ns);
		if (jvm->counted.counts)
			next_ns = MIN(next_ns, MAX(counter->beat_ns, jvm->counted.since_ns));
	}
	loop_set_timer(&counter->on_timer, next_ns);
}

static int finish_turn(struct malloc_counter *counter)
{
	set_timer(counter);
	return counter->listener->idle(counter->listener) ?: first_error(counter);
}

static int on_loaded(struct library_watch *watch, const struct library_load *load)
{
	struct malloc_counter *counter = container_of(watch, struct malloc_counter, loads);
	struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		if (jvm->counted.identity->pid == (pid_t)load->pid)
			libraries_scan(&jvm->libraries, load, load->time_ns);
	return first_error(counter);
}

static int on_lost(struct library_watch *watch)
{
	struct malloc_counter *counter = container_of(watch, struct malloc_counter, loads);
	struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		libraries_scan(&jvm->libraries, NULL, jvm->counted.since_ns);
	return first_error(counter);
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
	struct watched_jvm *jvm;

	loop_remove(source);
	malloc_watchdog_deinit(&counter->watchdog);
	if (last_ns - take_value(counter->restarted_ns, last_ns) > RESTARTS_FORGOTTEN_NS)
		counter->restarts = 0;
	counter->load_error =
		++counter->restarts > RESTART_LIMIT ? -ECHILD : start_watchdog(counter);
	site_tracker_on_new_watchdog(counter->sites);
	DL_FOREACH(counter->jvms, jvm) {
		for (size_t i = 0; jvm->counted.counts && i < jvm->libraries.files.count; i++) {
			struct file_counts *file = &jvm->counted.counts->files[i];

			file->armed_clock_ns = file_armed_ns(file, last_ns);
			file->error = counter->load_error;
			libraries_submit(&jvm->libraries, i);
		}
	}
	return first_error(counter);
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
		library_watch_start(&counter->loads, &counter->program, counter->loop);
	return counter->load_error;
}

/* Indices go round, as the last hits of a JVM's probes may come after its release. */
static bool claim_counts(struct malloc_counter *counter, struct counted_jvm *jvm)
{
	for (int tried = 0; !jvm->counts && tried < MALLOC_JVMS; tried++) {
		jvm->index = ++counter->last_index % MALLOC_JVMS;
		if (jvm->index == 0 || take_value(counter->is_taken[jvm->index], true))
			continue;
		jvm->counts = &counter->program.jvm_counts[jvm->index];
		*jvm->counts = (struct jvm_counts){.serial = ++counter->last_serial};
	}
	return jvm->counts;
}

static void start_probing(struct malloc_counter *counter, struct watched_jvm *jvm)
{
	int error = load(counter);

	if (error) {
		counted_jvm_gap(&jvm->counted, GAP_UNSUPPORTED, UNKNOWN,
				"native memory is not counted, as its probes cannot be set up: %s",
				strerror(-error));
		return;
	}
	if (!claim_counts(counter, &jvm->counted)) {
		counted_jvm_gap(&jvm->counted, GAP_MAP_FULL, UNKNOWN,
				"native memory is counted in only %d JVMs at a time",
				MALLOC_JVMS - 1);
		return;
	}
	/*
	 * The kernel removes perf-event uprobes one at a time, in 0.1 s each, and a hot one waits
	 * its turn. The JDK's libraries have about a hundred, which no budget could pay for.
	 */
	jvm->libraries.has_slow_probes = !counter->program.multi;
	counted_jvm_check(&jvm->counted,
			  site_tracker_add(counter->sites, &jvm->libraries, &jvm->envs));
	library_watch_add(&counter->loads, jvm->counted.identity->pid, jvm->counted.counts->serial);
	libraries_submit(&jvm->libraries, 0);
	totals_sample(&jvm->totals, &jvm->libraries);
	libraries_scan(&jvm->libraries, NULL, jvm->counted.since_ns);
}

static bool has_earned_probes(const struct malloc_counter *counter, const struct watched_jvm *jvm)
{
	struct balance balance = balance_start(counter->options->budget, 0);

	return !is_governed(counter) ||
	       cpu_time_ns(jvm->counted.identity->pid) >= balance_wait_ns(&balance, 0);
}

/* One analysis serves all the JVMs of a file. */
static bool is_being_analysed(const struct malloc_counter *counter,
			      const struct catalogue_entry *libjvm)
{
	const struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		if (libraries_are_analysing(&jvm->libraries, libjvm))
			return true;
	return false;
}

static void try_to_start(struct malloc_counter *counter, struct watched_jvm *jvm)
{
	struct jvm_access access;
	bool has_access = tracer_access(jvm->counted.identity, &access);
	bool is_new = jvm->awaits_analysis || !jvm->libraries.files.count;

	if (has_access && !jvm->libraries.files.count && !is_being_analysed(counter, access.libjvm))
		libraries_add_libjvm(&jvm->libraries, &access);
	jvm->awaits_analysis = has_access && !jvm->libraries.files.count;
	if (is_new)
		totals_sample(&jvm->totals, &jvm->libraries);
	if (jvm->libraries.files.count && has_access && access.may_probe &&
	    has_earned_probes(counter, jvm)) {
		jvm->due_ns = 0;
		start_probing(counter, jvm);
		return;
	}
	/* The end of a job brings it back sooner, unless that job is cancelled. */
	if (jvm->awaits_analysis) {
		jvm->due_ns = clock_monotonic_ns() + FIRST_WAIT_NS;
		return;
	}
	/* Rounded, so that one wake-up serves all that wait long. */
	jvm->due_ns = (clock_monotonic_ns() / jvm->retry_ns + 1) * jvm->retry_ns;
	jvm->retry_ns = MIN(jvm->retry_ns * 2, LAST_RETRY_NS);
}

static void start_analysed(struct malloc_counter *counter)
{
	struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm)
		if (jvm->due_ns && jvm->awaits_analysis)
			try_to_start(counter, jvm);
}

static int on_helpers_idle(struct helpers *helpers)
{
	struct malloc_counter *counter = container_of(helpers, struct malloc_counter, helpers);

	/* Until we are ready no timer runs, and the libraries may take longer than its deadline. */
	if (!counter->stopped_ns)
		malloc_watchdog_beat(&counter->watchdog);
	start_analysed(counter);
	site_tracker_advance(counter->sites);
	return finish_turn(counter);
}

static void report(struct malloc_counter *counter, struct watched_jvm *jvm, int64_t wall_ns,
		   bool is_final)
{
	if (!jvm->libraries.files.count)
		return;
	libraries_report_errors(&jvm->libraries);
	counted_envs_name_owners(&jvm->envs, &jvm->libraries);
	site_tracker_report(counter->sites, &jvm->libraries, wall_ns, is_final);
	totals_send(&jvm->totals, &jvm->libraries, &jvm->envs,
		    counter->stopped_ns ?: clock_monotonic_ns(), wall_ns, is_final);
}

static void sample_nmt(struct malloc_counter *counter)
{
	_cleanup_array_ ARRAY(struct nmt_request) requests = {0};
	struct watched_jvm *jvm;

	DL_FOREACH(counter->jvms, jvm) {
		const struct nmt_request request = {&jvm->totals.nmt, &jvm->libraries};

		if (!jvm->is_reported)
			counted_jvm_check(&jvm->counted, array_push(&requests, request));
	}
	nmt_samples_take(requests.items, requests.count);
}

static int on_timer(struct loop_source *source)
{
	struct malloc_counter *counter = container_of(source, struct malloc_counter, on_timer);
	int64_t now_ns = clock_monotonic_ns();
	bool is_report_due = now_ns >= counter->report_ns;
	struct watched_jvm *jvm;

	counter->beat_ns = (now_ns / WATCHDOG_HEARTBEAT_NS + 1) * WATCHDOG_HEARTBEAT_NS;
	malloc_watchdog_beat(&counter->watchdog);
	if (is_report_due)
		sample_nmt(counter);
	DL_FOREACH(counter->jvms, jvm) {
		if (jvm->due_ns && jvm->due_ns <= now_ns)
			try_to_start(counter, jvm);
		if (!is_report_due || jvm->is_reported)
			continue;
		if (!counter->loads.skeleton)
			libraries_scan(&jvm->libraries, NULL, jvm->counted.since_ns);
		libraries_retry(&jvm->libraries);
		totals_sample_resident(&jvm->totals, &jvm->libraries);
		report(counter, jvm, clock_wall_ns(), false);
	}
	if (is_report_due)
		counter->report_ns = clock_monotonic_ns() + counter->options->interval_ns;
	return finish_turn(counter);
}

static struct watched_jvm *find_jvm(const struct malloc_counter *counter,
				    const struct jvm_identity *identity)
{
	struct watched_jvm *jvm;

	DL_SEARCH_SCALAR(counter->jvms, jvm, counted.identity, identity);
	return jvm;
}

static int add_jvm(struct malloc_counter *counter, const struct jvm_identity *identity)
{
	struct watched_jvm *jvm = calloc(1, sizeof(*jvm));

	if (!jvm)
		return -ENOMEM;
	jvm->counted = (struct counted_jvm){identity, counter->options, counter->listener,
					    clock_monotonic_ns()};
	jvm->libraries = (struct libraries){&jvm->counted, &counter->plans, &counter->watchdog,
					    &counter->helpers};
	jvm->due_ns = jvm->counted.since_ns + (has_earned_probes(counter, jvm) ? 0 : FIRST_WAIT_NS);
	jvm->retry_ns = FIRST_RETRY_NS;
	if (!counter->jvms)
		counter->report_ns = jvm->counted.since_ns + counter->options->interval_ns;
	DL_APPEND(counter->jvms, jvm);
	set_timer(counter);
	return 0;
}

static int note_recovery(struct watched_jvm *jvm, const struct recovered_state *state)
{
	int error = 0;

	for (size_t i = 0; !error && i < state->startup_count; i++)
		error = libraries_add_agent(&jvm->libraries, state->startups[i].library.path,
					    jvm->counted.since_ns);
	for (size_t i = 0; !error && i < state->env_count; i++) {
		const struct recovered_env *env = &state->envs[i];

		error = counted_envs_add(&jvm->envs, env->address, env->library_path);
	}
	return error;
}

static void report_last(struct malloc_counter *counter, struct watched_jvm *jvm, int64_t wall_ns)
{
	if (take_value(jvm->is_reported, true))
		return;
	jvm->due_ns = 0;
	libraries_stop(&jvm->libraries);
	report(counter, jvm, wall_ns, true);
}

int malloc_counter_observe(struct malloc_counter *counter, const struct jvm_identity *identity,
			   const struct observation *observation)
{
	struct watched_jvm *jvm = find_jvm(counter, identity);
	int error = 0;

	if (!jvm)
		return add_jvm(counter, identity);
	if (observation->kind == OBSERVED_STARTUP_CALL)
		error = libraries_add_agent(&jvm->libraries, observation->startup.library.path,
					    observation->time_ns -
						    clock_wall_offset_ns(CLOCK_MONOTONIC));
	else if (observation->kind == OBSERVED_ENV_CREATE)
		error = counted_envs_add(&jvm->envs, observation->env.address,
					 observation->env.caller);
	else if (observation->kind == OBSERVED_ENV_DISPOSE)
		counted_envs_retire(&jvm->envs, &jvm->libraries, observation->env.address);
	else if (observation->kind == OBSERVED_RECOVERY)
		error = note_recovery(jvm, &observation->recovery);
	else if (observation->kind == OBSERVED_RESIDENT_MEMORY)
		site_tracker_observe(counter->sites, &jvm->libraries, observation->resident);
	else if (observation->kind == OBSERVED_SHUTDOWN)
		totals_sample(&jvm->totals, &jvm->libraries);
	else if (observation->kind == OBSERVED_EXIT)
		report_last(counter, jvm, observation->time_ns);
	return error ?: jvm->counted.error;
}

static void free_jvm(struct malloc_counter *counter, struct watched_jvm *jvm)
{
	DL_DELETE(counter->jvms, jvm);
	site_tracker_remove(counter->sites, &jvm->libraries);
	libraries_release(&jvm->libraries);
	counted_envs_deinit(&jvm->envs);
	totals_deinit(&jvm->totals);
	free(jvm);
}

int malloc_counter_release(struct malloc_counter *counter, const struct jvm_identity *identity)
{
	struct watched_jvm *jvm = find_jvm(counter, identity);

	if (!jvm)
		return 0;
	if (!jvm->is_reported)
		totals_sample(&jvm->totals, &jvm->libraries);
	report_last(counter, jvm, clock_wall_ns());
	if (jvm->counted.counts && !counter->stopped_ns) {
		library_watch_remove(&counter->loads, identity->pid, jvm->counted.counts->serial);
		malloc_watchdog_remove(&counter->watchdog, jvm->counted.index);
		if (counter->options->mode == MALLOC_LIVE)
			malloc_program_forget_blocks(&counter->program,
						     jvm->counted.counts->serial);
		counter->is_taken[jvm->counted.index] = false;
	}

	int error = jvm->counted.error;

	free_jvm(counter, jvm);
	return error;
}

int malloc_counter_sync(struct malloc_counter *counter)
{
	struct watched_jvm *jvm;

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
	for (int64_t end_ns = clock_monotonic_ns() + HELPER_TIME_LIMIT_NS;
	     helpers_are_busy(&counter->helpers) && clock_monotonic_ns() < end_ns;) {
		helpers_wait(&counter->helpers, end_ns);
		start_analysed(counter);
	}
	malloc_watchdog_sync(&counter->watchdog);
	/* Watching begins when we say that we are ready. */
	DL_FOREACH(counter->jvms, jvm)
		libraries_restart_coverage(&jvm->libraries);
	return finish_turn(counter);
}

void malloc_counter_stop(struct malloc_counter *counter)
{
	struct watched_jvm *jvm;

	counter->stopped_ns = clock_monotonic_ns();
	DL_FOREACH(counter->jvms, jvm) {
		jvm->due_ns = 0;
		libraries_stop(&jvm->libraries);
	}
	loop_remove(&counter->on_watchdog);
	malloc_watchdog_stop(&counter->watchdog);
	if (counter->sites)
		site_tracker_finish(counter->sites, &counter->helpers);
}

int malloc_counter_new(const struct malloc_options *options, const struct program_options *programs,
		       struct loop *loop, struct malloc_listener *listener,
		       struct malloc_counter **ret)
{
	_cleanup_(malloc_counter_freep) struct malloc_counter *counter = malloc(sizeof(*counter));

	if (!counter)
		return log_error(-ENOMEM, "out of memory");
	*counter = (struct malloc_counter){options, *programs, listener, loop,
					   .loads = {on_loaded, on_lost}};

	int error = loop_add_timer(loop, &counter->on_timer, on_timer)
			    ?: helpers_init(&counter->helpers, loop);

	if (!error &&
	    !(counter->sites = site_tracker_new(options, &counter->program, listener, loop)))
		error = -errno;
	if (error)
		return log_error(error, "cannot set up tracing: %s", strerror(-error));
	counter->helpers.idle = on_helpers_idle;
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
	site_tracker_free(counter->sites);
	helpers_deinit(&counter->helpers);
	library_watch_stop(&counter->loads);
	loop_remove(&counter->on_timer);
	planned_files_deinit(&counter->plans);
	malloc_watchdog_deinit(&counter->watchdog);
	malloc_program_deinit(&counter->program);
	free(counter);
}
