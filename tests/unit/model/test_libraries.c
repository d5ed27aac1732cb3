#include "model/script.h"

static void lookup_order_is_that_of_first_success_env_or_not(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, -1);
	see_whole_attach(s, library_b, 0, 0);
	see_whole_attach(s, library_c, 0xe2, 1);
	see_whole_attach(s, library_a, 0, 0);
	see_whole_attach(s, library_b, 0, 0);
	see_exit(s);
	assert_number(event_at(s, agent_library, 0)->lookupOrder, 2);
	assert_number(event_at(s, agent_library, 1)->lookupOrder, 1);
	assert_number(event_at(s, agent_library, 2)->lookupOrder, 0);
}

static void nothing_revokes_lookup(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, 0);
	see_dispose(s, 0xe1);
	see_whole_attach(s, library_a, 0, -1);
	see(s, LIBRARY_UNMAPPED, .handle = library_a.handle);
	see_exit(s);
	assert_number(event_at(s, agent_library, 0)->lookupOrder, 1);
}

static void failed_return_registers_for_unload(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, -1);
	see_return(s, see_startup(s, ENTRY_ON_LOAD, library_b, NULL), 1);
	see(s, SHUTDOWN);
	see_exit(s);
	for (int i = 0; i < 2; i++) {
		assert_number(event_at(s, agent_library, i)->unloadRegistered, true);
		assert_number(event_at(s, agent_library, i)->unloadCalls, 0);
	}
}

static void jvm_onload_gets_neither_lookup_nor_unload(void **state)
{
	struct script *s = *state;
	uint64_t call = see_startup(s, ENTRY_JVM_ON_LOAD, library_a, NULL);

	see_create(s, 0xe1);
	see_return(s, call, 0);
	see_exit(s);
	assert_number(event_at(s, native_agent, 0)->dynamic, false);
	assert_number(event_at(s, agent_library, 0)->startups, 1);
	assert_number(event_at(s, agent_library, 0)->lookupOrder, 0);
	assert_number(event_at(s, agent_library, 0)->unloadRegistered, false);
}

static void every_real_unload_call_is_counted_per_library(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, 0);
	see_return(s, see_unload(s, library_a), 5);
	see_return(s, see_unload(s, library_b), 5);
	see_return(s,
		   see_unload(s, (struct library_ref){library_a.handle, library_a.path, "again"}),
		   5);
	see_exit(s);
	assert_number(event_at(s, agent_unload, 1)->ordinal, 1);
	assert_number(event_at(s, agent_unload, 2)->ordinal, 2);
	assert_number(event_at(s, agent_unload, 2)->libraryId, 1);
	assert_number(event_at(s, agent_unload, 2)->duration, 1);
	assert_text(event_at(s, agent_unload, 2)->name, "a");
	assert_text(event_at(s, agent_unload, 2)->path, library_a.path);
	assert_text(event_at(s, agent_unload, 2)->outcome, "returned");
	assert_number(event_at(s, agent_library, 0)->unloadCalls, 2);
	assert_text(event_at(s, agent_library, 0)->unloadFunction, "defined");
	assert_number(event_at(s, agent_library, 1)->startups, 0);
}

static void unload_function_is_noted_for_known_libraries_only(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, 0);
	see_whole_attach(s, library_b, 0, 0);
	see_whole_attach(s, library_c, 0, 0);
	see(s, UNLOAD_FUNCTION, .unload = {library_a, true});
	see(s, UNLOAD_FUNCTION, .unload = {library_b, false});
	see(s, UNLOAD_FUNCTION, .unload = {library_instrument, true});
	see_exit(s);
	assert_int_equal(event_count(s, agent_library), 3);
	assert_text(event_at(s, agent_library, 0)->unloadFunction, "defined");
	assert_text(event_at(s, agent_library, 1)->unloadFunction, "absent");
	assert_unset(event_at(s, agent_library, 2)->unloadFunction);
}

static void instance_outlives_its_unmapped_library(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0xe1, -1);
	see(s, LIBRARY_UNMAPPED, .handle = library_a.handle);
	see_exit(s);
	assert_number(event_at(s, agent_library, 0)->resident, false);
	assert_text(event_at(s, native_agent, 0)->path, library_a.path);
	assert_unset(event_at(s, native_agent, 0)->disposalTime);
}

