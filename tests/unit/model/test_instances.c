#include "model/script.h"

static void first_env_of_a_startup_makes_an_instance(void **state)
{
	struct script *s = *state;
	uint64_t call = see_startup(s, ENTRY_ON_ATTACH, library_a, "x=1");
	int64_t began = s->now, created = see_create(s, 0xe1), returned = see_return(s, call, 0);
	int64_t exited = see_exit(s);
	const struct env_create_event *env = event_at(s, env_create, 0);
	const struct native_agent_event *agent = event_at(s, native_agent, 0);

	assert_event_order(s, "EnvCreate AgentStartup NativeAgent AgentLibrary JvmExit");
	assert_number(env->startTime, created);
	assert_number(env->address, 0xe1);
	assert_number(env->version, SCRIPT_JVMTI_VERSION);
	assert_number(env->agentId, 1);
	assert_number(env->identity, true);
	assert_text(env->caller, "caller.so");
	assert_text(env->evidence, "observed");
	assert_number(agent->startTime, exited);
	assert_text(agent->name, "a");
	assert_text(agent->path, "/opt/liba.so");
	assert_text(agent->options, "x=1");
	assert_number(agent->dynamic, true);
	assert_number(agent->initializationTime, began);
	assert_number(agent->initializationDuration, returned - began);
	assert_unset(agent->disposalTime);
	assert_number(agent->agentId, 1);
	assert_number(agent->libraryId, 1);
	assert_text(agent->evidence, "observed");
}

static void ten_attaches_with_one_env_are_one_agent_and_nine_commands(void **state)
{
	struct script *s = *state;

	for (int i = 0; i < 10; i++)
		see_whole_attach(s, library_a, i == 0 ? 0xe1 : 0, 0);
	see_exit(s);
	assert_int_equal(event_count(s, native_agent), 1);
	for (int i = 0; i < 10; i++) {
		assert_number(event_at(s, agent_startup, i)->agentId, i == 0);
		assert_number(event_at(s, agent_startup, i)->retained, i == 0);
	}
	assert_number(event_at(s, agent_library, 0)->startups, 10);
}

static void ten_attaches_with_an_env_each_are_ten_agents(void **state)
{
	struct script *s = *state;

	for (int i = 0; i < 10; i++)
		see_whole_attach(s, library_a, 0xe0 + i, 0);
	see_exit(s);
	assert_int_equal(event_count(s, native_agent), 10);
	assert_int_equal(event_count(s, agent_library), 1);
	for (int i = 0; i < 10; i++)
		assert_number(event_at(s, native_agent, i)->agentId, i + 1);
}

static void later_env_carries_the_agent_but_is_not_its_identity(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	see_create(s, 0xe1);
	see_create(s, 0xe2);
	see_dispose(s, 0xe2);
	see_return(s, call, 0);
	assert_event_order(s, "EnvCreate EnvCreate EnvDispose AgentStartup");
	assert_number(event_at(s, env_create, 1)->agentId, 1);
	assert_number(event_at(s, env_create, 1)->identity, false);
	assert_number(event_at(s, env_dispose, 0)->agentId, 1);
	assert_number(event_at(s, agent_startup, 0)->retained, true);
}

static void later_env_does_not_replace_a_disposed_identity(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	see_create(s, 0xe1);
	see_dispose(s, 0xe1);
	see_create(s, 0xe1);
	see_return(s, call, 0);
	see_dispose(s, 0xe1);
	see_exit(s);
	assert_int_equal(event_count(s, native_agent), 1);
	assert_number(event_at(s, env_create, 1)->agentId, 1);
	assert_number(event_at(s, env_create, 1)->identity, false);
	assert_number(event_at(s, env_dispose, 1)->agentId, 1);
	assert_number(event_at(s, agent_startup, 0)->retained, false);
}

