/* Random histories against the oracle: whole, with losses, and with recoveries. */
#include <stdio.h>

#include "model/history.h"
#include "model/script.h"
#include "util/text.h"

#define RUNS 500
#define AGENT_IDS (2 * HISTORY_STEPS)

struct damage {
	int loss_percent, recovery_percent; /* the chance at each step */
	bool late_start;
};

struct run {
	uint64_t seed;
	struct history history;
	struct script *script;
	bool exact; /* nothing was lost, so nothing may be left out */
	bool lost[HISTORY_STEPS];
	int startup_of_agent[AGENT_IDS];
	bool inferred[AGENT_IDS];
	int agent_of_startup[HISTORY_STEPS];
};

#define check(run, condition)                                                          \
	do {                                                                           \
		if (!(condition)) {                                                    \
			fail_msg("seed %d: not so: %s", (int)(run)->seed, #condition); \
			abort();                                                       \
		}                                                                      \
	} while (0)

#define for_each_event(run, id, event)                                                        \
	for (size_t i_ = 0, count_ = event_count((run)->script, id); i_ < count_; i_++)       \
		for (const struct id##_event *event = event_at((run)->script, id, i_); event; \
		     event = NULL)

static void deliver(struct run *run, struct observation observation)
{
	check(run, model_observe(run->script->model, &observation) == 0);
}

static void play(struct run *run, struct damage damage, uint64_t *seed)
{
	int start = damage.late_start ? random_below(seed, HISTORY_STEPS / 2) : 0, to_lose = 0;
	static struct snapshot snapshot;

	for (int i = 0; i < HISTORY_STEPS; i++) {
		int64_t time_ns = run->history.steps[i].time_ns;

		if (i > start && (int)random_below(seed, 100) < damage.loss_percent)
			to_lose = 1 + random_below(seed, 12);
		run->lost[i] = (i < start || to_lose-- > 0) && i < HISTORY_STEPS - 1;
		if (run->lost[i])
			continue;
		if (i > start && run->lost[i - 1])
			deliver(run, (struct observation){OBSERVED_GAP, time_ns,
							  .gap.reason = GAP_RING_OVERFLOW});
		if ((int)random_below(seed, 100) < damage.recovery_percent) {
			oracle_snapshot(&run->history, i, &snapshot);
			deliver(run, (struct observation){OBSERVED_RECOVERY, time_ns,
							  .recovery = snapshot.state});
		}
		deliver(run, run->history.steps[i]);
	}
}

static int step_of(struct run *run, struct jvmsnoop_value time, enum observation_kind kind)
{
	int step = oracle_step_at(&run->history, value_as_integer(time));

	check(run, step != NO_STEP && run->history.steps[step].kind == kind);
	return step;
}

static int64_t time_of(const struct run *run, int step)
{
	return step == NO_STEP ? UNKNOWN : run->history.steps[step].time_ns;
}

static bool agrees(const struct run *run, struct jvmsnoop_value value, int64_t truth)
{
	return value_as_integer(value) == truth || (!run->exact && value.kind == JVMSNOOP_UNSET);
}

static void check_agent_names(struct run *run, const struct captured_event *event, int startup)
{
	const struct startup_request *request = &run->history.steps[startup].startup;
	const char *name = value_as_string(captured_field(event, "name"));
	const char *options = value_as_string(captured_field(event, "options"));
	char joined[64];

	check(run, value_is_true(captured_field(event, "dynamic")) ==
			   (request->entry == ENTRY_ON_ATTACH));
	if (oracle_is_java(&run->history, startup)) {
		snprintf(joined, sizeof(joined), "%s=%s", name, options);
		check(run, text_equals(event->type_name, "jdk.JavaAgent"));
		check(run, text_ends_with(name, ".jar") && text_equals(joined, request->options));
	} else {
		check(run, text_equals(name, request->library.name));
		check(run, text_equals(options, request->options));
		check(run, text_equals(value_as_string(captured_field(event, "path")),
				       request->library.path));
	}
}

static void check_agent(struct run *run, const struct captured_event *event)
{
	const struct history *history = &run->history;
	int startup =
		step_of(run, captured_field(event, "initializationTime"), OBSERVED_STARTUP_CALL);
	int64_t id = value_as_integer(captured_field(event, "agentId"));
	const char *evidence = value_as_string(captured_field(event, "evidence"));
	int identity = oracle_identity_of(history, startup);

	check(run, id > 0 && id < AGENT_IDS && run->startup_of_agent[id] == NO_STEP);
	check(run, !run->agent_of_startup[startup]);
	run->startup_of_agent[id] = startup;
	run->agent_of_startup[startup] = id;
	run->inferred[id] = text_equals(evidence, "inferred");
	check_agent_names(run, event, startup);
	if (!text_equals(evidence, "observed")) {
		check(run, !run->exact && oracle_succeeded(history, startup));
		check(run, run->inferred[id] != oracle_is_java(history, startup));
		return;
	}
	check(run, identity != NO_STEP);
	check(run, agrees(run, captured_field(event, "disposalTime"),
			  time_of(run, oracle_disposal_of(history, identity))));
	check(run, agrees(run, captured_field(event, "initializationDuration"),
			  oracle_initialization_ns(history, startup)));
}

static void check_agents(struct run *run)
{
	array_for_each(event, &run->script->capture.events)
		if (text_ends_with(event->type_name, "Agent"))
			check_agent(run, event);
	/* A loss costs no instance but those whose beginning it touches. */
	for (int startup = 0; startup < HISTORY_STEPS; startup++) {
		int identity = run->history.steps[startup].kind == OBSERVED_STARTUP_CALL
				       ? oracle_identity_of(&run->history, startup)
				       : NO_STEP;

		if (identity != NO_STEP &&
		    !memchr(run->lost + startup, true, identity - startup + 1))
			check(run, run->agent_of_startup[startup]);
	}
}

/* An event about the env at `address` names its true owner, or after a loss perhaps nobody. */
static int check_owner(struct run *run, struct jvmsnoop_value agent, struct jvmsnoop_value address,
		       int step)
{
	int creation = oracle_creation_of(&run->history, address.integer, step);
	int owner = oracle_owner_of(&run->history, creation);
	int64_t id = value_as_integer(agent);
	const struct observation *steps = run->history.steps;

	check(run, id >= 0 && id < AGENT_IDS);
	if (!id)
		check(run, owner == NO_STEP || !run->exact);
	else if (run->inferred[id])
		check(run, owner != NO_STEP &&
				   steps[owner].startup.library.name ==
					   steps[run->startup_of_agent[id]].startup.library.name);
	else
		check(run, owner != NO_STEP && owner == run->startup_of_agent[id]);
	return creation;
}

static void check_envs(struct run *run)
{
	for_each_event(run, env_create, event) {
		int step = oracle_step_at(&run->history, event->startTime.integer), owner;

		if (text_equals(event->evidence.string, "recovered")) {
			check_owner(run, event->agentId, event->address, step - 1);
			continue;
		}
		check(run, check_owner(run, event->agentId, event->address, step) == step);
		owner = event->agentId.integer ? oracle_owner_of(&run->history, step) : NO_STEP;
		check(run, value_is_true(event->identity) ==
				   (owner != NO_STEP &&
				    oracle_identity_of(&run->history, owner) == step));
	}
	for_each_event(run, env_dispose, event) {
		int step = step_of(run, event->startTime, OBSERVED_ENV_DISPOSE);
		int creation = check_owner(run, event->agentId, event->address, step);

		check(run,
		      agrees(run, event->lifetime, time_of(run, step) - time_of(run, creation)));
	}
	for_each_event(run, agent_init, event)
		check_owner(run, event->agentId, event->address,
			    step_of(run, event->startTime, OBSERVED_INIT_CALL));
}

static int true_depth(const struct history *history, int step)
{
	int depth = 0;

	while ((step = oracle_call_around(history, step)) != NO_STEP)
		depth += history->steps[step].kind == OBSERVED_STARTUP_CALL;
	return depth;
}

static void check_startup(struct run *run, const struct agent_startup_event *event)
{
	const struct history *history = &run->history;
	int call = step_of(run, event->startTime, OBSERVED_STARTUP_CALL);
	int end = oracle_return_of(history, call), identity = oracle_identity_of(history, call);
	int disposal = identity == NO_STEP ? NO_STEP : oracle_disposal_of(history, identity);

	check(run, !run->exact || event->depth.integer == true_depth(history, call));
	if (!run->exact && event->outcome.kind == JVMSNOOP_UNSET)
		return;
	check(run,
	      text_equals(event->outcome.string, end == NO_STEP ? "never-returned" : "returned"));
	check(run, value_as_integer(event->agentId) == run->agent_of_startup[call]);
	check(run, value_is_true(event->retained) == (end != NO_STEP && identity != NO_STEP &&
						      (disposal == NO_STEP || disposal > end)));
	if (end != NO_STEP) {
		check(run, event->returnCode.integer == history->steps[end].return_code);
		check(run, event->duration.integer == time_of(run, end) - time_of(run, call));
	}
}

struct library_truth {
	int startups, unload_calls, eligible_at;
	bool registered, resident;
};

static struct library_truth true_library(const struct history *history, const char *name)
{
	struct library_truth truth = {.eligible_at = HISTORY_STEPS};
	uint64_t handle = 0;

	for (int i = 0; i < HISTORY_STEPS; i++) {
		const struct observation *step = &history->steps[i];

		if (step->kind == OBSERVED_LIBRARY_UNMAPPED && step->handle == handle)
			truth.resident = false;
		if (step->kind == OBSERVED_UNLOAD_CALL)
			truth.unload_calls += text_equals(step->unload.library.name, name);
		if (step->kind != OBSERVED_STARTUP_CALL ||
		    !text_equals(step->startup.library.name, name))
			continue;
		truth.startups++;
		truth.resident = true;
		handle = step->startup.library.handle;
		if (step->startup.entry == ENTRY_JVM_ON_LOAD)
			continue;
		truth.registered |= oracle_return_of(history, i) != NO_STEP;
		if (oracle_succeeded(history, i))
			truth.eligible_at = MIN(truth.eligible_at, oracle_return_of(history, i));
	}
	return truth;
}

static void check_library(struct run *run, const struct agent_library_event *event)
{
	struct library_truth truth = true_library(&run->history, event->name.string);
	int order = 0;

	check(run, event->startups.integer <= truth.startups);
	check(run, !event->lookupOrder.integer || truth.eligible_at < HISTORY_STEPS);
	if (!run->exact)
		return;
	for_each_event(run, agent_library, other)
		order += true_library(&run->history, other->name.string).eligible_at <=
			 truth.eligible_at;
	check(run, event->lookupOrder.integer == (truth.eligible_at < HISTORY_STEPS ? order : 0));
	check(run, event->startups.integer == truth.startups);
	check(run, event->unloadCalls.integer == truth.unload_calls);
	check(run, value_is_true(event->unloadRegistered) == truth.registered);
	check(run, value_is_true(event->resident) == truth.resident);
}

static size_t count_delivered(const struct run *run, enum observation_kind kind)
{
	size_t count = 0;

	for (int i = 0; i < HISTORY_STEPS; i++)
		count += run->history.steps[i].kind == kind && !run->lost[i];
	return count;
}

static void check_counts(struct run *run)
{
	size_t creations = 0;

	for_each_event(run, env_create, event)
		creations += text_equals(event->evidence.string, "observed");
	check(run, creations == count_delivered(run, OBSERVED_ENV_CREATE));
	check(run,
	      event_count(run->script, env_dispose) == count_delivered(run, OBSERVED_ENV_DISPOSE));
	check(run, event_count(run->script, agent_startup) ==
			   count_delivered(run, OBSERVED_STARTUP_CALL));
	check(run,
	      event_count(run->script, agent_init) == count_delivered(run, OBSERVED_INIT_CALL));
	check(run,
	      event_count(run->script, agent_unload) == count_delivered(run, OBSERVED_UNLOAD_CALL));
}

static void check_histories(struct damage damage)
{
	static struct run run;
	size_t agents = 0;

	for (uint64_t first = 1; first <= RUNS; first++) {
		uint64_t seed = first;

		run = (struct run){.seed = seed,
				   .script = script_new(),
				   .exact = !damage.loss_percent && !damage.late_start};
		for (int id = 0; id < AGENT_IDS; id++)
			run.startup_of_agent[id] = NO_STEP;
		history_generate(&run.history, &seed);
		play(&run, damage, &seed);
		check_counts(&run);
		check_agents(&run);
		check_envs(&run);
		for_each_event(&run, agent_startup, event)
			check_startup(&run, event);
		for_each_event(&run, agent_library, event)
			check_library(&run, event);
		agents +=
			event_count(run.script, java_agent) + event_count(run.script, native_agent);
		script_free(run.script);
	}
	/* Histories without agents would pass every check. */
	assert_true(agents > 2 * RUNS);
}

static void whole_history_matches_the_oracle(void **state)
{
	check_histories((struct damage){0});
}

static void recoveries_change_nothing_in_a_whole_history(void **state)
{
	check_histories((struct damage){.recovery_percent = 10});
}

static void losses_make_no_wrong_instance(void **state)
{
	check_histories((struct damage){.loss_percent = 4});
}

static void late_start_makes_no_wrong_instance(void **state)
{
	check_histories((struct damage){.recovery_percent = 5, .late_start = true});
}

static void recoveries_after_losses_make_no_wrong_instance(void **state)
{
	check_histories(
		(struct damage){.loss_percent = 4, .recovery_percent = 10, .late_start = true});
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whole_history_matches_the_oracle),
		cmocka_unit_test(recoveries_change_nothing_in_a_whole_history),
		cmocka_unit_test(losses_make_no_wrong_instance),
		cmocka_unit_test(late_start_makes_no_wrong_instance),
		cmocka_unit_test(recoveries_after_losses_make_no_wrong_instance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
