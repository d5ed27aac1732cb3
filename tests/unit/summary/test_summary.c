#include "summary/story.h"

#include "event/stack.h"
#include "rules/rules.h"
#include "util/cleanup.h"

static void ten_attaches_read_as_one_agent_and_nine_commands(void **state)
{
	struct story *s = *state;

	tell(s, jvm_information,
	     .jvmVersion = S(
		     "OpenJDK 64-Bit Server VM (25.472-b08) for linux-amd64 JRE (1.8.0_472-b08), built on"),
	     .javaArguments = S("/srv/app.jar --port 80"));
	for (int i = 0; i < 10; i++)
		tell_startup(s, "/opt/libprof.so", .library_id = 1, .envs = i == 0,
			     .is_dynamic = true);
	tell(s, agent_library, .libraryId = N(1), .startups = N(10), .unloadCalls = N(10));
	tell(s, jvm_exit, .exitCode = N(0));
	assert_contains(
		story_text(s),
		"JVM 42: app.jar, Java 1.8.0_472, exited with 0\n"
		"  1 agent\n\n"
		"  AGENT       KIND    FROM    STARTUPS  COMMANDS  LIVE ENVS  UNLOADS    TIME\n"
		"  libprof.so  native  attach        10         9          1       10  10.0ms\n\n"
		"  warning    dynamic-agent:");
}

static void what_an_agent_did_follows_the_one_table(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.jar", .envs = 2);
	tell_startup(s, "/b.so", .envs = 1, .duration_ms = 600);
	tell(s, env_dispose, .address = N(2));
	tell(s, agent_init, .agentId = N(1), .duration = MS(300));
	tell(s, transform_total, .agentId = N(1), .classesChanged = N(12), .totalTime = MS(900));
	tell(s, agent_action, .agentId = N(2), .action = S("force-gc"), .count = N(3));
	tell(s, agent_action, .agentId = N(2), .action = S("force-gc"), .result = N(112));
	tell(s, named_allocator, .name = S("b.so"), .agentId = N(2), .liveBytes = N(2048));
	tell(s, agent_file, .agentId = N(1), .path = S("/a.jar"), .source = S("JAVA_TOOL_OPTIONS"));
	assert_contains(
		story_text(s),
		"  a.jar  java    JAVA_TOOL_OPTIONS         1         0     1 of 2  1.20s\n");
	assert_contains(
		story_text(s),
		"  activity   a.jar spent 1.00ms in its entry point, 300ms in premain, 900ms in its class file hook,\n"
		"             changed 12 classes\n"
		"  activity   b.so forced 3 GCs, still holds 2.00KiB\n");
}

static void a_count_of_part_of_the_time_is_marked(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .envs = 1);
	tell_startup(s, "/b.so", .envs = 1);
	tell(s, named_allocator, .name = S("a.so"), .agentId = N(1), .allocatedBytes = N(1024),
	     .coverage = value_real(0.01));
	tell(s, named_allocator, .name = S("b.so"), .agentId = N(2), .allocatedBytes = N(2048),
	     .coverage = value_real(1));
	assert_contains(story_text(s), "a.so allocated at least 1.00KiB\n");
	assert_contains(story_text(s), " 2.00KiB\n");
}

static void no_agents_is_said_only_when_it_is_known(void **state)
{
	static const char *const reasons[] = {"late-start", "unsupported", "ring-overflow"};
	struct story *s = *state;

	tell(s, env_create, .address = N(1), .agentId = N(0), .caller = S("/jdk/libjvm.so"));
	tell(s, jvm_exit, .signal = N(9));
	assert_string_equal(story_text(s), "JVM 42: killed by SIGKILL\n  No agents\n");
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		story_restart(s);
		tell(s, gap, .reason = S(reasons[i]), .detail = S("why"));
		assert_contains(story_text(s), "Could not tell whether it has agents");
		assert_contains(story_text(s), i == 0 ? "not watched from its start" : "why (");
		assert_lacks(story_text(s), "No agents");
	}
	story_restart(s);
	tell(s, gap, .reason = S("late-start"), .evidence = S("recovered"));
	assert_contains(story_text(s), "No agents");
}

