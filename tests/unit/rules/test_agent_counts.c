/* The rules on how many agents, envs and files there are. */
#include "rules/verdict.h"

static void an_inferred_instance_may_be_several(void **state)
{
	static const char *const rules[] = {"multiple-agents", "duplicate-agent", "dynamic-agent",
					    "env-leak"};
	struct story *s = *state;

	tell(s, gap, .reason = S("late-start"), .evidence = S("recovered"));
	for (int i = 1; i <= 3; i++)
		tell(s, env_create, .address = N(i), .agentId = N(1), .evidence = S("recovered"));
	tell(s, native_agent, .path = S("/a.so"), .agentId = N(1), .evidence = S("inferred"));
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		assert_verdict(s, rules[i], "na: Could not tell: the JVM's memory does not show");
}

static void a_library_that_is_no_agent_counts_beside_one(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.jar", .envs = 1);
	tell(s, agent_action, .agentId = N(1), .action = S("hook-on"));
	tell(s, env_create, .address = N(9), .agentId = N(0), .caller = S("/jni.so"));
	tell(s, agent_action, .address = N(9), .action = S("hook-on"));
	tell(s, transform_total, .agentId = N(1), .totalTime = MS(1));
	assert_contains(story_text(s), "1 agent; and jni.so uses JVMTI without");
	assert_verdict(
		s, "multiple-agents",
		"info 1: 1 Java and 0 native agent instances: a.jar. JVMTI is also used by jni.so.");
	assert_verdict(s, "dynamic-agent",
		       "info 1: jni.so took a JVMTI env outside Agent_OnLoad and Agent_OnAttach.");
	assert_verdict(s, "transformer-conflict", "info 2");
	assert_verdict(s, "slow-agent", "na");
}

static void a_library_that_is_no_agent_may_be_unmapped_unseen(void **state)
{
	struct story *s = *state;

	for (int is_disposed = 0; is_disposed < 2; is_disposed++) {
		story_restart(s);
		tell(s, env_create, .address = N(9), .agentId = N(0), .caller = S("/jni.so"));
		if (is_disposed)
			tell(s, env_dispose, .address = N(9), .agentId = N(0));
		assert_verdict(s, "unloaded-with-live-env", is_disposed ? "ok" : "na");
	}
}

static void an_open_startup_may_yet_make_an_agent(void **state)
{
	struct story *s = *state;

	tell(s, agent_startup, .name = S("/a.so"), .path = S("/a.so"), .elapsed = MS(1));
	assert_contains(story_text(s), "whether it has agents: an agent had not finished");
	assert_verdict(s, "dynamic-agent", "na");
}

static void envs_from_an_agents_own_thread_add_to_its_leak(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .envs = 4);
	for (int i = 0; i < 4; i++)
		tell(s, env_create, .address = N(100 + i), .agentId = N(0), .caller = S("/a.so"));
	assert_verdict(s, "env-leak", "warning 8: a.so holds 8 JVMTI envs");
	assert_contains(story_text(s), "\n  1 agent\n");
}

static void commands_are_no_agents(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 10; i++)
		tell_startup(s, "/a.so", .envs = i == 0, .is_dynamic = true, .duration_ms = 100);
	assert_verdict(s, "dynamic-agent", "warning 1: a.so was loaded into the running JVM.");
	assert_verdict(s, "multiple-agents", "ok");
	assert_verdict(s, "duplicate-agent", "ok");
	assert_verdict(s, "env-leak", "ok");
	assert_verdict(s, "slow-agent", "ok");
}

static void an_env_for_each_attach_is_a_leak_unless_disposed(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 10; i++)
		tell_startup(s, "/a.so", .envs = 1, .is_dynamic = true);
	assert_verdict(s, "env-leak", "warning 10: a.so holds 10 JVMTI envs after 10 loads.");
	assert_verdict(s, "multiple-agents",
		       "warning 10: 0 Java and 10 native agent instances: a.so (10).");
	assert_verdict(s, "duplicate-agent", "warning 1: a.so ran as 10 instances at once.");

	story_restart(s);
	for (int i = 1; i <= 10; i++) {
		tell_startup(s, "/a.so", .envs = 1, .is_dynamic = true);
		tell(s, env_dispose, .address = N(i));
		tell(s, native_agent, .path = S("/a.so"), .agentId = N(i),
		     .initializationTime = value_time(s->now_ns - 1),
		     .disposalTime = value_time(s->now_ns));
	}
	assert_verdict(s, "env-leak", "ok");
	assert_verdict(s, "multiple-agents", "ok");
	assert_verdict(s, "duplicate-agent", "ok");
}

static void a_library_that_is_no_agent_can_leak_envs(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 8; i++)
		tell(s, env_create, .address = N(i), .agentId = N(0), .caller = S("/jni.so"));
	assert_verdict(s, "env-leak", "warning 8: /jni.so holds 8 JVMTI envs");
}

static void one_agent_of_each_kind_is_only_a_note(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.jar", .envs = 1);
	tell_startup(s, "/a.so", .envs = 1);
	assert_verdict(s, "multiple-agents",
		       "info 2: 1 Java and 1 native agent instances: a.jar, a.so.");
	assert_verdict(s, "dynamic-agent", "ok");
	assert_verdict(s, "transformer-conflict", "na");
}

static void copies_of_one_jar_are_duplicates(void **state)
{
	struct story *s = *state;

	for (int is_copy = 0; is_copy < 2; is_copy++) {
		story_restart(s);
		tell_startup(s, "/x/a.jar", .envs = 1);
		tell_startup(s, "/y/a.jar", .envs = 1);
		tell(s, agent_file, .agentId = N(1), .path = S("/x/a.jar"), .sha256 = S("11"));
		tell(s, agent_file, .agentId = N(2), .path = S("/y/a.jar"),
		     .sha256 = S(is_copy ? "11" : "22"));
		assert_verdict(s, "duplicate-agent",
			       is_copy ? "warning 1: /y/a.jar has the same content as /x/a.jar."
				       : "ok");
	}
}

static void files_that_changed(void **state)
{
	static const char *const cases[][2] = {{"replaced", "warning 1: /a.jar was replaced"},
					       {"deleted", "info 1"},
					       {"unknown", "na"},
					       {"present", "ok"}};
	struct story *s = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		story_restart(s);
		tell_startup(s, "/a.jar", .envs = 1);
		tell(s, agent_file, .agentId = N(1), .path = S("/a.jar"),
		     .fileState = S(cases[i][0]));
		assert_verdict(s, "agent-file-changed", cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(an_inferred_instance_may_be_several),
		story_test(a_library_that_is_no_agent_counts_beside_one),
		story_test(a_library_that_is_no_agent_may_be_unmapped_unseen),
		story_test(an_open_startup_may_yet_make_an_agent),
		story_test(envs_from_an_agents_own_thread_add_to_its_leak),
		story_test(commands_are_no_agents),
		story_test(an_env_for_each_attach_is_a_leak_unless_disposed),
		story_test(a_library_that_is_no_agent_can_leak_envs),
		story_test(one_agent_of_each_kind_is_only_a_note),
		story_test(copies_of_one_jar_are_duplicates),
		story_test(files_that_changed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
