#include "model/script.h"

static void process_is_announced_once(void **state)
{
	struct script *s = *state;
	const struct jvm_process_event *process;

	see(s, PROCESS);
	assert_event_order(s, "");
	process = event_at(s, jvm_process, 0);
	assert_number(process->pid, SCRIPT_PID);
	assert_text(process->jvmId, SCRIPT_JVM_ID);
	assert_text(process->host, "host");
	assert_text(process->libjvm, "/jdk/libjvm.so");
	assert_text(process->cgroup, "/pod/box");
	assert_text(process->containerId, "box");
	assert_text(process->podUid, "pod");
	assert_number(process->nsPid, 7);
	assert_number(process->uid, 1001);
	assert_number(process->processStartTime, SCRIPT_PROCESS_START);
}

static void jvm_is_described_once(void **state)
{
	struct script *s = *state;
	const struct jvm_information_event *information;

	see(s, DESCRIPTION, .description = {"VM", "21", "-Xmx1g", NULL, "Main"});
	see(s, DESCRIPTION, .description = {"other"});
	assert_event_order(s, "JVMInformation");
	information = event_at(s, jvm_information, 0);
	assert_text(information->jvmName, "VM");
	assert_text(information->jvmVersion, "21");
	assert_text(information->jvmArguments, "-Xmx1g");
	assert_unset(information->jvmFlags);
	assert_text(information->javaArguments, "Main");
	assert_number(information->jvmStartTime, SCRIPT_PROCESS_START);
}

static void malloc_totals_become_a_tag_or_an_allocator(void **state)
{
	struct script *s = *state;

	see(s, MALLOC_TOTALS,
	    .totals = {SOURCE_NMT, "GC", .calls = UNKNOWN, .live_bytes = 64, .coverage = UNKNOWN});
	see(s, MALLOC_TOTALS, .totals = {SOURCE_ALLOCATOR, "db", "/libdb.so", 2, .calls = 5});
	assert_event_order(s, "MallocTag NamedAllocator");
	assert_text(event_at(s, malloc_tag, 0)->source, "nmt");
	assert_number(event_at(s, malloc_tag, 0)->liveBytes, 64);
	assert_unset(event_at(s, malloc_tag, 0)->allocations);
	assert_unset(event_at(s, malloc_tag, 0)->coverage);
	assert_text(event_at(s, named_allocator, 0)->path, "/libdb.so");
	assert_number(event_at(s, named_allocator, 0)->agentId, 2);
	assert_number(event_at(s, named_allocator, 0)->allocations, 5);
}

static void shutdown_makes_the_exit_orderly(void **state)
{
	struct script *s = *state;

	see(s, SHUTDOWN);
	see(s, EXIT, .exit = {3, UNKNOWN});
	assert_event_order(s, "JvmExit");
	assert_number(event_at(s, jvm_exit, 0)->orderly, true);
	assert_number(event_at(s, jvm_exit, 0)->exitCode, 3);
	assert_unset(event_at(s, jvm_exit, 0)->signal);
}

static void nothing_follows_the_exit(void **state)
{
	struct script *s = *state;

	see_exit(s);
	see_whole_attach(s, library_a, 0xe1, 0);
	see_exit(s);
	script_finish(s);
	assert_event_order(s, "JvmExit");
}

static void nothing_follows_the_finish(void **state)
{
	struct script *s = *state;

	script_finish(s);
	see_whole_attach(s, library_a, 0xe1, 0);
	see_exit(s);
	assert_event_order(s, "");
}

static void gap_names_its_jvm_unless_it_is_the_hosts(void **state)
{
	struct script *s = *state;
	int64_t time = see_gap(s, GAP_RING_OVERFLOW);
	struct gap gap = {GAP_MAP_FULL, UNKNOWN, UNKNOWN, .scope = GAP_OF_UNWATCHED};

	assert_int_equal(emit_gap(&s->emitter, &gap, 5, UNKNOWN, NULL), 0);
	assert_number(event_at(s, gap, 0)->startTime, time);
	assert_number(event_at(s, gap, 0)->duration, 20);
	assert_number(event_at(s, gap, 0)->count, 3);
	assert_number(event_at(s, gap, 0)->pid, SCRIPT_PID);
	assert_text(event_at(s, gap, 0)->reason, "ring-overflow");
	assert_text(event_at(s, gap, 0)->detail, "detail");
	assert_unset(event_at(s, gap, 1)->pid);
	assert_unset(event_at(s, gap, 1)->jvmId);
	assert_unset(event_at(s, gap, 1)->count);
}

static void error_of_a_sink_is_returned_and_leaves_the_model_whole(void **state)
{
	struct script *s = *state;
	uint64_t call = see_attach(s, library_a);
	struct observation create = {OBSERVED_ENV_CREATE, s->now, s->thread, .env.address = 0xe1};

	s->capture.error = -ENOSPC;
	assert_int_equal(model_observe(s->model, &create), -ENOSPC);
	s->capture.error = 0;
	see_return(s, call, 0);
	assert_number(event_at(s, agent_startup, 0)->retained, true);
	s->capture.error = -EIO;
	assert_int_equal(model_finish(s->model, s->now), -EIO);
}

static void file_has_the_ids_of_its_startup(void **state)
{
	struct script *s = *state;
	uint64_t command = see_whole_attach(s, library_a, 0, 0);
	uint64_t agent = see_whole_attach(s, library_b, 0xe1, 0);
	const struct agent_file_event *file;

	see_dispose(s, 0xe1);
	see(s, AGENT_FILE, .file = {agent, "/p", "00ff", "deleted", "attach", "T", "1.0", "Main"});
	see(s, AGENT_FILE, .file.node = command);
	see(s, AGENT_FILE, .file.node = 0x123);
	file = event_at(s, agent_file, 0);
	assert_number(file->agentId, 1);
	assert_number(file->libraryId, 2);
	assert_text(file->path, "/p");
	assert_text(file->sha256, "00ff");
	assert_text(file->fileState, "deleted");
	assert_text(file->source, "attach");
	assert_text(file->title, "T");
	assert_text(file->version, "1.0");
	assert_text(file->agentClass, "Main");
	assert_number(event_at(s, agent_file, 1)->agentId, 0);
	assert_number(event_at(s, agent_file, 1)->libraryId, 1);
	assert_number(event_at(s, agent_file, 2)->libraryId, 0);
}

static void file_belongs_to_the_latest_startup_with_its_node(void **state)
{
	struct script *s = *state;
	uint64_t node = see_whole_attach(s, library_a, 0xe1, -1);

	see(s, AGENT_FILE, .file.node = node);
	see(s, STARTUP_CALL, .frame = 1, .startup = {node, library_b, ENTRY_ON_ATTACH});
	see_return(s, 1, 0);
	see(s, AGENT_FILE, .file.node = node);
	assert_number(event_at(s, agent_file, 0)->agentId, 1);
	assert_number(event_at(s, agent_file, 1)->agentId, 0);
	assert_number(event_at(s, agent_file, 1)->libraryId, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(process_is_announced_once),
		script_test(jvm_is_described_once),
		script_test(malloc_totals_become_a_tag_or_an_allocator),
		script_test(shutdown_makes_the_exit_orderly),
		script_test(nothing_follows_the_exit),
		script_test(nothing_follows_the_finish),
		script_test(gap_names_its_jvm_unless_it_is_the_hosts),
		script_test(error_of_a_sink_is_returned_and_leaves_the_model_whole),
		script_test(file_has_the_ids_of_its_startup),
		script_test(file_belongs_to_the_latest_startup_with_its_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