static void envs_of_a_nested_startup_do_not_pass_to_the_outer_one(void **state)
{
	struct script *s = *state;
	uint64_t outer = see_attach(s, library_a), inner = see_attach(s, library_b);

	see_create(s, 0xe1);
	see_create(s, 0xe2);
	see_return(s, inner, 0);
	see_return(s, outer, 0);
	see_exit(s);
	assert_int_equal(event_count(s, native_agent), 1);
	assert_text(event_at(s, native_agent, 0)->path, library_b.path);
	assert_number(event_at(s, agent_startup, 0)->agentId, 1);
	assert_number(event_at(s, agent_startup, 1)->agentId, 0);
}

static void outer_startup_gets_the_env_created_after_the_inner_one_returned(void **state)
{
	struct script *s = *state;
	uint64_t outer = see_attach(s, library_a);

	see_whole_attach(s, library_b, 0xe1, 0);
	see_create(s, 0xe2);
	see_return(s, outer, 0);
	see_exit(s);
	assert_text(event_at(s, native_agent, 1)->path, library_a.path);
	assert_number(event_at(s, agent_startup, 1)->agentId, 2);
}

static void env_on_another_thread_or_outside_a_startup_makes_no_instance(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	s->thread = 2;
	see_create(s, 0xe1);
	s->thread = 1;
	see_return(s, call, 0);
	see_create(s, 0xe2);
	see_exit(s);
	assert_event_order(s, "EnvCreate AgentStartup EnvCreate AgentLibrary JvmExit");
	for (int i = 0; i < 2; i++) {
		assert_number(event_at(s, env_create, i)->agentId, 0);
		assert_number(event_at(s, env_create, i)->identity, false);
		assert_text(event_at(s, env_create, i)->caller, "caller.so");
	}
}

static void internal_env_is_reported_but_is_never_an_agents(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);

	see(s, ENV_CREATE, .env = {.address = 0xe1, .internal = true});
	see_create(s, 0xe2);
	see(s, ENV_CREATE, .env = {.address = 0xe3, .internal = true});
	see_return(s, call, 0);
	assert_number(event_at(s, env_create, 0)->agentId, 0);
	assert_number(event_at(s, env_create, 1)->identity, true);
	assert_number(event_at(s, env_create, 2)->agentId, 0);
	assert_int_equal(model_agent_of_env(s->model, 0xe3), 0);
}

static void failed_attach_retains_its_live_env(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, -1);
	see_exit(s);
	assert_number(event_at(s, agent_startup, 0)->returnCode, -1);
	assert_number(event_at(s, agent_startup, 0)->retained, true);
	assert_int_equal(event_count(s, native_agent), 1);
}

static void disposal_emits_the_agent_at_once_and_only_then(void **state)
{
	struct script *s = *state;
	int64_t disposed;

	see_whole_attach(s, library_a, 0xe1, 0);
	s->now += 50;
	disposed = see_dispose(s, 0xe1);
	see_exit(s);
	assert_event_order(s, "EnvCreate AgentStartup EnvDispose NativeAgent AgentLibrary JvmExit");
	assert_number(event_at(s, env_dispose, 0)->address, 0xe1);
	assert_number(event_at(s, env_dispose, 0)->lifetime, 52);
	assert_number(event_at(s, native_agent, 0)->startTime, disposed);
	assert_number(event_at(s, native_agent, 0)->disposalTime, disposed);
}

static void agent_disposed_in_its_startup_waits_for_the_return(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);
	int64_t began = s->now, disposed, returned;

	see_create(s, 0xe1);
	disposed = see_dispose(s, 0xe1);
	s->now += 300;
	returned = see_return(s, call, 0);
	assert_event_order(s, "EnvCreate EnvDispose AgentStartup NativeAgent");
	assert_number(event_at(s, agent_startup, 0)->agentId, 1);
	assert_number(event_at(s, agent_startup, 0)->retained, false);
	assert_number(event_at(s, native_agent, 0)->startTime, returned);
	assert_number(event_at(s, native_agent, 0)->disposalTime, disposed);
	assert_number(event_at(s, native_agent, 0)->initializationDuration, returned - began);
}

