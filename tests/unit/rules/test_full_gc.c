#include "rules/verdict.h"

static const char *verdict_on_pauses(struct story *s, int quiet_s, int count, int pause_ms,
				     int period_ms)
{
	story_restart(s);
	tell(s, gc_configuration, .oldCollector = S("SerialOld"));
	s->now_ns += quiet_s * NS_PER_S;
	for (int i = 0; i < count; i++) {
		s->now_ns += (period_ms - 1) * NS_PER_MS;
		tell(s, garbage_collection, .name = S("SerialOld"), .cause = S("x"),
		     .sumOfPauses = MS(pause_ms), .longestPause = MS(pause_ms));
	}
	return story_verdict(s, "full-gc");
}

static void routine_full_gcs_are_judged_by_their_share_of_the_time(void **state)
{
	struct story *s = *state;

	assert_string_equal(
		verdict_on_pauses(s, 0, 18, 90, 1000),
		"info 18: 18 Full GCs, with 1.62s of pauses (longest 90.0ms): 18 for x.");
	assert_contains(verdict_on_pauses(s, 0, 18, 110, 1000), "warning 18");
	assert_contains(verdict_on_pauses(s, 0, 18, 500, 1000), "taking 50% of 18.0s:");
	assert_contains(verdict_on_pauses(s, 0, 2, 20, 30), "info 2");
	/* After a quiet month. */
	assert_contains(verdict_on_pauses(s, 30 * 86400, 100, 3000, 4000), "taking 50% of 10m");
	assert_contains(verdict_on_pauses(s, 30 * 86400, 100, 3000, 60000), "info 100");
}

static void a_cycle_of_shenandoah_that_may_be_full_is_no_all_clear(void **state)
{
	static const struct {
		const char *cause;
		int64_t full, longest_ms;
		const char *verdict;
	} cases[] = {
		{"Allocation Failure", 1, 9, "warning 1"},
		{"Allocation Failure", 0, 9, "ok 0"},
		{"Allocation Failure", UNKNOWN, 9, "na: Could not tell: some of Shenandoah's"},
		{"System.gc()", UNKNOWN, 9, "na"},
		{"System.gc()", UNKNOWN, 5, "ok 0"},
		{"Concurrent GC", UNKNOWN, 9, "ok 0"},
	};
	struct story *s = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		story_restart(s);
		tell(s, gc_configuration, .oldCollector = S("Shenandoah"));
		tell(s, garbage_collection, .name = S("Shenandoah"), .cause = S(cases[i].cause),
		     .full = N(cases[i].full), .sumOfPauses = MS(9),
		     .longestPause = MS(cases[i].longest_ms));
		assert_contains(story_verdict(s, "full-gc"), cases[i].verdict);
	}
}

static void cms_in_the_foreground_is_no_concurrent_cycle(void **state)
{
	static const struct {
		const char *cause;
		bool is_explicit_concurrent;
		const char *verdict;
	} cases[] = {
		{"Allocation Failure", true,
		 "warning 1: 0 concurrent cycles and 1 Full GC, with 9.00ms"},
		{"System.gc()", false, "warning 0: 1 old collection"},
		{"System.gc()", true, "info 0"},
	};
	struct story *s = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		story_restart(s);
		tell(s, garbage_collection, .name = S("ConcurrentMarkSweep"), .duration = MS(9),
		     .cause = S(cases[i].cause), .sumOfPauses = MS(2));
		tell(s, old_garbage_collection, .gcId = N(1));
		tell(s, gc_configuration, .oldCollector = S("ConcurrentMarkSweep"),
		     .isExplicitGCConcurrent = value_boolean(cases[i].is_explicit_concurrent));
		assert_contains(story_verdict(s, "full-gc"), cases[i].verdict);
	}
}

static void cms_without_its_old_collections(void **state)
{
	struct story *s = *state;

	for (int is_explicit = 0; is_explicit < 2; is_explicit++) {
		story_restart(s);
		s->jvm_id = NULL;
		tell(s, gc_configuration, .oldCollector = S("ConcurrentMarkSweep"));
		tell(s, garbage_collection, .name = S("ConcurrentMarkSweep"));
		if (is_explicit)
			tell(s, garbage_collection, .name = S("ConcurrentMarkSweep"),
			     .cause = S("System.gc()"));
		assert_contains(story_verdict(s, "full-gc"),
				is_explicit ? "na: Could not tell: CMS may have stopped the world"
					    : "info 0: 1 concurrent cycle and no Full GC.");
	}
}

static void an_old_collection_without_its_name_is_no_all_clear(void **state)
{
	struct story *s = *state;

	s->jvm_id = NULL;
	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	tell(s, garbage_collection, .name = S("G1New"));
	tell(s, old_garbage_collection, .gcId = N(1));
	assert_contains(story_verdict(s, "full-gc"), "na: Could not tell: some old collections");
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

static void a_jvm_that_was_killed_may_have_been_collecting(void **state)
{
	struct story *s = *state;

	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	tell(s, jvm_exit, .signal = N(9), .orderly = NO);
	assert_verdict(s, "full-gc", "na: Could not tell: no Full GC was completed, but");

	story_restart(s);
	tell(s, gc_configuration, .oldCollector = S("G1Old"));
	tell(s, jvm_exit, .exitCode = N(3), .orderly = NO);
	assert_verdict(s, "full-gc", "ok");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(routine_full_gcs_are_judged_by_their_share_of_the_time),
		story_test(a_cycle_of_shenandoah_that_may_be_full_is_no_all_clear),
		story_test(an_old_collection_without_its_name_is_no_all_clear),
		story_test(cms_without_its_old_collections),
		story_test(cms_in_the_foreground_is_no_concurrent_cycle),
		story_test(full_gc_names_causes_and_culprits),
		story_test(full_gc_depends_on_the_collector),
		story_test(full_gc_counts_on_when_each_has_its_own_attacher),
		story_test(a_recording_without_collections_proves_nothing),
		story_test(full_gc_sums_an_agents_instances_and_attaches),
		story_test(a_jvm_that_was_killed_may_have_been_collecting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
