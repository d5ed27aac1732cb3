#include "model/script.h"

#include "model/bounds.h"
#include "util/cleanup.h"

/* Runs `statement` without keeping its events, which would be most of a test's time and memory. */
#define quietly(s, statement)                                     \
	do {                                                      \
		emitter_deinit(&(s)->emitter);                    \
		statement;                                        \
		emitter_init(&(s)->emitter, &(s)->capture.stage); \
	} while (0)

static void assert_one_map_full_gap(struct script *s, const char *about)
{
	assert_int_equal(event_count(s, gap), 1);
	assert_text(event_at(s, gap, 0)->reason, "map-full");
	assert_non_null(strstr(event_at(s, gap, 0)->detail.string, about));
}

static void stack_that_is_too_deep_credits_no_outer_startup(void **state)
{
	struct script *s = *state;

	for (int i = 0; i < MODEL_MAX_THREAD_CALLS; i++)
		see_attach(s, library_a);
	assert_event_order(s, "");
	see_attach(s, library_b);
	see_create(s, 0xe1);
	assert_one_map_full_gap(s, "calls");
	assert_int_equal(event_count(s, agent_startup), MODEL_MAX_THREAD_CALLS + 1);
	assert_number(event_at(s, env_create, 0)->agentId, 0);
	see_whole_attach(s, library_c, 0xe2, 0);
	assert_int_equal(model_agent_of_env(s->model, 0xe2), 1);
}

static void calls_beyond_the_bound_leave_other_threads_alone(void **state)
{
	struct script *s = *state;

	for (s->thread = 1; s->thread <= MODEL_MAX_CALLS + 2; s->thread++)
		see_attach(s, library_a);
	assert_event_order(s, "Gap AgentStartup AgentStartup");
	s->thread = 1;
	see_create(s, 0xe1);
	assert_int_equal(model_agent_of_env(s->model, 0xe1), 1);
}

static void library_beyond_the_bound_has_instances_but_no_id(void **state)
{
	struct script *s = *state;
	char path[32];

	for (int i = 1; i <= MODEL_MAX_LIBRARIES + 2; i++) {
		snprintf(path, sizeof(path), "/tmp/lib%d.so", i);
		see_whole_attach(s, (struct library_ref){i, path, path},
				 i > MODEL_MAX_LIBRARIES ? i : 0, 0);
	}
	see_exit(s);
	assert_one_map_full_gap(s, "libraries");
	assert_int_equal(event_count(s, agent_library), MODEL_MAX_LIBRARIES);
	assert_number(event_at(s, native_agent, 1)->libraryId, 0);
	assert_text(event_at(s, native_agent, 1)->path, path);
}

static void create_envs(struct script *s, int count)
{
	for (int i = 1; i <= count; i++)
		see_create(s, 0x1000 * (uint64_t)i);
}

static void env_beyond_the_bound_makes_no_instance_and_is_no_command(void **state)
{
	struct script *s = *state;
	uint64_t call;

	quietly(s, create_envs(s, MODEL_MAX_ENVS));
	call = see_attach(s, library_a);
	see_create(s, 0xe1);
	see_dispose(s, 0x1000);
	see_create(s, 0xe2);
	see_return(s, call, 0);
	see_exit(s);
	assert_one_map_full_gap(s, "envs");
	assert_int_equal(event_count(s, env_create), 2);
	assert_int_equal(event_count(s, native_agent), 0);
	assert_unset(event_at(s, agent_startup, 0)->agentId);
}

/* Failed attaches, which all use one node. Each env has an address of its own. */
static void come_and_go(struct script *s, int count, const char *options)
{
	for (int i = 0; i < count; i++) {
		uint64_t env = s->now;

		see(s, STARTUP_CALL, .frame = 8,
		    .startup = {1, library_a, ENTRY_ON_ATTACH, NULL, options});
		see_create(s, env);
		see_dispose(s, env);
		see_return(s, 8, -1);
	}
}

static void disposed_envs_are_forgotten_but_instances_are_bounded(void **state)
{
	struct script *s = *state;

	quietly(s, come_and_go(s, MODEL_MAX_INSTANCES - 1, NULL));
	come_and_go(s, 3, NULL);
	assert_one_map_full_gap(s, "instances");
	assert_int_equal(event_count(s, native_agent), 1);
	assert_number(event_at(s, native_agent, 0)->agentId, MODEL_MAX_INSTANCES);
}

static void text_is_bounded_over_the_instances_still_pending(void **state)
{
	struct script *s = *state;
	size_t size = MODEL_MAX_INSTANCE_TEXT / 64;
	_cleanup_free_ char *options = calloc(1, size + 1);

	if (!options)
		abort();
	memset(options, 'x', size);
	quietly(s, come_and_go(s, 64, options));
	for (int env = 1; env <= 64; env++) {
		uint64_t call = see_startup(s, ENTRY_ON_ATTACH, library_a, options);

		see_create(s, env);
		quietly(s, see_return(s, call, 0));
	}
	assert_one_map_full_gap(s, "instances");
	assert_int_equal(model_agent_of_env(s->model, 63), 64 + 63);
	assert_int_equal(model_agent_of_env(s->model, 64), 0);
}

static void command(struct script *s, int count)
{
	for (int i = 0; i < count; i++)
		see_whole_attach(s, library_a, 0, 0);
}

static void startup_beyond_the_bound_on_nodes_is_not_recovered_again(void **state)
{
	struct script *s = *state;
	struct recovered_startup listed = {.library = library_instrument, .jar = "a.jar"};

	quietly(s, command(s, MODEL_MAX_NODES));
	listed.node = see_whole_attach(s, library_instrument, 0xe1, 0);
	see(s, RECOVERY, .recovery = {&listed, 1});
	see_exit(s);
	assert_one_map_full_gap(s, "agent loads");
	assert_int_equal(event_count(s, java_agent), 1);
	assert_number(event_at(s, agent_library, 1)->startups, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(stack_that_is_too_deep_credits_no_outer_startup),
		script_test(calls_beyond_the_bound_leave_other_threads_alone),
		script_test(library_beyond_the_bound_has_instances_but_no_id),
		script_test(env_beyond_the_bound_makes_no_instance_and_is_no_command),
		script_test(disposed_envs_are_forgotten_but_instances_are_bounded),
		script_test(text_is_bounded_over_the_instances_still_pending),
		script_test(startup_beyond_the_bound_on_nodes_is_not_recovered_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
