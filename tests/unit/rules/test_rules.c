/* For each rule: where it fires, where it stays quiet, and where it cannot tell. */
#include "summary/story.h"

#include "hotspot/plan/plan.h"
#include "rules/rule.h"
#include "util/text.h"

#define MIB (1 << 20)

#define assert_verdict(story, rule, start)                                         \
	do {                                                                       \
		const char *verdict_ = story_verdict(story, rule);                 \
		if (!text_after(verdict_, start))                                  \
			fail_msg("%s: \"%s\", not \"%s\"", rule, verdict_, start); \
	} while (0)

static void tell_exit(struct story *s)
{
	tell(s, jvm_exit, .exitCode = N(0), .orderly = YES);
}

static void tell_library(struct story *s, int64_t unload_calls, const char *function,
			 bool is_resident)
{
	tell(s, agent_library, .libraryId = N(1), .name = S("/a.so"), .path = S("/a.so"),
	     .unloadRegistered = YES, .unloadCalls = N(unload_calls), .unloadFunction = S(function),
	     .resident = value_boolean(is_resident));
}

static void a_healthy_jvm_with_one_agent_draws_nothing(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .library_id = 1, .envs = 2);
	tell(s, agent_file, .agentId = N(1), .path = S("/a.so"), .fileState = S("present"));
	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	tell(s, garbage_collection, .name = S("G1New"));
	tell(s, old_garbage_collection, .gcId = N(2));
	for (int i = 0; i < 5; i++)
		tell(s, named_allocator, .name = S("a.so"), .liveBytes = N(MIB));
	for (int i = 0; i < 2; i++, s->now_ns += 30 * NS_PER_S)
		tell(s, resident_memory, .total = N(MIB), .mallocUsed = N(MIB), .mallocFree = N(0));
	tell_library(s, 1, "defined", true);
	tell_exit(s);
	assert_verdict(s, "full-gc", "ok 0: No Full GC among 1 collection.");
	assert_int_equal(captured_count(&s->capture, finding), 19);
	for (size_t i = 0; i < 19; i++) {
		assert_string_equal(captured(&s->capture, finding, i)->severity.string, "ok");
		assert_null(captured(&s->capture, finding, i)->advice.string);
	}
}

static void after_a_loss_no_rule_says_ok(void **state)
{
	struct story *s = *state;

	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	tell(s, gap, .reason = S("ring-overflow"), .count = N(12));
	tell_exit(s);
	assert_verdict(s, "coverage-gap", "warning 1: ring-overflow, 12 lost.");
	assert_verdict(s, "env-leak", "na: Could not tell: events were lost.");
	for (size_t i = 0; i < captured_count(&s->capture, finding); i++)
		assert_string_not_equal(captured(&s->capture, finding, i)->severity.string, "ok");
}

static void a_late_start_hides_only_the_past(void **state)
{
	struct story *s = *state;

	tell(s, gap, .reason = S("late-start"));
	assert_verdict(s, "coverage-gap", "na: Could not tell: it was not watched from its start.");
	assert_verdict(s, "multiple-agents", "na");
	assert_verdict(s, "env-leak", "na");
	assert_verdict(s, "missed-unload", "na");
	assert_verdict(s, "failed-startup",
		       "ok 0: No agent was seen to fail to load, in the time that it was watched.");
	assert_verdict(s, "unfinished-call", "na");
}

static void every_rule_that_cannot_tell_names_the_next_step(void **state)
{
#define LIST_RULE(id) &id##_rule,
	static const struct rule *const rules[] = {RULES(LIST_RULE)};
	static const char *const reasons[] = {"late-start", "unsupported", "ring-overflow", NULL};
	struct story *s = *state;

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (!rules[i]->next_step || !text_ends_with(rules[i]->next_step, "."))
			fail_msg("%s has no next step", rules[i]->name);
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		story_restart(s);
		s->jvm_id = reasons[i] ? "one" : NULL;
		tell(s, jvm_information, .jvmName = S("x"));
		if (reasons[i])
			tell(s, gap, .reason = S(reasons[i]));
		assert_verdict(s, "env-leak", "na");
		for (size_t at = 0; at < ARRAY_SIZE(rules); at++) {
			const struct finding_event *finding = captured(&s->capture, finding, at);

			if (text_equals(finding->severity.string, "na"))
				assert_true(finding->advice.size > 0);
		}
	}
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

