#include "model/script.h"

static void startup_is_reported_when_it_returns(void **state)
{
	struct script *s = *state;
	uint64_t call = see_startup(s, ENTRY_ON_LOAD, library_a, "x");
	int64_t began = s->now, returned = see_return(s, call, 42);
	const struct agent_startup_event *startup = event_at(s, agent_startup, 0);

	assert_number(startup->startTime, began);
	assert_number(startup->duration, returned - began);
	assert_text(startup->entryPoint, "Agent_OnLoad");
	assert_text(startup->name, "a");
	assert_text(startup->path, library_a.path);
	assert_text(startup->options, "x");
	assert_number(startup->dynamic, false);
	assert_text(startup->outcome, "returned");
	assert_number(startup->returnCode, 42);
	assert_number(startup->libraryId, 1);
	assert_number(startup->depth, 0);
	assert_number(startup->attachId, 0);
	assert_unset(startup->error);
}

static void return_needs_the_same_thread_and_frame(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	see_return(s, call + 8, 1);
	s->thread = 2;
	see_return(s, call, 2);
	s->thread = 1;
	see_return(s, call, 3);
	see_return(s, call, 4);
	assert_event_order(s, "AgentStartup");
	assert_number(event_at(s, agent_startup, 0)->returnCode, 3);
}

static void depth_counts_the_threads_startups_only(void **state)
{
	struct script *s = *state;

	see_init(s, 0xe1);
	see_attach(s, library_a);
	see_unload(s, library_a);
	see_whole_attach(s, library_b, 0, 0);
	s->thread = 2;
	see_whole_attach(s, library_c, 0, 0);
	assert_number(event_at(s, agent_startup, 0)->depth, 1);
	assert_number(event_at(s, agent_startup, 1)->depth, 0);
}

static void library_that_was_not_loaded_gets_no_id(void **state)
{
	struct script *s = *state;
	int64_t time =
		see(s, STARTUP_FAILURE,
		    .failure = {{.library.name = "nope", .entry = ENTRY_ON_ATTACH, .options = "o"},
				STARTUP_LIBRARY_NOT_LOADED,
				"no such file",
				9});
	const struct agent_startup_event *startup = event_at(s, agent_startup, 0);

	assert_number(startup->startTime, time);
	assert_number(startup->duration, 9);
	assert_text(startup->outcome, "library-not-loaded");
	assert_text(startup->name, "nope");
	assert_text(startup->error, "no such file");
	assert_number(startup->dynamic, true);
	assert_number(startup->libraryId, 0);
	assert_unset(startup->path);
	assert_unset(startup->returnCode);
	see_exit(s);
	assert_event_order(s, "AgentStartup JvmExit");
}

static void missing_entry_point_gets_a_library_with_nothing_due(void **state)
{
	struct script *s = *state;

	see_attach(s, library_a);
	see(s, STARTUP_FAILURE, .failure = {{.library = library_b}, STARTUP_ENTRY_POINT_MISSING});
	see_exit(s);
	assert_text(event_at(s, agent_startup, 0)->outcome, "entry-point-missing");
	assert_number(event_at(s, agent_startup, 0)->libraryId, 2);
	assert_number(event_at(s, agent_startup, 0)->depth, 1);
	assert_number(event_at(s, agent_library, 1)->startups, 0);
	assert_number(event_at(s, agent_library, 1)->lookupOrder, 0);
	assert_number(event_at(s, agent_library, 1)->unloadRegistered, false);
}

static void exit_ends_open_calls_then_emits_what_is_pending(void **state)
{
	struct script *s = *state;

	see_unload(s, library_b);
	see_attach(s, library_a);
	see_create(s, 0xe1);
	see(s, EXIT, .exit = {UNKNOWN, 11});
	assert_event_order(
		s,
		"EnvCreate AgentStartup AgentUnload NativeAgent AgentLibrary AgentLibrary JvmExit");
	assert_text(event_at(s, agent_startup, 0)->outcome, "never-returned");
	assert_number(event_at(s, agent_startup, 0)->duration, 2);
	assert_unset(event_at(s, agent_startup, 0)->returnCode);
	assert_number(event_at(s, agent_startup, 0)->agentId, 1);
	assert_number(event_at(s, agent_startup, 0)->retained, false);
	assert_text(event_at(s, agent_unload, 0)->outcome, "never-returned");
	assert_unset(event_at(s, native_agent, 0)->initializationDuration);
	assert_number(event_at(s, agent_library, 1)->unloadRegistered, false);
	assert_unset(event_at(s, jvm_exit, 0)->exitCode);
	assert_number(event_at(s, jvm_exit, 0)->signal, 11);
	assert_number(event_at(s, jvm_exit, 0)->orderly, false);
}

static void finish_leaves_open_calls_without_outcome_or_duration(void **state)
{
	struct script *s = *state;

	see_attach(s, library_a);
	see_create(s, 0xe1);
	script_finish(s);
	assert_event_order(s, "EnvCreate AgentStartup NativeAgent AgentLibrary");
	assert_unset(event_at(s, agent_startup, 0)->outcome);
	assert_unset(event_at(s, agent_startup, 0)->duration);
	assert_unset(event_at(s, native_agent, 0)->initializationDuration);
}