static void what_is_no_agent_is_kept_apart(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/tool.so", .is_dynamic = true);
	tell(s, agent_startup, .name = S("gone"), .outcome = S("library-not-loaded"));
	tell(s, env_create, .address = N(1), .agentId = N(0), .caller = S("/jni.so"));
	assert_contains(story_text(s), "\n  jni.so uses JVMTI without being listed as an agent\n");
	assert_contains(story_text(s), "tool.so  library  attach");
	assert_contains(
		story_text(s),
		"unlisted   /jni.so took 1 JVMTI env outside Agent_OnLoad and Agent_OnAttach, 1 still live");
	assert_contains(story_text(s), "gone: the library could not be loaded");
	assert_lacks(story_text(s), "\n  gone ");
}

static void what_was_not_observed_is_marked_and_repeats_count_once(void **state)
{
	struct story *s = *state;

	tell(s, gap, .reason = S("late-start"), .evidence = S("recovered"));
	for (int chunk = 0; chunk < 2; chunk++) {
		tell(s, env_create, .address = N(1), .agentId = N(1), .evidence = S("recovered"));
		tell(s, native_agent, .name = S("a"), .path = S("/a.so"), .dynamic = YES,
		     .agentId = N(1), .libraryId = N(1), .evidence = S("inferred"));
		tell(s, java_agent, .name = S("b.jar"), .agentId = N(2),
		     .evidence = S("recovered"));
		tell(s, agent_library, .libraryId = N(1), .startups = N(4));
	}
	assert_contains(story_text(s), "  2 agents\n");
	assert_contains(story_text(s),
			"  a.so   native  attach            4         -          1        0\n");
	assert_contains(story_text(s), "inferred   a.so, from the JVM's memory");
	assert_contains(story_text(s), "recovered  b.jar, from the JVM's memory");
}

static void a_gap_of_the_host_concerns_the_jvms_that_live(void **state)
{
	struct story *s = *state;

	s->jvm_id = NULL;
	tell(s, gap, .reason = S("map-full"));
	s->jvm_id = "ended";
	tell(s, jvm_exit, .exitCode = N(0));
	s->jvm_id = "live";
	tell(s, jvm_process, .nsPid = N(1));
	s->jvm_id = NULL;
	tell(s, gap, .reason = S("ring-overflow"));
	assert_contains(
		story_text(s),
		"exited with 0\n  No agents\nJVM 42: inner pid 1, no exit recorded\n  Could not tell");
	assert_contains(story_text(s),
			"Outside any known JVM:\n  warning    coverage-gap: map-full.\n");
}

static void a_jvm_is_judged_once_when_it_ends(void **state)
{
	struct story *s = *state;

	tell(s, jvm_exit, .exitCode = N(0));
	assert_ok(chain_end_jvm(&s->chain, "one"));
	assert_int_equal(captured_count(&s->capture, finding), 19);
	assert_ok(chain_end_jvm(&s->chain, "unknown"));
	assert_ok(chain_flush(&s->chain));
	assert_int_equal(captured_count(&s->capture, finding), 19);
}

static void earlier_totals_leave_no_trace(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .envs = 1, .is_dynamic = true);
	assert_ok(rules_stage_emit(s->chain.first->next, summary_find(s->summary, "one")));
	assert_contains(captured(&s->capture, finding, 2)->summary.string, "a.so was loaded");
	tell_startup(s, "/a.so", .is_dynamic = true);
	assert_contains(story_text(s),
			"a.so   native  attach         2         1          1  2.00ms\n");
	assert_lacks(strstr(story_text(s), "dynamic-agent") + 1, "dynamic-agent");
}

static void recorded_findings_yield_to_the_rules_but_others_stay(void **state)
{
	struct story *s = *state;

	tell(s, finding, .rule = S("env-leak"), .severity = S("warning"), .summary = S("stale"));
	tell(s, finding, .rule = S("mine"), .severity = S("warning"), .summary = S("kept"));
	assert_lacks(story_text(s), "stale");
	assert_contains(story_text(s), "warning    mine: kept");
}

static void a_finding_about_a_whole_file_of_ours_makes_no_jvm(void **state)
{
	struct story *s = *state;

	assert_ok(s->chain.first->begin_input(s->chain.first, "ours.jfr"));
	tell(s, jvm_process, .host = S("host"));
	s->jvm_id = NULL;
	tell(s, finding, .rule = S("mine"), .severity = S("warning"), .summary = S("whole"));
	assert_lacks(story_text(s), "own recording");
}

