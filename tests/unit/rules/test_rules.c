/* What holds for all rules, and the growth of one owner's memory. */
#include "rules/verdict.h"

#include "rules/rule.h"

#define MIB (1 << 20)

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
	assert_verdict(s, "coverage-gap", "info 1: late-start");
	assert_verdict(s, "multiple-agents", "na");
	assert_verdict(s, "env-leak", "na");
	assert_verdict(s, "missed-unload", "na");
	assert_verdict(s, "failed-startup",
		       "ok 0: No agent was seen to fail to load, in the time that it was watched.");
	assert_verdict(s, "unfinished-call", "na");

	/* With its agents read from memory, it is no finding. */
	story_restart(s);
	tell(s, gap, .reason = S("late-start"), .evidence = S("recovered"));
	assert_verdict(s, "coverage-gap", "na: Could not tell: it was not watched from its start.");
}

static void what_an_old_kernel_leaves_out_of_every_jvm_is_no_finding(void **state)
{
	struct story *s = *state;

	for (int has_other = 0; has_other < 2; has_other++) {
		story_restart(s);
		tell(s, gap, .reason = S("unsupported"), .detail = S(GAP_OF_SLOW_PROBES "more"),
		     .sparesAgents = YES);
		if (has_other)
			tell(s, gap, .reason = S("unsupported"), .detail = S("x"),
			     .sparesAgents = YES);
		assert_verdict(s, "coverage-gap",
			       has_other ? "info 2" : "na: Could not tell: with perf");
		assert_contains(story_text(s), "malloc counted in part");
	}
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

			assert_true(text_ends_with(finding->summary.string, "."));
			if (text_equals(finding->severity.string, "na"))
				assert_true(finding->advice.size > 0);
		}
	}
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
		story_test(what_an_old_kernel_leaves_out_of_every_jvm_is_no_finding),
		story_test(every_rule_that_cannot_tell_names_the_next_step),
		story_test(a_breakdown_from_before_a_loss_clears_nothing),
		story_test(advice_fits_what_was_found),
		story_test(a_jvms_own_memory_and_losses_are_read),
		story_test(only_steady_native_growth_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
