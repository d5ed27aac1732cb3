/* Attach operations, and the startups and collections that are tied to them. */
#include "model/script.h"

#define LISTENER 7
#define VM_THREAD 8

static int64_t see_operation(struct script *s, const char *name, unsigned triggers)
{
	s->thread = LISTENER;
	return see(s, OPERATION,
		   .operation = {name, "words", triggers, 99, 1000, UNKNOWN, "jattach", "sh(9)"});
}

static void see_collection(struct script *s, enum gc_trigger trigger, int64_t duration_ns)
{
	s->thread = VM_THREAD;
	see(s, COLLECTION, .collection = {5, duration_ns, 1, 1, "G1Full", "cause", trigger, true});
}

static void see_forcing(struct script *s, uint32_t thread, uint64_t env)
{
	s->thread = thread;
	see(s, FORCING_GC, .env.address = env);
}

#define assert_culprit(s, index, agent, attach)                                          \
	do {                                                                             \
		assert_number(event_at(s, garbage_collection, index)->agentId, agent);   \
		assert_number(event_at(s, garbage_collection, index)->attachId, attach); \
	} while (0)

static void operation_follows_the_startup_that_it_asked_for(void **state)
{
	struct script *s = *state;
	int64_t began = see_operation(s, "load", 0);

	see_whole_attach(s, library_a, 0, 42);

	int64_t ended = see(s, OPERATION_END, .operation_result = -1);
	const struct attach_event *attach = event_at(s, attach, 0);

	assert_event_order(s, "AgentStartup Attach");
	assert_number(event_at(s, agent_startup, 0)->attachId, 1);
	assert_number(attach->attachId, 1);
	assert_number(attach->duration, ended - began);
	assert_number(attach->result, -1);
	assert_number(attach->clientPid, 99);
	assert_unset(attach->clientLoginUid);
	assert_text(attach->clientCommand, "jattach");
}

static void load_off_the_listener_or_nested_has_no_operation(void **state)
{
	struct script *s = *state;

	see_operation(s, "load", 0);

	uint64_t outer = see_attach(s, library_a);

	see_whole_attach(s, library_b, 0, 0);
	see_return(s, outer, 0);
	s->thread = 2;
	see(s, STARTUP_CALL, .frame = 1,
	    .startup = {1, library_c, ENTRY_ON_ATTACH, .is_off_listener = true});
	see_return(s, 1, 0);
	assert_number(event_at(s, agent_startup, 0)->attachId, 0);
	assert_number(event_at(s, agent_startup, 1)->attachId, 1);
	assert_number(event_at(s, agent_startup, 2)->attachId, 0);
}

static void loss_ends_the_operation_and_unties_what_follows(void **state)
{
	struct script *s = *state;

	see_operation(s, "dumpheap", TRIGGER_HEAP_DUMP);
	see_gap(s, GAP_RING_OVERFLOW);
	see_whole_attach(s, library_a, 0, 0);
	see_collection(s, TRIGGER_HEAP_DUMP, 0);
	see(s, OPERATION_END, .operation_result = 0);
	see_collection(s, TRIGGER_HEAP_DUMP, 0);
	assert_int_equal(event_count(s, attach), 1);
	assert_unset(event_at(s, attach, 0)->duration);
	assert_unset(event_at(s, agent_startup, 0)->attachId);
	assert_culprit(s, 0, 0, UNKNOWN);
	assert_culprit(s, 1, 0, 0);
}

static void refused_jar_is_named_and_makes_nothing(void **state)
{
	struct script *s = *state;

	see_operation(s, "load", 0);
	see(s, STARTUP_FAILURE,
	    .failure = {
		    {.library.name = "instrument", .entry = ENTRY_ON_ATTACH, .options = "a.jar=x"},
		    STARTUP_REFUSED});
	see_exit(s);
	assert_event_order(s, "AgentStartup Attach JvmExit");
	assert_text(event_at(s, agent_startup, 0)->outcome, "refused");
	assert_text(event_at(s, agent_startup, 0)->name, "a.jar");
	assert_number(event_at(s, agent_startup, 0)->attachId, 1);
}

static void collection_needs_the_cause_and_the_time_of_an_operation(void **state)
{
	struct script *s = *state;

	see_operation(s, "inspectheap", TRIGGER_HEAP_INSPECTION);
	see_collection(s, TRIGGER_SYSTEM_GC, 0);
	see_collection(s, TRIGGER_HEAP_INSPECTION, 0);
	see(s, OPERATION_END, .operation_result = 0);
	/* A concurrent cycle may be reported after the request has returned. */
	see_collection(s, TRIGGER_HEAP_INSPECTION, 2);
	see_collection(s, TRIGGER_HEAP_INSPECTION, 0);
	assert_culprit(s, 0, 0, 0);
	assert_culprit(s, 1, 0, 1);
	assert_culprit(s, 2, 0, 1);
	assert_culprit(s, 3, 0, 0);
	assert_int_equal(event_count(s, old_garbage_collection), 4);
}

static void collection_under_way_is_not_that_of_a_later_request(void **state)
{
	struct script *s = *state;

	see_operation(s, "jcmd", TRIGGER_SYSTEM_GC);
	see_collection(s, TRIGGER_SYSTEM_GC, 2);
	see_collection(s, TRIGGER_SYSTEM_GC, 0);
	assert_culprit(s, 0, 0, 0);
	assert_culprit(s, 1, 0, 1);
}

static void forced_collection_is_tied_only_if_one_agent_waits(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, 0);
	see_whole_attach(s, library_b, 0xe2, 0);
	see_collection(s, TRIGGER_JVMTI, 0);
	see_forcing(s, 1, 0xe1);
	see_collection(s, TRIGGER_JVMTI, 0);
	see_forcing(s, 2, 0xe2);
	see_collection(s, TRIGGER_JVMTI, 0);
	s->thread = 1;
	see(s, ACTION, .action = {ACTION_FORCE_GC, 0xe1});
	see_collection(s, TRIGGER_JVMTI, 0);
	assert_culprit(s, 0, UNKNOWN, UNKNOWN);
	assert_culprit(s, 1, 1, 0);
	assert_culprit(s, 2, UNKNOWN, 0);
	assert_culprit(s, 3, 2, 0);
}

static void configuration_comes_once_and_without_a_default_target(void **state)
{
	struct script *s = *state;

	for (int i = 0; i < 2; i++)
		see(s, GC_CONFIGURATION,
		    .gc_configuration = {"G1New", "G1Old", .pause_target_ms = 200});
	assert_event_order(s, "GCConfiguration");
	assert_unset(event_at(s, gc_configuration, 0)->pauseTarget);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(operation_follows_the_startup_that_it_asked_for),
		script_test(load_off_the_listener_or_nested_has_no_operation),
		script_test(loss_ends_the_operation_and_unties_what_follows),
		script_test(refused_jar_is_named_and_makes_nothing),
		script_test(collection_needs_the_cause_and_the_time_of_an_operation),
		script_test(collection_under_way_is_not_that_of_a_later_request),
		script_test(forced_collection_is_tied_only_if_one_agent_waits),
		script_test(configuration_comes_once_and_without_a_default_target),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