static void envs_from_an_agents_own_thread_add_to_its_leak(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .envs = 4);
	for (int i = 0; i < 4; i++)
		tell(s, env_create, .address = N(100 + i), .agentId = N(0), .caller = S("/a.so"));
	assert_verdict(s, "env-leak", "warning 8: a.so holds 8 JVMTI envs");
	assert_contains(story_text(s), "\n  1 agent\n");
}

static void a_failed_load_is_known_without_its_startup(void **state)
{
	struct story *s = *state;

	tell(s, java_agent, .name = S("a.jar"), .dynamic = YES, .agentId = N(1),
	     .loadError = N(100));
	assert_contains(story_text(s), "No agents");
	assert_verdict(s, "dynamic-agent", "ok");
}

static void a_breakdown_from_before_a_loss_clears_nothing(void **state)
{
	struct story *s = *state;

	for (int is_read_again = 0; is_read_again < 2; is_read_again++) {
		story_restart(s);
		tell(s, resident_memory, .total = N(MIB), .mallocUsed = N(MIB), .mallocFree = N(0));
		tell(s, gap, .reason = S("collector-down"));
		if (is_read_again)
			tell(s, resident_memory, .total = N(MIB), .mallocUsed = N(MIB),
			     .mallocFree = N(0));
		assert_verdict(s, "memory-limit", is_read_again ? "ok" : "na");
		assert_verdict(s, "malloc-retention", is_read_again ? "ok" : "na");
	}
}

static void full_gc_names_causes_and_culprits(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/a.so", .envs = 1);
	tell(s, garbage_collection, .name = S("G1Full"), .cause = S("Jvmti"), .agentId = N(1),
	     .sumOfPauses = MS(30), .longestPause = MS(30));
	tell(s, garbage_collection, .name = S("G1Full"), .cause = S("Inspection"),
	     .attachId = N(4));
	tell(s, attach, .attachId = N(4), .operation = S("jcmd"), .clientPid = N(7),
	     .clientUid = N(0));
	for (int i = 0; i < 2; i++)
		tell(s, garbage_collection, .name = S("G1Full"), .cause = S("System.gc()"),
		     .sumOfPauses = MS(10));
	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	assert_verdict(
		s, "full-gc",
		"warning 4: 4 Full GCs, with 50.0ms of pauses (longest 30.0ms): 2 for System.gc(); "
		"1 for Jvmti, forced by a.so; 1 for Inspection, in a jcmd from pid 7, uid 0.");
}

static void full_gc_depends_on_the_collector(void **state)
{
	static const char *const cases[][3] = {
		{"G1Old", "SerialOld", "warning 1: 1 Full GC"},
		{"G1Old", "G1Old", "ok 0"},
		{"ConcurrentMarkSweep", "SerialOld",
		 "warning 1: 0 concurrent cycles and 1 Full GC"},
		{"ConcurrentMarkSweep", "ConcurrentMarkSweep",
		 "info 0: 1 concurrent cycle and no Full GC; Mission Control would warn"},
		{"ConcurrentMarkSweep", "ParNew", "warning 0: 1 old collection of CMS"},
		{"ParallelOld", "ParallelOld", "info 1: 1 Full GC"},
		{"SerialOld", "SerialOld", "info 1: 1 Full GC"},
		{"SerialOld", "DefNew", "info 1: 1 Full GC."},
		{"ZGC Major", "ZGC Major", "ok 0: ZGC has no Full GCs."},
		{NULL, "G1Full", "warning 1"},
		{NULL, "SerialOld", "info 1"},
	};
	struct story *s = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		story_restart(s);
		tell(s, gc_configuration, .oldCollector = S(cases[i][0]));
		tell(s, garbage_collection, .name = S(cases[i][1]));
		tell(s, old_garbage_collection, .gcId = N(1));
		assert_verdict(s, "full-gc", cases[i][2]);
	}
}

