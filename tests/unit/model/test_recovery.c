#include "model/script.h"

#define LIST(type, ...) \
	(const struct type[]){__VA_ARGS__}, ARRAY_SIZE(((const struct type[]){__VA_ARGS__}))
#define STARTUPS(...) LIST(recovered_startup, __VA_ARGS__)
#define ENVS(...) LIST(recovered_env, __VA_ARGS__)
#define NONE NULL, 0

static void recover(struct script *s, const struct recovered_startup *startups,
		    size_t startup_count, const struct recovered_env *envs, size_t env_count)
{
	see(s, RECOVERY, .recovery = {startups, startup_count, envs, env_count});
}

static struct recovered_startup native(uint64_t node, struct library_ref library)
{
	return (struct recovered_startup){node,	   library, NULL, "o", ENTRY_ON_ATTACH,
					  UNKNOWN, UNKNOWN};
}

static struct recovered_startup java(uint64_t node, const char *jar)
{
	return (struct recovered_startup){node, library_instrument, jar, "k=v", ENTRY_ON_LOAD, 700,
					  30};
}

static struct recovered_env owned(uint64_t address, uint64_t owner)
{
	return (struct recovered_env){address, SCRIPT_JVMTI_VERSION, owner, "/points/here.so"};
}

static void assert_owner(struct model_owner owner, int64_t java_agent, int64_t native_library)
{
	assert_int_equal(owner.java_agent, java_agent);
	assert_int_equal(owner.native_library, native_library);
}

static void startups_and_envs_belong_to_a_java_agent_or_a_library(void **state)
{
	struct script *s = *state;

	recover(s,
		STARTUPS(native(1, library_a), java(2, "a.jar"), java(3, "a.jar"),
			 native(4, library_a), native(5, library_b)),
		ENVS(owned(0xe1, 3), owned(0xe2, 1), owned(0xe3, 0)));
	assert_owner(model_owner_of_startup(s->model, 1), 0, 1);
	assert_owner(model_owner_of_startup(s->model, 2), 1, 0);
	assert_owner(model_owner_of_startup(s->model, 3), 2, 0);
	assert_owner(model_owner_of_startup(s->model, 4), 0, 1);
	assert_owner(model_owner_of_startup(s->model, 5), 0, 3);
	assert_owner(model_owner_of_env(s->model, 0xe1), 2, 0);
	assert_owner(model_owner_of_env(s->model, 0xe2), 0, 1);
	assert_owner(model_owner_of_env(s->model, 0xe3), 0, 0);
}

static void each_java_node_is_a_recovered_instance(void **state)
{
	struct script *s = *state;
	const struct java_agent_event *agent;

	recover(s, STARTUPS(java(1, "a=b.jar"), java(2, "no-env.jar")),
		ENVS(owned(0xe1, 1), owned(0xe2, 1)));
	script_finish(s);
	assert_event_order(s, "EnvCreate EnvCreate JavaAgent JavaAgent AgentLibrary");
	agent = event_at(s, java_agent, 0);
	assert_text(agent->name, "a=b.jar");
	assert_text(agent->options, "k=v");
	assert_number(agent->dynamic, false);
	assert_number(agent->initializationTime, 700);
	assert_number(agent->initializationDuration, 30);
	assert_text(agent->evidence, "recovered");
	for (int i = 0; i < 2; i++) {
		assert_number(event_at(s, env_create, i)->agentId, 1);
		assert_number(event_at(s, env_create, i)->identity, i == 0);
		assert_number(event_at(s, env_create, i)->version, SCRIPT_JVMTI_VERSION);
		assert_text(event_at(s, env_create, i)->caller, "/points/here.so");
		assert_text(event_at(s, env_create, i)->evidence, "recovered");
	}
}

static void native_library_is_one_inferred_instance_if_it_owns_an_env(void **state)
{
	struct script *s = *state;

	recover(s, STARTUPS(native(1, library_a), native(2, library_b), native(3, library_b)),
		ENVS(owned(0xe1, 0), owned(0xe2, 2), owned(0xe3, 2)));
	script_finish(s);
	assert_event_order(s,
			   "EnvCreate EnvCreate EnvCreate NativeAgent AgentLibrary AgentLibrary");
	assert_number(event_at(s, env_create, 0)->agentId, 0);
	assert_number(event_at(s, env_create, 2)->agentId, 1);
	assert_text(event_at(s, native_agent, 0)->path, library_b.path);
	assert_text(event_at(s, native_agent, 0)->evidence, "inferred");
	assert_unset(event_at(s, native_agent, 0)->initializationDuration);
	assert_number(event_at(s, agent_library, 1)->startups, 2);
	assert_number(event_at(s, agent_library, 1)->unloadRegistered, true);
	assert_text(event_at(s, agent_library, 1)->evidence, "recovered");
}

