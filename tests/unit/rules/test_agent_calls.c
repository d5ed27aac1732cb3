/* The rules on what happens as agents load, hook classes and unload. */
#include "rules/verdict.h"

static void tell_two_hooks(struct story *s)
{
	story_restart(s);
	tell_startup(s, "/a.jar", .envs = 1);
	tell_startup(s, "/b.jar", .envs = 1);
	tell(s, agent_action, .agentId = N(1), .action = S("hook-on"));
	tell(s, agent_action, .agentId = N(2), .action = S("hook-on"));
}

static void a_quick_end_of_a_start_that_was_not_seen_clears_nothing(void **state)
{
	struct story *s = *state;

	tell(s, gap, .reason = S("late-start"), .evidence = S("recovered"));
	tell(s, agent_init, .agentId = N(1), .duration = MS(1), .outcome = S("returned"));
	tell(s, native_agent, .path = S("/a.so"), .agentId = N(1), .evidence = S("recovered"));
	assert_verdict(s, "slow-agent", "na: Could not tell: an agent was loaded before");
}

/* No other callback is watched, and a JVM may well crash in one. */
static void a_crash_clears_only_the_calls_that_are_watched(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .envs = 1);
	tell(s, jvm_exit, .signal = N(6));
	assert_verdict(s, "unfinished-call", "ok 0: Every entry point, VMInit callback and");
}

static void a_load_may_have_been_refused_unseen(void **state)
{
	struct story *s = *state;

	for (int has_startup = 0; has_startup < 2; has_startup++) {
		story_restart(s);
		tell(s, gap, .reason = S("unsupported"),
		     .detail = S("collections, refused loads and class transforms"),
		     .sparesAgents = YES);
		if (has_startup)
			tell(s, agent_startup, .name = S("a"), .outcome = S("returned"),
			     .attachId = N(1));
		tell(s, attach, .attachId = N(1), .operation = S("load"));
		assert_verdict(s, "failed-startup", has_startup ? "ok" : "na");
	}
}

static void a_failed_load_is_known_without_its_startup(void **state)
{
	struct story *s = *state;

	tell(s, java_agent, .name = S("a.jar"), .dynamic = YES, .agentId = N(1),
	     .loadError = N(100));
	assert_contains(story_text(s), "No agents");
	assert_verdict(s, "dynamic-agent", "ok");
}

static void a_jar_that_was_never_there_was_not_loaded(void **state)
{
	struct story *s = *state;

	for (int code = 100; code <= 102; code += 2) {
		story_restart(s);
		for (int i = 0; i < 2; i++)
			tell_startup(s, "/a.jar", .envs = 1, .return_code = code,
				     .is_dynamic = true);
		tell(s, agent_file, .agentId = N(1), .path = S("/a.jar"),
		     .fileState = S("deleted"));
		assert_verdict(s, "failed-startup",
			       code == 100 ? "warning 2: a.jar (the jar is missing"
					   : "warning 2: a.jar (agentmain");
		assert_verdict(s, "agent-file-changed", code == 100 ? "ok" : "info");
		assert_verdict(s, "dynamic-agent", code == 100 ? "ok" : "warning");
		assert_verdict(s, "duplicate-agent", code == 100 ? "ok" : "warning");
	}
}

static void a_failed_attach_that_keeps_its_env(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .library_id = 1, .envs = 1, .return_code = -1, .is_dynamic = true);
	tell_library(s, 0, "defined", false);
	tell_exit(s);
	assert_verdict(
		s, "failed-startup",
		"warning 1: a.so: Agent_OnAttach returned -1 without disposing its JVMTI env, and the library is no longer mapped.");
	assert_verdict(s, "unloaded-with-live-env",
		       "warning 1: a.so was unmapped with 1 JVMTI env still live.");
	assert_verdict(s, "missed-unload", "warning 1");

	story_restart(s);
	tell_startup(s, "/a.so", .library_id = 1, .return_code = -1, .is_dynamic = true);
	tell_library(s, 0, "absent", false);
	tell_exit(s);
	assert_verdict(s, "unloaded-with-live-env", "ok");
	assert_verdict(s, "missed-unload", "ok");
}

static void attempts_count_as_failed_startups(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 2; i++)
		tell(s, agent_startup, .name = S("gone"), .outcome = S("library-not-loaded"),
		     .error = S("no file"));
	tell(s, agent_startup, .name = S("a.jar"), .outcome = S("refused"), .attachId = N(1));
	tell(s, attach, .attachId = N(1), .operation = S("load"), .self = YES);
	assert_verdict(s, "failed-startup",
		       "warning 3: gone: the library could not be loaded (no file), 2 times; "
		       "a.jar: the JVM refused to load it, attached by the JVM itself.");
	assert_verdict(s, "dynamic-agent", "ok");
}