static void reloaded_library_keeps_its_id_while_another_takes_its_handle(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, -1);
	see(s, LIBRARY_UNMAPPED, .handle = library_a.handle);
	see_whole_attach(s, (struct library_ref){library_a.handle, library_b.path, "b"}, 0, -1);
	see_whole_attach(s, (struct library_ref){0x999, library_a.path, "a"}, 0, 0);
	see(s, LIBRARY_UNMAPPED, .handle = library_a.handle);
	see_exit(s);
	assert_number(event_at(s, agent_startup, 1)->libraryId, 2);
	assert_number(event_at(s, agent_startup, 2)->libraryId, 1);
	assert_number(event_at(s, agent_library, 0)->startups, 2);
	assert_number(event_at(s, agent_library, 0)->resident, true);
	assert_number(event_at(s, agent_library, 1)->resident, false);
}

static void handle_under_another_path_shows_an_unseen_unmapping(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, -1);
	see_whole_attach(s, (struct library_ref){library_a.handle, library_b.path, "b"}, 0, 0);
	see_exit(s);
	assert_number(event_at(s, agent_library, 0)->resident, false);
	assert_number(event_at(s, agent_library, 1)->resident, true);
}

static void one_path_loaded_under_two_handles_is_two_libraries(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, 0);
	see_whole_attach(s, (struct library_ref){0x999, library_a.path, "a"}, 0, 0);
	see_whole_attach(s, library_a, 0, 0);
	assert_number(event_at(s, agent_startup, 1)->libraryId, 2);
	assert_number(event_at(s, agent_startup, 2)->libraryId, 1);
}

static void library_keeps_its_id_when_its_unmapping_was_lost(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, -1);
	see_gap(s, GAP_RING_OVERFLOW);
	see_whole_attach(s, (struct library_ref){0x999, library_a.path, "a"}, 0, 0);
	assert_number(event_at(s, agent_startup, 1)->libraryId, 1);
}

static void static_libraries_are_told_apart_by_normalized_name(void **state)
{
	struct script *s = *state;
	const char *names[] = {"foo", "/x/libfoo.so", "libfoo.so", "liberty", "/x/libliberty.so"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		see_whole_attach(s, (struct library_ref){0x10, NULL, names[i], true}, i + 1, 0);
		assert_number(event_at(s, agent_startup, i)->libraryId, i < 3 ? 1 : 2);
	}
	see(s, LIBRARY_UNMAPPED, .handle = 0x10);
	see_exit(s);
	assert_unset(event_at(s, native_agent, 0)->path);
	assert_text(event_at(s, agent_library, 0)->name, "foo");
	assert_unset(event_at(s, agent_library, 0)->path);
	assert_number(event_at(s, agent_library, 0)->staticallyLinked, true);
	assert_number(event_at(s, agent_library, 1)->resident, true);
}

static void library_without_a_known_path_is_found_by_handle(void **state)
{
	struct script *s = *state;

	see_whole_attach(s, library_a, 0, 0);
	see_whole_attach(s, (struct library_ref){.handle = library_a.handle}, 0, 0);
	see_whole_attach(s, (struct library_ref){.name = "nothing else known"}, 0, 0);
	assert_number(event_at(s, agent_startup, 1)->libraryId, 1);
	assert_number(event_at(s, agent_startup, 2)->libraryId, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(lookup_order_is_that_of_first_success_env_or_not),
		script_test(nothing_revokes_lookup),
		script_test(failed_return_registers_for_unload),
		script_test(jvm_onload_gets_neither_lookup_nor_unload),
		script_test(every_real_unload_call_is_counted_per_library),
		script_test(unload_function_is_noted_for_known_libraries_only),
		script_test(instance_outlives_its_unmapped_library),
		script_test(reloaded_library_keeps_its_id_while_another_takes_its_handle),
		script_test(handle_under_another_path_shows_an_unseen_unmapping),
		script_test(one_path_loaded_under_two_handles_is_two_libraries),
		script_test(library_keeps_its_id_when_its_unmapping_was_lost),
		script_test(static_libraries_are_told_apart_by_normalized_name),
		script_test(library_without_a_known_path_is_found_by_handle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
