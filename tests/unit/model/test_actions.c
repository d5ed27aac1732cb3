/* What agents do through their envs, and the calls of their class file hooks. */
#include "model/bounds.h"
#include "model/script.h"

static void see_action(struct script *s, enum action_kind kind, uint64_t env, uint32_t result)
{
	see(s, ACTION, .action = {kind, env, s->now - 9, result, 3});
}

static void see_hook(struct script *s, uint64_t frame, uint64_t env)
{
	see(s, HOOK_CALL, .frame = frame, .env.address = env);
}

static void see_hook_return(struct script *s, int64_t after_ns, uint64_t frame, const char *changed)
{
	s->now += after_ns - 1;
	see(s, HOOK_RETURN, .frame = frame, .hook = {changed != NULL, changed, 10, 20});
}

static void action_is_tied_through_a_second_env_until_a_loss(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	see_create(s, 0xe1);
	see_create(s, 0xe2);
	see_return(s, call, 0);
	see(s, ACTION,
	    .action = {ACTION_ADD_CAPABILITIES, 0xe2, .capabilities = {1 << 9 | 1ULL << 37, 2}});
	see_gap(s, GAP_RING_OVERFLOW);
	see_action(s, ACTION_RETRANSFORM, 0xe2, 0);
	assert_number(event_at(s, agent_action, 0)->agentId, 1);
	assert_text(event_at(s, agent_action, 0)->detail,
		    "can_redefine_classes,can_retransform_classes,bit_65");
	assert_number(event_at(s, agent_action, 1)->agentId, 0);
}

static void the_jvms_own_env_is_left_out(void **state)
{
	struct script *s = *state;

	see(s, ENV_CREATE, .env = {0xe1, .internal = true});
	see_action(s, ACTION_RETRANSFORM, 0xe1, 0);
	see_hook(s, 100, 0xe1);
	see_hook_return(s, 1, 100, "A");
	script_finish(s);
	assert_event_order(s, "EnvCreate");
}

static void frequent_actions_are_summed_until_they_pause(void **state)
{
	struct script *s = *state;

	for (int i = 0; i < MODEL_SINGLE_ACTIONS + 100; i++)
		see_action(s, ACTION_RETRANSFORM, 0xe1, 0);
	see_action(s, ACTION_RETRANSFORM, 0xe1, 79);
	assert_int_equal(event_count(s, agent_action), MODEL_SINGLE_ACTIONS + 1);
	see(s, TICK);

	const struct agent_action_event *sum = event_at(s, agent_action, MODEL_SINGLE_ACTIONS + 1);

	assert_number(sum->calls, 100);
	assert_number(sum->count, 300);
	assert_number(sum->duration, 1000);
	see_action(s, ACTION_RETRANSFORM, 0xe1, 0);
	assert_int_equal(event_count(s, agent_action), MODEL_SINGLE_ACTIONS + 2);
	see(s, TICK);
	s->now += MODEL_ACTION_PAUSE_NS;
	see_action(s, ACTION_RETRANSFORM, 0xe1, 0);
	assert_int_equal(event_count(s, agent_action), MODEL_SINGLE_ACTIONS + 4);
}

static void no_call_is_lost_when_sums_run_out_or_the_jvm_ends(void **state)
{
	struct script *s = *state;
	const int envs = MODEL_MAX_ACTION_SUMS + 5, each = MODEL_SINGLE_ACTIONS + 2;
	int64_t calls = 0;

	for (int i = 0; i < envs * each; i++)
		see_action(s, ACTION_HOOK_ON, 1 + i / each, 0);
	see_exit(s);
	for (size_t i = 0; i < event_count(s, agent_action); i++)
		calls += event_at(s, agent_action, i)->calls.integer;
	assert_int_equal(calls, (int64_t)envs * each);
}

static void nested_hook_time_counts_once_and_only_on_its_thread(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, 0);
	see_whole_attach(s, library_b, 0xe2, 0);
	see_hook(s, 200, 0xe1);
	see_hook(s, 100, 0xe2);
	see_hook_return(s, 50, 100, NULL);
	s->thread = 2;
	see_hook(s, 100, 0xe2);
	see_hook_return(s, 7, 100, NULL);
	s->thread = 1;
	see_hook_return(s, 1, 200, "A");
	see(s, TICK);
	see_exit(s);
	assert_int_equal(event_count(s, transform_total), 2);
	assert_number(event_at(s, class_transform, 0)->duration, 60);
	assert_text(event_at(s, class_transform, 0)->className, "A");
	assert_number(event_at(s, transform_total, 0)->totalTime, 10);
	assert_number(event_at(s, transform_total, 0)->classesChanged, 1);
	assert_number(event_at(s, transform_total, 1)->totalTime, 57);
	assert_number(event_at(s, transform_total, 1)->classesSeen, 2);
}

static void hook_calls_with_a_missing_half_are_not_counted(void **state)
{
	struct script *s = *state;

	see_hook_return(s, 1, 300, "unseen call");
	see_hook(s, 200, 0xe1);
	see_hook(s, 100, 0xe1);
	see_hook_return(s, 1, 200, "counted");
	see_hook(s, 200, 0xe1);
	see_gap(s, GAP_RING_OVERFLOW);
	see_hook_return(s, 1, 200, "after a loss");
	script_finish(s);
	assert_event_order(s, "ClassTransform Gap TransformTotal");
	assert_number(event_at(s, transform_total, 0)->agentId, 0);
	assert_number(event_at(s, transform_total, 0)->classesSeen, 1);
}

static void launcher_jar_is_kept_only_outside_a_call(void **state)
{
	struct script *s = *state;

	see(s, ENV_CREATE, .env = {0xe1, .launcher_jar = "/app.jar"});
	see_init(s, 0xe9);
	see(s, ENV_CREATE, .env = {0xe2, .launcher_jar = "/app.jar"});
	assert_text(event_at(s, env_create, 0)->launcherJar, "/app.jar");
	assert_unset(event_at(s, env_create, 1)->launcherJar);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(action_is_tied_through_a_second_env_until_a_loss),
		script_test(the_jvms_own_env_is_left_out),
		script_test(frequent_actions_are_summed_until_they_pause),
		script_test(no_call_is_lost_when_sums_run_out_or_the_jvm_ends),
		script_test(nested_hook_time_counts_once_and_only_on_its_thread),
		script_test(hook_calls_with_a_missing_half_are_not_counted),
		script_test(launcher_jar_is_kept_only_outside_a_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