static void recovered_jvm_onload_gets_neither_lookup_nor_unload(void **state)
{
	struct script *s = *state;

	recover(s, STARTUPS({.node = 1, .library = library_a, .entry = ENTRY_JVM_ON_LOAD}), NONE);
	script_finish(s);
	assert_number(event_at(s, agent_library, 0)->lookupOrder, 0);
	assert_number(event_at(s, agent_library, 0)->unloadRegistered, false);
}

static void second_recovery_adds_only_what_is_new(void **state)
{
	struct script *s = *state;

	recover(s, STARTUPS(java(1, "a.jar"), native(2, library_a)),
		ENVS(owned(0xe1, 1), owned(0xe2, 2)));
	recover(s, STARTUPS(java(1, "a.jar"), native(2, library_a), native(3, library_a)),
		ENVS(owned(0xe1, 1), owned(0xe2, 2), owned(0xe3, 2)));
	script_finish(s);
	assert_event_order(
		s, "EnvCreate EnvCreate EnvCreate JavaAgent NativeAgent AgentLibrary AgentLibrary");
	assert_number(event_at(s, env_create, 2)->agentId, 2);
	assert_number(event_at(s, agent_library, 0)->startups, 1);
	assert_number(event_at(s, agent_library, 1)->startups, 2);
}

static void recovery_skips_what_was_observed(void **state)
{
	struct script *s = *state;
	uint64_t node = see_whole_attach(s, library_a, 0, 0);

	see_create(s, 0xe1);
	recover(s, STARTUPS(native(node, library_a)), ENVS(owned(0xe1, node)));
	script_finish(s);
	assert_event_order(s, "AgentStartup EnvCreate AgentLibrary");
	assert_number(event_at(s, agent_library, 0)->startups, 1);
	assert_text(event_at(s, agent_library, 0)->evidence, "observed");
}

static void node_of_a_failed_attach_can_be_recovered_as_another_startup(void **state)
{
	struct script *s = *state;
	uint64_t node = see_whole_attach(s, library_a, 0, -1);

	recover(s, STARTUPS(java(node, "a.jar")), NONE);
	script_finish(s);
	assert_int_equal(event_count(s, java_agent), 1);
}

static void recovered_agent_that_is_commanded_again_is_still_one(void **state)
{
	struct script *s = *state;
	int64_t disposed;

	recover(s, STARTUPS(native(1, library_a)), ENVS(owned(0xe1, 1)));
	see_whole_attach(s, library_a, 0, 0);
	disposed = see_dispose(s, 0xe1);
	see_exit(s);
	assert_event_order(s, "EnvCreate AgentStartup EnvDispose NativeAgent AgentLibrary JvmExit");
	assert_number(event_at(s, env_dispose, 0)->agentId, 1);
	assert_unset(event_at(s, env_dispose, 0)->lifetime);
	assert_number(event_at(s, native_agent, 0)->disposalTime, disposed);
	assert_number(event_at(s, agent_library, 0)->startups, 2);
}

static void listed_library_is_one_however_its_path_is_spelled(void **state)
{
	struct script *s = *state;
	struct library_ref link_a = {library_a.handle, "/link/a.so", "a"};
	struct library_ref link_b = {library_b.handle, "/link/b.so", "b"};
	uint64_t node = see_whole_attach(s, link_b, 0, 0);

	recover(s, STARTUPS(native(1, library_a), native(2, library_b), native(node, library_b)),
		NONE);
	see_whole_attach(s, link_a, 0, 0);
	script_finish(s);
	assert_int_equal(event_count(s, agent_library), 2);
}