static void overflow_ends_the_open_calls_of_every_thread(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	s->thread = 2;
	see_init(s, 0xe9);
	see_gap(s, GAP_RING_OVERFLOW);
	s->thread = 1;
	see_create(s, 0xe1);
	see_return(s, call, 0);
	see_exit(s);
	assert_event_order(s, "Gap AgentStartup AgentInit EnvCreate AgentLibrary JvmExit");
	assert_unset(event_at(s, agent_startup, 0)->outcome);
	assert_unset(event_at(s, agent_init, 0)->duration);
	assert_number(event_at(s, env_create, 0)->agentId, 0);
}

static void other_gaps_are_only_reported(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	see_create(s, 0xe1);
	see_gap(s, GAP_LATE_START);
	see_gap(s, GAP_MAP_FULL);
	see_gap(s, GAP_UNSUPPORTED);
	see_return(s, call, 0);
	assert_text(event_at(s, gap, 0)->reason, "late-start");
	assert_text(event_at(s, gap, 1)->reason, "map-full");
	assert_text(event_at(s, gap, 2)->reason, "unsupported");
	assert_text(event_at(s, agent_startup, 0)->outcome, "returned");
	assert_int_equal(model_agent_of_env(s->model, 0xe1), 1);
}

static void lost_disposal_shows_when_the_address_is_reused(void **state)
{
	struct script *s = *state;
	int64_t disposed;

	see_whole_attach(s, library_a, 0xe1, 0);
	see_gap(s, GAP_RING_OVERFLOW);
	see_whole_attach(s, library_b, 0xe1, 0);
	disposed = see_dispose(s, 0xe1);
	assert_text(event_at(s, native_agent, 0)->path, library_a.path);
	assert_unset(event_at(s, native_agent, 0)->disposalTime);
	assert_number(event_at(s, native_agent, 1)->disposalTime, disposed);
}

static void address_from_before_an_overflow_may_be_another_envs(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, 0);
	see_gap(s, GAP_RING_OVERFLOW);
	assert_int_equal(model_agent_of_env(s->model, 0xe1), 0);
	see_return(s, see_init(s, 0xe1), 0);
	see_dispose(s, 0xe1);
	assert_number(event_at(s, agent_init, 0)->agentId, 0);
	assert_number(event_at(s, env_dispose, 0)->agentId, 0);
	assert_unset(event_at(s, env_dispose, 0)->lifetime);
	assert_unset(event_at(s, native_agent, 0)->disposalTime);
	assert_number(event_at(s, native_agent, 0)->initializationDuration, 2);
}

static void initialization_is_unset_if_vminit_may_have_been_lost(void **state)
{
	struct script *s = *state;

	for (uint64_t env = 0xe1; env <= 0xe2; env++) {
		uint64_t call = see_startup(s, ENTRY_ON_LOAD, library_a, NULL);

		see_create(s, env);
		see_return(s, call, 0);
	}
	see_return(s, see_init(s, 0xe1), 0);
	see_gap(s, GAP_RING_OVERFLOW);
	see_exit(s);
	assert_number(event_at(s, native_agent, 0)->initializationDuration, 3);
	assert_unset(event_at(s, native_agent, 1)->initializationDuration);
}

static void outer_return_ends_the_calls_inside_it(void **state)
{
	struct script *s = *state;
	uint64_t outer = see_attach(s, library_a);

	see_attach(s, library_b);
	see_return(s, outer, 0);
	see_create(s, 0xe1);
	assert_unset(event_at(s, agent_startup, 0)->outcome);
	assert_text(event_at(s, agent_startup, 1)->outcome, "returned");
	assert_number(event_at(s, env_create, 0)->agentId, 0);
}

static void call_in_the_frame_of_an_open_one_ends_it(void **state)
{
	struct script *s = *state;
	uint64_t frame = see_attach(s, library_a);

	see(s, STARTUP_CALL, .frame = frame, .startup.library = library_b);
	see_return(s, frame, 0);
	assert_unset(event_at(s, agent_startup, 0)->outcome);
	assert_text(event_at(s, agent_startup, 1)->path, library_b.path);
	assert_number(event_at(s, agent_startup, 1)->depth, 0);
}

static void clock_that_steps_back_gives_no_duration(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	s->now -= 100;
	see_return(s, call, 0);
	assert_unset(event_at(s, agent_startup, 0)->duration);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(startup_is_reported_when_it_returns),
		script_test(return_needs_the_same_thread_and_frame),
		script_test(depth_counts_the_threads_startups_only),
		script_test(library_that_was_not_loaded_gets_no_id),
		script_test(missing_entry_point_gets_a_library_with_nothing_due),
		script_test(exit_ends_open_calls_then_emits_what_is_pending),
		script_test(finish_leaves_open_calls_without_outcome_or_duration),
		script_test(overflow_ends_the_open_calls_of_every_thread),
		script_test(other_gaps_are_only_reported),
		script_test(lost_disposal_shows_when_the_address_is_reused),
		script_test(address_from_before_an_overflow_may_be_another_envs),
		script_test(initialization_is_unset_if_vminit_may_have_been_lost),
		script_test(outer_return_ends_the_calls_inside_it),
		script_test(call_in_the_frame_of_an_open_one_ends_it),
		script_test(clock_that_steps_back_gives_no_duration),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