static void begin_own_recording(struct story *s, const char *name)
{
	s->jvm_id = NULL;
	assert_ok(s->chain.first->begin_input(s->chain.first, name));
}

static void a_jvms_own_repeats_are_folded_per_jvm(void **state)
{
	struct story *s = *state;

	begin_own_recording(s, "two.jfr");
	for (int chunk = 0; chunk < 4; chunk++) {
		s->pid = 100 + chunk % 2;
		for (int i = 0; s->pid == 100 && i < 20; i++)
			tell(s, native_agent, .name = S("prof"), .dynamic = YES,
			     .initializationTime = value_time(1000 * chunk + i % 10));
		tell(s, jvm_information, .jvmStartTime = value_time(5));
		assert_ok(chain_end_chunk(&s->chain));
	}
	assert_contains(story_text(s), "JVM 100 in two.jfr: the JVM's own recording\n  1 agent\n");
	assert_contains(story_text(s), "prof   native  attach        10\n");
	assert_contains(story_text(s),
			"JVM 101 in two.jfr: the JVM's own recording\n  Could not tell");
	assert_contains(
		story_verdict(s, "dynamic-agent"),
		"warning 1: prof was loaded into the running JVM (inferred: its 10 loads count once).");
	assert_contains(story_verdict(s, "duplicate-agent"), "na");
	assert_contains(story_verdict(s, "env-leak"), "na");
}

static void a_chunk_from_before_the_jvm_had_started_is_of_the_same_jvm(void **state)
{
	static const int64_t start_times[] = {0, 5, 0, 5, 6};
	struct story *s = *state;
	int jvms = 0;

	begin_own_recording(s, "early.jfr");
	for (size_t chunk = 0; chunk < ARRAY_SIZE(start_times); chunk++) {
		tell(s, jvm_information, .jvmStartTime = value_time(start_times[chunk] * NS_PER_S));
		assert_ok(chain_end_chunk(&s->chain));
	}
	story_text(s);
	summary_for_each_finished(jvm, s->summary)
		assert_int_equal(jvm->start_ns, (5 + jvms++) * NS_PER_S);
	assert_int_equal(jvms, 2);
}

static void an_older_jvms_arguments_name_its_agents(void **state)
{
	struct story *s = *state;

	begin_own_recording(s, "old.jfr");
	tell(s, jvm_information,
	     .jvmArguments = S("-javaagent:C:\\x\\a.jar=b -Xmx1g -agentlib:jdwp=x -Xrunhprof:y"));
	assert_ok(s->chain.first->end_input(s->chain.first, "cut short"));
	assert_contains(story_text(s), "At least 3 agents");
	assert_contains(story_verdict(s, "multiple-agents"), "warning 3: 1 Java and 2 native");
	assert_contains(story_verdict(s, "multiple-agents"), ": a.jar, jdwp, hprof.");
	assert_contains(story_verdict(s, "coverage-gap"), "warning 1: cut short (damaged-file).");
}

static void types_that_it_does_not_fold_are_declined(void **state)
{
	const struct jvmsnoop_type sample = {"jdk.ExecutionSample"};
	_cleanup_(chain_deinit) struct chain chain = {0};
	struct jvmsnoop_sink *sink;
	struct summary *summary;

	assert_ok(summary_stage_add(&chain, false, &summary));
	assert_ok(jvmsnoop_open(chain.first, &sample, &sink));
	assert_null(sink);
}

static void too_much_is_said_and_costs_that_jvm_alone(void **state)
{
	struct story *s = *state;

	s->capture.stage.open = NULL;
	for (int i = 1; i < 50000; i++)
		tell(s, env_create, .address = N(i), .agentId = N(i));
	s->jvm_id = "innocent";
	tell(s, jvm_process, .uid = N(0));
	assert_contains(story_text(s), "it has too many events to sum up in full");
	assert_contains(story_text(s), "\n  No agents\n");
	assert_in_range(HASH_COUNT(summary_finished(s->summary)->instances), 10000, 40000);
}

static struct jvmsnoop_value random_stack(struct arena *arena, unsigned *seed)
{
	static const char *const names[] = {"<x>\"'&", "\033[2J",     "",
					    "gc",      "java/lang/X", "libjvm.so"};
	struct stack_frame frames[4];
	struct stack_trace stack = {frames, rand_r(seed) % ARRAY_SIZE(frames), rand_r(seed) % 2};
	struct jvmsnoop_value value;