static void full_gc_counts_on_when_each_has_its_own_attacher(void **state)
{
	struct story *s = *state;

	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	for (int i = 1; i <= 1000; i++)
		tell(s, garbage_collection, .name = S("G1Full"), .cause = S("x"), .attachId = N(i));
	assert_verdict(s, "full-gc", "warning 1000: 1000 Full GCs: 1000 for x.");
	assert_verdict(s, "coverage-gap", "ok");
}

static void a_recording_without_collections_proves_nothing(void **state)
{
	struct story *s = *state;

	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	assert_verdict(s, "full-gc", "ok");

	story_restart(s);
	s->jvm_id = NULL;
	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	assert_verdict(s, "full-gc", "na");
}

static void advice_fits_what_was_found(void **state)
{
	struct story *s = *state;

	tell(s, gc_configuration, .oldCollector = S("ConcurrentMarkSweep"));
	tell(s, garbage_collection, .name = S("ConcurrentMarkSweep"));
	tell(s, old_garbage_collection, .gcId = N(1));
	assert_non_null(strstr(story_page(s), "Concurrent cycles are how CMS works"));

	for (int has_native = 0; has_native < 2; has_native++) {
		story_restart(s);
		for (int i = 0; i < 3; i++)
			tell_startup(s, "/a.jar", .envs = 1);
		if (has_native)
			tell_startup(s, "/a.so", .envs = 8);
		assert_non_null(strstr(story_page(s), has_native ? "DisposeEnvironment"
								 : "Java code cannot dispose"));
	}
}