static void new_owner_adopts_a_known_env_that_has_no_agent(void **state)
{
	struct script *s = *state;

	see(s, ENV_CREATE, .env = {.address = 0xe1, .internal = true});
	see_create(s, 0xe2);
	recover(s, STARTUPS(native(1, library_a)), ENVS(owned(0xe1, 1), owned(0xe2, 1)));
	see_dispose(s, 0xe1);
	see_dispose(s, 0xe2);
	assert_event_order(s, "EnvCreate EnvCreate EnvDispose EnvDispose NativeAgent");
	assert_number(event_at(s, env_dispose, 0)->agentId, 0);
	assert_number(event_at(s, env_dispose, 1)->agentId, 1);
	assert_number(event_at(s, env_dispose, 1)->lifetime, 3);
}

static void env_of_an_observed_instance_infers_no_other(void **state)
{
	struct script *s = *state;
	uint64_t node = see_whole_attach(s, library_a, 0xe1, 0);

	recover(s, STARTUPS(native(1, library_a), native(node, library_a)), ENVS(owned(0xe1, 1)));
	script_finish(s);
	assert_int_equal(event_count(s, native_agent), 1);
	assert_text(event_at(s, native_agent, 0)->evidence, "observed");
}

static void recovered_startups_come_first_in_the_lookup_order(void **state)
{
	struct script *s = *state;
	uint64_t node = see_whole_attach(s, library_b, 0, 0);

	see_whole_attach(s, library_c, 0, 0);
	recover(s, STARTUPS(native(1, library_a), native(node, library_b), native(2, library_a)),
		NONE);
	script_finish(s);
	assert_number(event_at(s, agent_library, 0)->lookupOrder, 2);
	assert_number(event_at(s, agent_library, 1)->lookupOrder, 3);
	assert_number(event_at(s, agent_library, 2)->lookupOrder, 1);
}

static void startup_that_is_under_way_is_not_recovered_too(void **state)
{
	struct script *s = *state;
	uint64_t call = see_startup(s, ENTRY_ON_LOAD, library_instrument, "a.jar");

	recover(s, STARTUPS(java(call, "a.jar")), ENVS(owned(0xe1, call)));
	see_create(s, 0xe1);
	see_return(s, call, 0);
	script_finish(s);
	assert_event_order(s, "EnvCreate AgentStartup JavaAgent AgentLibrary");
	assert_text(event_at(s, java_agent, 0)->evidence, "observed");
	assert_number(event_at(s, agent_library, 0)->startups, 1);
}

static void attach_that_is_recovered_before_it_is_observed_is_not_doubled(void **state)
{
	struct script *s = *state;
	const struct library_ref libraries[] = {library_instrument, library_a};

	recover(s, STARTUPS(java(1, "a.jar"), native(2, library_a)),
		ENVS(owned(0xe1, 1), owned(0xe2, 2)));
	for (int i = 0; i < 2; i++) {
		see(s, STARTUP_CALL, .frame = 8, .startup = {i + 1, libraries[i], ENTRY_ON_ATTACH});
		see_create(s, 0xe1 + i);
		see_return(s, 8, 0);
		assert_number(event_at(s, agent_startup, i)->agentId, i + 1);
	}
	script_finish(s);
	assert_event_order(
		s,
		"EnvCreate EnvCreate AgentStartup AgentStartup JavaAgent NativeAgent AgentLibrary AgentLibrary");
	assert_number(event_at(s, agent_library, 0)->startups, 1);
	assert_number(event_at(s, agent_library, 1)->startups, 1);
}

static void env_disposed_while_memory_was_read_stays_disposed(void **state)
{
	struct script *s = *state;
	int64_t reading_began = s->now;

	s->now += 10;
	see_dispose(s, 0xe1);
	s->now = reading_began;
	recover(s, STARTUPS(native(1, library_a)), ENVS(owned(0xe1, 1)));
	script_finish(s);
	assert_event_order(s, "EnvDispose AgentLibrary");
}

static void startup_whose_end_was_lost_is_confirmed_not_doubled(void **state)
{
	struct script *s = *state;
	uint64_t with_env = see_startup(s, ENTRY_ON_ATTACH, library_instrument, "a.jar=k=v"),
		 without;

	see_create(s, 0xe1);
	without = see_startup(s, ENTRY_ON_ATTACH, library_instrument, "b.jar=k=v");
	see_gap(s, GAP_RING_OVERFLOW);
	recover(s, STARTUPS(java(without, "b.jar"), java(with_env, "a.jar")),
		ENVS(owned(0xe1, with_env), owned(0xe2, without)));
	script_finish(s);
	assert_int_equal(event_count(s, java_agent), 2);
	assert_text(event_at(s, java_agent, 0)->evidence, "observed");
	assert_text(event_at(s, java_agent, 1)->name, "b.jar");
	assert_number(event_at(s, agent_library, 0)->startups, 2);
	assert_number(event_at(s, agent_library, 0)->lookupOrder, 1);
}