	for (size_t i = 0; i < stack.count; i++)
		frames[i] = (struct stack_frame){names[rand_r(seed) % ARRAY_SIZE(names)],
						 names[rand_r(seed) % ARRAY_SIZE(names)], "",
						 .type = rand_r(seed) % (FRAME_NATIVE + 1)};
	assert_ok(stack_trace_to_value(rand_r(seed) % 4 ? &stack : NULL, arena, &value));
	return value;
}

static struct jvmsnoop_value random_value(const struct jvmsnoop_field *field, struct arena *arena,
					  unsigned *seed)
{
	static const int64_t numbers[] = {0, 1, 1, 2, 3, 70, -1, INT64_MAX, INT64_MIN + 1, UNKNOWN};
	static const char *const texts[] = {"<x>\"'&",
					    "<x>.jar",
					    "/<x>/libinstrument.so",
					    "",
					    "\033[2J",
					    "returned",
					    "never-returned",
					    "G1Full",
					    "G1Old",
					    "hook-on",
					    "force-gc",
					    "retransform",
					    "replaced",
					    "defined",
					    "inferred",
					    "warning",
					    "info",
					    "-javaagent:<x> -Xrun",
					    NULL};
	static const char *const samplings[] = {"all", "burst", "first-touch", "<x>"};

	if (field->kind == JVMSNOOP_STRUCT)
		return random_stack(arena, seed);
	if (strcmp(field->name, "sampling") == 0)
		return S(samplings[rand_r(seed) % ARRAY_SIZE(samplings)]);
	if (field->kind == JVMSNOOP_STRING)
		return S(texts[rand_r(seed) % ARRAY_SIZE(texts)]);
	return value_of_kind(field->kind, numbers[rand_r(seed) % ARRAY_SIZE(numbers)]);
}

/* A recording may hold anything. The sanitizers judge the rest. */
static void random_events_never_become_markup_or_control(void **state)
{
	struct story *s = *state;

	for (unsigned round = 0, seed = 1; round < 150; round++) {
		story_restart(s);
		for (unsigned i = 0; i < 10 * round; i++) {
			const struct jvmsnoop_type *type =
				&event_types[rand_r(&seed) % EVENT_COUNT];
			struct jvmsnoop_value values[EVENT_MAX_FIELDS];
			struct jvmsnoop_sink *sink;
			struct arena arena = {0};

			for (uint32_t field = 0; field < type->field_count; field++)
				values[field] = random_value(&type->fields[field], &arena, &seed);
			values[event_field_index(type, "jvmId")] =
				S(rand_r(&seed) % 4 ? "<x>" : NULL);
			assert_ok(jvmsnoop_open(s->chain.first, type, &sink));
			assert_ok(jvmsnoop_accept(sink, values));
			jvmsnoop_close(sink);
			arena_deinit(&arena);
		}
		assert_lacks(story_text(s), "\033");
		assert_lacks(story_page(s), "<x");
		assert_lacks(story_page(s), "\"'&");
		assert_lacks(story_page(s), "nan");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(ten_attaches_read_as_one_agent_and_nine_commands),
		story_test(what_an_agent_did_follows_the_one_table),
		story_test(a_count_of_part_of_the_time_is_marked),
		story_test(no_agents_is_said_only_when_it_is_known),
		story_test(what_is_no_agent_is_kept_apart),
		story_test(what_was_not_observed_is_marked_and_repeats_count_once),
		story_test(a_gap_of_the_host_concerns_the_jvms_that_live),
		story_test(a_jvm_is_judged_once_when_it_ends),
		story_test(earlier_totals_leave_no_trace),
		story_test(recorded_findings_yield_to_the_rules_but_others_stay),
		story_test(a_finding_about_a_whole_file_of_ours_makes_no_jvm),
		story_test(a_jvms_own_repeats_are_folded_per_jvm),
		story_test(a_chunk_from_before_the_jvm_had_started_is_of_the_same_jvm),
		story_test(an_older_jvms_arguments_name_its_agents),
		story_test(types_that_it_does_not_fold_are_declined),
		story_test(too_much_is_said_and_costs_that_jvm_alone),
		story_test(random_events_never_become_markup_or_control),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