/* Takes 3 ns, and makes agent 1 with envs 0xe1 and 0xe2. */
static void load_with_two_envs(struct script *s)
{
	uint64_t call = see_startup(s, ENTRY_ON_LOAD, library_a, NULL);

	see_create(s, 0xe1);
	see_create(s, 0xe2);
	see_return(s, call, 0);
}

static void initialization_is_the_entry_point_plus_the_identitys_vminit(void **state)
{
	struct script *s = *state;
	uint64_t call;

	load_with_two_envs(s);
	s->now += 5000;
	call = see_init(s, 0xe1);
	s->now += 299;
	see_return(s, call, 77);
	see_return(s, see_init(s, 0xe2), 0);
	see_exit(s);
	assert_number(event_at(s, agent_init, 0)->duration, 300);
	assert_number(event_at(s, agent_init, 0)->address, 0xe1);
	assert_number(event_at(s, agent_init, 0)->agentId, 1);
	assert_number(event_at(s, agent_init, 1)->agentId, 1);
	assert_number(event_at(s, native_agent, 0)->initializationDuration, 303);
	assert_number(event_at(s, native_agent, 0)->dynamic, false);
}

static void agent_disposed_in_vminit_waits_for_the_return(void **state)
{
	struct script *s = *state;
	uint64_t call;

	load_with_two_envs(s);
	call = see_init(s, 0xe1);
	see_dispose(s, 0xe1);
	see_return(s, call, 0);
	assert_event_order(s, "EnvCreate EnvCreate AgentStartup EnvDispose AgentInit NativeAgent");
	assert_number(event_at(s, native_agent, 0)->initializationDuration, 5);
}

static void innermost_call_decides_whose_an_env_is(void **state)
{
	struct script *s = *state;
	uint64_t init, unload;

	load_with_two_envs(s);
	init = see_init(s, 0xe1);
	see_whole_attach(s, library_b, 0xe3, 0);
	see_create(s, 0xe4);
	unload = see_unload(s, library_a);
	see_create(s, 0xe5);
	see_return(s, unload, 0);
	see_return(s, init, 0);
	assert_number(event_at(s, env_create, 2)->agentId, 2);
	assert_number(event_at(s, env_create, 3)->agentId, 1);
	assert_number(event_at(s, env_create, 3)->identity, false);
	assert_number(event_at(s, env_create, 4)->agentId, 0);
}

static void vminit_of_an_env_without_agent_makes_no_instance(void **state)
{
	struct script *s = *state;
	uint64_t call = see_init(s, 0xe1);

	see_create(s, 0xe2);
	see_return(s, call, 0);
	see_exit(s);
	assert_event_order(s, "EnvCreate AgentInit JvmExit");
	assert_number(event_at(s, agent_init, 0)->agentId, 0);
}

static void initialization_is_unset_if_vminit_never_returned(void **state)
{
	struct script *s = *state;

	load_with_two_envs(s);
	see_init(s, 0xe1);
	see_exit(s);
	assert_unset(event_at(s, native_agent, 0)->initializationDuration);
}

static void reused_address_is_a_new_env(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, 0);
	see_dispose(s, 0xe1);
	see_whole_attach(s, library_b, 0xe1, 0);
	see_exit(s);
	assert_number(event_at(s, native_agent, 1)->agentId, 2);
	assert_unset(event_at(s, native_agent, 1)->disposalTime);
}

static void disposal_of_an_unknown_env_has_no_agent_or_lifetime(void **state)
{
	struct script *s = *state;

	see_dispose(s, 0xe1);
	assert_number(event_at(s, env_dispose, 0)->agentId, 0);
	assert_unset(event_at(s, env_dispose, 0)->lifetime);
}

static void attach_with_options(struct script *s, struct library_ref library, const char *options)
{
	uint64_t call = see_startup(s, ENTRY_ON_ATTACH, library, options);

	see_create(s, call);
	see_return(s, call, 0);
}