static void an_unload_is_missed_only_at_an_orderly_end(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .library_id = 1);
	tell_library(s, 0, "defined", true);
	assert_verdict(s, "missed-unload", "na");
	assert_verdict(s, "repeated-unload", "na");

	story_restart(s);
	tell_startup(s, "/a.so", .library_id = 1);
	tell_library(s, 0, "defined", true);
	tell(s, jvm_exit, .signal = N(9), .orderly = NO);
	assert_verdict(s, "missed-unload", "ok");

	story_restart(s);
	tell_startup(s, "/a.so", .library_id = 1);
	tell_library(s, 0, NULL, true);
	tell_exit(s);
	assert_verdict(s, "missed-unload", "na");
}

static void repeated_unloads_matter_but_not_libinstruments(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .library_id = 1);
	tell_library(s, 10, "defined", true);
	tell_startup(s, "/a.jar", .library_id = 2, .envs = 1);
	tell(s, agent_library, .libraryId = N(2), .name = S("instrument"), .startups = N(2),
	     .unloadCalls = N(2));
	tell_exit(s);
	assert_verdict(s, "repeated-unload",
		       "warning 1: Agent_OnUnload of a.so was called 10 times.");
}

static void calls_that_never_returned(void **state)
{
	struct story *s = *state;

	tell(s, agent_startup, .name = S("/b.so"), .entryPoint = S("Agent_OnAttach"),
	     .outcome = S("never-returned"));
	tell_startup(s, "/a.jar", .envs = 1);
	tell(s, agent_init, .agentId = N(1));
	tell_startup(s, "/a.so", .library_id = 1);
	tell(s, agent_unload, .libraryId = N(1), .ordinal = N(1), .outcome = S("never-returned"));
	tell(s, jvm_exit, .signal = N(6));
	assert_verdict(
		s, "unfinished-call",
		"warning 3: b.so: Agent_OnAttach never returned; a.jar: premain never returned; "
		"a.so: Agent_OnUnload never returned (JVM: killed by SIGABRT).");
	assert_verdict(s, "failed-startup", "ok");

	story_restart(s);
	tell(s, agent_startup, .name = S("/b.so"));
	assert_verdict(s, "unfinished-call", "na");
}

static void slow_agents_are_told_by_phase(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.jar", .envs = 1, .duration_ms = 2);
	tell(s, agent_init, .agentId = N(1), .duration = MS(300));
	tell(s, transform_total, .agentId = N(1), .totalTime = MS(400));
	tell(s, transform_total, .agentId = N(1), .totalTime = MS(900));
	assert_verdict(
		s, "slow-agent",
		"info 1: a.jar spent 2.00ms in loading, 300ms in premain, 900ms in its class file hook.");

	story_restart(s);
	tell_startup(s, "/a.so", .envs = 1, .duration_ms = 10000);
	assert_verdict(s, "slow-agent", "warning 1");
}

static void work_that_was_not_timed_is_not_called_quick(void **state)
{
	struct story *s = *state;

	tell_two_hooks(s);
	assert_verdict(s, "slow-agent", "na: Could not tell: no agent loaded slowly");

	tell_two_hooks(s);
	for (int id = 1; id <= 2; id++)
		tell(s, transform_total, .agentId = N(id), .totalTime = MS(1));
	assert_verdict(s, "slow-agent", "ok");

	story_restart(s);
	s->jvm_id = NULL;
	tell(s, native_agent, .name = S("a"), .initializationDuration = MS(1));
	assert_verdict(s, "slow-agent", "na: Could not tell: a JVM's own");
}

static void transformers_conflict_over_the_same_class(void **state)
{
	struct story *s = *state;

	tell_two_hooks(s);
	tell(s, agent_action, .agentId = N(2), .action = S("retransform"), .count = N(5));
	assert_verdict(
		s, "transformer-conflict",
		"info 2: These agents hook class loading, and may change the same classes: a.jar, b.jar (which retransforms).");

	for (int is_shared = 0; is_shared < 2; is_shared++) {
		tell_two_hooks(s);
		for (int round = 0; round < 2; round++) {
			tell(s, class_transform, .agentId = N(1), .className = S("x/A"));
			tell(s, class_transform, .agentId = N(2),
			     .className = S(is_shared ? "x/A" : "x/B"));
		}
		assert_verdict(
			s, "transformer-conflict",
			is_shared ? "warning 1: a.jar and b.jar both changed 1 class, such as x/A."
				  : "ok");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(a_quick_end_of_a_start_that_was_not_seen_clears_nothing),
		story_test(a_crash_clears_only_the_calls_that_are_watched),
		story_test(a_load_may_have_been_refused_unseen),
		story_test(a_failed_load_is_known_without_its_startup),
		story_test(a_jar_that_was_never_there_was_not_loaded),
		story_test(a_failed_attach_that_keeps_its_env),
		story_test(attempts_count_as_failed_startups),
		story_test(an_unload_is_missed_only_at_an_orderly_end),
		story_test(repeated_unloads_matter_but_not_libinstruments),
		story_test(calls_that_never_returned),
		story_test(slow_agents_are_told_by_phase),
		story_test(work_that_was_not_timed_is_not_called_quick),
		story_test(transformers_conflict_over_the_same_class),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