static void full_gc_sums_an_agents_instances_and_attaches(void **state)
{
	struct story *s = *state;

	for (int clients = 1; clients <= 2; clients++) {
		story_restart(s);
		tell(s, garbage_collection, .name = S("G1Full"), .cause = S("x"));
		for (int i = 1; i <= 8; i++) {
			tell_startup(s, "/a.so", .envs = 1);
			tell(s, garbage_collection, .name = S("G1Full"), .cause = S("y"),
			     .agentId = N(i), .attachId = N(i));
			tell(s, attach, .attachId = N(i), .operation = S("load"),
			     .clientPid = N(7 + (i - 1) % clients));
		}
		assert_contains(
			story_verdict(s, "full-gc"),
			clients == 1
				? ": 8 for y, forced by a.so, in a load from pid 7; 1 for x."
				: ": 8 for y, forced by a.so, for example in a load from pid 7; 1 for x.");
	}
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

static void a_jvms_own_memory_and_losses_are_read(void **state)
{
	static const struct jvmsnoop_field fields[] = {{"startTime", .kind = JVMSNOOP_TIME},
						       {"type", .kind = JVMSNOOP_STRING},
						       {"committed", .kind = JVMSNOOP_INTEGER}};
	static const struct jvmsnoop_type usage = {"jdk.NativeMemoryUsage", .fields = fields,
						   .field_count = 3};
	static const struct jvmsnoop_type loss = {"jdk.DataLoss", .fields = fields,
						  .field_count = 1};
	struct story *s = *state;
	struct jvmsnoop_sink *sink;

	assert_ok(jvmsnoop_open(s->chain.first, &usage, &sink));
	for (int64_t i = 0; i < 10; i++)
		assert_ok(jvmsnoop_accept(
			sink, (struct jvmsnoop_value[]){value_time(s->now_ns + i / 2 * NS_PER_S),
							S(i % 2 ? "Java Heap" : "Other"),
							N(i * 8 * MIB)}));
	jvmsnoop_close(sink);
	assert_ok(jvmsnoop_open(s->chain.first, &loss, &sink));
	assert_ok(jvmsnoop_accept(sink, (struct jvmsnoop_value[]){value_time(s->now_ns)}));
	jvmsnoop_close(sink);
	assert_verdict(s, "native-growth",
		       "info 1: Direct buffers and Unsafe (by NMT) grew steadily from 0B to 64");
	assert_verdict(s, "coverage-gap", "warning 1: data-loss");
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

static void tell_two_hooks(struct story *s)
{
	story_restart(s);
	tell_startup(s, "/a.jar", .envs = 1);
	tell_startup(s, "/b.jar", .envs = 1);
	tell(s, agent_action, .agentId = N(1), .action = S("hook-on"));
	tell(s, agent_action, .agentId = N(2), .action = S("hook-on"));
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

static void only_steady_native_growth_is_reported(void **state)
{
	struct story *s = *state;

	tell_startup(s, "/leaky.so", .envs = 1);
	for (int64_t i = 0; i <= 1000; i++) {
		tell(s, named_allocator, .name = S("leaky.so"), .agentId = N(1),
		     .liveBytes = N(i * MIB / 10));
		tell(s, named_allocator, .name = S("step"),
		     .liveBytes = N(i < 500 ? 0 : 500 * MIB));
		tell(s, named_allocator, .name = S("spike"),
		     .liveBytes = N((i < 999 ? i : 5) * MIB));
		tell(s, named_allocator, .name = S("small"), .liveBytes = N(i * 1000));
	}
	assert_verdict(s, "native-growth",
		       "warning 1: Agent leaky.so grew steadily from 0B to 100MiB in 4.00s.");

	for (int minutes = 1; minutes <= 3; minutes += 2) {
		story_restart(s);
		for (int64_t i = 0; i < 5; i++, s->now_ns += minutes * 60 * NS_PER_S)
			tell(s, malloc_tag, .tag = S("Code"), .source = S("nmt"),
			     .liveBytes = N(i * 8 * MIB));
		assert_verdict(s, "native-growth",
			       minutes == 1 ? "info 1: HotSpot's Code" : "warning 1");
	}

	story_restart(s);
	for (int64_t i = 0; i < 9; i++)
		tell(s, named_allocator, .name = S("churn"), .allocatedBytes = N(i * 100 * MIB));
	assert_verdict(s, "native-growth", "na");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(a_healthy_jvm_with_one_agent_draws_nothing),
		story_test(after_a_loss_no_rule_says_ok),
		story_test(a_late_start_hides_only_the_past),
		story_test(every_rule_that_cannot_tell_names_the_next_step),
		story_test(a_load_may_have_been_refused_unseen),
		story_test(an_inferred_instance_may_be_several),
		story_test(a_library_that_is_no_agent_counts_beside_one),
		story_test(a_library_that_is_no_agent_may_be_unmapped_unseen),
		story_test(an_open_startup_may_yet_make_an_agent),
		story_test(a_quick_end_of_a_start_that_was_not_seen_clears_nothing),
		story_test(a_crash_clears_only_the_calls_that_are_watched),
		story_test(envs_from_an_agents_own_thread_add_to_its_leak),
		story_test(a_failed_load_is_known_without_its_startup),
		story_test(a_breakdown_from_before_a_loss_clears_nothing),
		story_test(full_gc_names_causes_and_culprits),
		story_test(full_gc_depends_on_the_collector),
		story_test(full_gc_counts_on_when_each_has_its_own_attacher),
		story_test(a_recording_without_collections_proves_nothing),
		story_test(advice_fits_what_was_found),
		story_test(work_that_was_not_timed_is_not_called_quick),
		story_test(full_gc_sums_an_agents_instances_and_attaches),
		story_test(a_jar_that_was_never_there_was_not_loaded),
		story_test(a_jvms_own_memory_and_losses_are_read),
		story_test(commands_are_no_agents),
		story_test(an_env_for_each_attach_is_a_leak_unless_disposed),
		story_test(a_library_that_is_no_agent_can_leak_envs),
		story_test(one_agent_of_each_kind_is_only_a_note),
		story_test(copies_of_one_jar_are_duplicates),
		story_test(a_failed_attach_that_keeps_its_env),
		story_test(attempts_count_as_failed_startups),
		story_test(an_unload_is_missed_only_at_an_orderly_end),
		story_test(repeated_unloads_matter_but_not_libinstruments),
		story_test(calls_that_never_returned),
		story_test(files_that_changed),
		story_test(slow_agents_are_told_by_phase),
		story_test(transformers_conflict_over_the_same_class),
		story_test(only_steady_native_growth_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