static void java_agent_is_named_by_its_jar_up_to_the_first_equals_sign(void **state)
{
	struct script *s = *state;

	attach_with_options(s, library_instrument, "/x/a.jar=k=v,w");
	attach_with_options(s, library_instrument, "b.jar");
	attach_with_options(s, library_instrument, "c.jar=");
	attach_with_options(s, library_b, "d.jar=e");
	see_exit(s);
	assert_text(event_at(s, java_agent, 0)->name, "/x/a.jar");
	assert_text(event_at(s, java_agent, 0)->options, "k=v,w");
	assert_text(event_at(s, agent_startup, 0)->name, "/x/a.jar");
	assert_text(event_at(s, agent_startup, 0)->options, "k=v,w");
	assert_text(event_at(s, java_agent, 1)->name, "b.jar");
	assert_unset(event_at(s, java_agent, 1)->options);
	assert_text(event_at(s, java_agent, 2)->options, "");
	assert_text(event_at(s, native_agent, 0)->options, "d.jar=e");
	assert_text(event_at(s, native_agent, 0)->path, library_b.path);
	assert_text(event_at(s, agent_library, 0)->name, "instrument");
}

static void libinstrument_is_known_by_its_file_or_static_name(void **state)
{
	struct script *s = *state;

	attach_with_options(s, (struct library_ref){1, "/j/libinstrument.so", "other"}, "a.jar");
	attach_with_options(s, (struct library_ref){2, NULL, "instrument", true}, "b.jar");
	attach_with_options(s, (struct library_ref){3, "/j/mylibinstrument.so", "instrument"}, "c");
	attach_with_options(s, (struct library_ref){2, NULL, "instrumental", true}, "d");
	see_exit(s);
	assert_int_equal(event_count(s, java_agent), 2);
	assert_text(event_at(s, native_agent, 0)->options, "c");
	assert_text(event_at(s, native_agent, 1)->options, "d");
}

static void env_and_library_lead_to_their_agent_unless_that_is_ambiguous(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, 0);
	assert_int_equal(model_agent_of_env(s->model, 0xe1), 1);
	assert_int_equal(model_agent_of_library(s->model, library_a.path), 1);
	assert_int_equal(model_agent_of_library(s->model, library_b.path), 0);
	see_whole_attach(s, library_a, 0xe2, 0);
	assert_int_equal(model_agent_of_library(s->model, library_a.path), 0);
	see_dispose(s, 0xe1);
	assert_int_equal(model_agent_of_env(s->model, 0xe1), 0);
	assert_int_equal(model_agent_of_library(s->model, library_a.path), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(first_env_of_a_startup_makes_an_instance),
		script_test(ten_attaches_with_one_env_are_one_agent_and_nine_commands),
		script_test(ten_attaches_with_an_env_each_are_ten_agents),
		script_test(later_env_carries_the_agent_but_is_not_its_identity),
		script_test(later_env_does_not_replace_a_disposed_identity),
		script_test(envs_of_a_nested_startup_do_not_pass_to_the_outer_one),
		script_test(outer_startup_gets_the_env_created_after_the_inner_one_returned),
		script_test(env_on_another_thread_or_outside_a_startup_makes_no_instance),
		script_test(internal_env_is_reported_but_is_never_an_agents),
		script_test(failed_attach_retains_its_live_env),
		script_test(disposal_emits_the_agent_at_once_and_only_then),
		script_test(agent_disposed_in_its_startup_waits_for_the_return),
		script_test(initialization_is_the_entry_point_plus_the_identitys_vminit),
		script_test(agent_disposed_in_vminit_waits_for_the_return),
		script_test(innermost_call_decides_whose_an_env_is),
		script_test(vminit_of_an_env_without_agent_makes_no_instance),
		script_test(initialization_is_unset_if_vminit_never_returned),
		script_test(reused_address_is_a_new_env),
		script_test(disposal_of_an_unknown_env_has_no_agent_or_lifetime),
		script_test(java_agent_is_named_by_its_jar_up_to_the_first_equals_sign),
		script_test(libinstrument_is_known_by_its_file_or_static_name),
		script_test(env_and_library_lead_to_their_agent_unless_that_is_ambiguous),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