static void node_and_env_reused_during_a_loss_are_another_agents(void **state)
{
	struct script *s = *state;
	uint64_t node = see_startup(s, ENTRY_ON_ATTACH, library_instrument, "failed.jar=k=v");
	int64_t disposed;

	see_create(s, 0xe1);
	see_gap(s, GAP_RING_OVERFLOW);
	recover(s, STARTUPS(java(node, "b.jar")), ENVS(owned(0xe1, node)));
	disposed = see_dispose(s, 0xe1);
	assert_text(event_at(s, java_agent, 0)->name, "failed.jar");
	assert_unset(event_at(s, java_agent, 0)->disposalTime);
	assert_text(event_at(s, java_agent, 1)->name, "b.jar");
	assert_number(event_at(s, java_agent, 1)->disposalTime, disposed);
}

static void only_an_env_older_than_watching_infers_a_second_instance(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xa2, 0);
	see_whole_attach(s, library_b, 0xb2, 0);
	see_create(s, 0xb3);
	recover(s, STARTUPS(native(1, library_a), native(2, library_b)),
		ENVS(owned(0xa1, 1), owned(0xb3, 2)));
	assert_int_equal(model_agent_of_env(s->model, 0xa1), 3);
	see_gap(s, GAP_RING_OVERFLOW);
	recover(s, STARTUPS(native(2, library_b), native(3, library_b)), ENVS(owned(0xb4, 2)));
	script_finish(s);
	assert_int_equal(event_count(s, native_agent), 3);
}

static void vminit_of_a_recovered_agent_is_its_own(void **state)
{
	struct script *s = *state;

	recover(s, STARTUPS(java(1, "a.jar")), ENVS(owned(0xe1, 1)));
	see_return(s, see_init(s, 0xe1), 0);
	script_finish(s);
	assert_number(event_at(s, agent_init, 0)->agentId, 1);
	assert_unset(event_at(s, java_agent, 0)->initializationDuration);
}

static void file_has_the_ids_of_a_recovered_startup(void **state)
{
	struct script *s = *state;

	recover(s, STARTUPS(java(1, "a.jar"), native(2, library_a), native(3, library_b)),
		ENVS(owned(0xe1, 2)));
	for (int i = 0; i < 3; i++) {
		see(s, AGENT_FILE, .file.node = i + 1);
		assert_number(event_at(s, agent_file, i)->agentId, i < 2 ? i + 1 : 0);
		assert_number(event_at(s, agent_file, i)->libraryId, i + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(startups_and_envs_belong_to_a_java_agent_or_a_library),
		script_test(each_java_node_is_a_recovered_instance),
		script_test(native_library_is_one_inferred_instance_if_it_owns_an_env),
		script_test(recovered_jvm_onload_gets_neither_lookup_nor_unload),
		script_test(second_recovery_adds_only_what_is_new),
		script_test(recovery_skips_what_was_observed),
		script_test(node_of_a_failed_attach_can_be_recovered_as_another_startup),
		script_test(recovered_agent_that_is_commanded_again_is_still_one),
		script_test(listed_library_is_one_however_its_path_is_spelled),
		script_test(new_owner_adopts_a_known_env_that_has_no_agent),
		script_test(env_of_an_observed_instance_infers_no_other),
		script_test(recovered_startups_come_first_in_the_lookup_order),
		script_test(startup_that_is_under_way_is_not_recovered_too),
		script_test(attach_that_is_recovered_before_it_is_observed_is_not_doubled),
		script_test(env_disposed_while_memory_was_read_stays_disposed),
		script_test(startup_whose_end_was_lost_is_confirmed_not_doubled),
		script_test(node_and_env_reused_during_a_loss_are_another_agents),
		script_test(only_an_env_older_than_watching_infers_a_second_instance),
		script_test(vminit_of_a_recovered_agent_is_its_own),
		script_test(file_has_the_ids_of_a_recovered_startup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
