/* tests/e2e/test_report.py opens the page in a browser. */
#include "output/html_parts.h"
#include "summary/story.h"
#include "util/array.h"

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void marks_are_placed_by_time_in_their_lanes(void **state)
{
	struct story *s = *state;
	int64_t start_ns = s->now_ns;

	tell_startup(s, "/a.so", .library_id = 1, .envs = 1);
	s->now_ns = start_ns + 25 * NS_PER_S;
	tell_startup(s, "/a.so", .library_id = 1, .duration_ms = 10000);
	s->now_ns = start_ns + 50 * NS_PER_S;
	tell(s, env_dispose, .address = N(1));
	tell(s, attach, .operation = S("jcmd"));
	tell(s, garbage_collection, .name = S("G1Full"));
	tell(s, gap, .reason = S("ring-overflow"), .duration = MS(20000));
	s->now_ns = start_ns + 100 * NS_PER_S;
	tell(s, agent_unload, .libraryId = N(1));

	const char *page = story_page(s);

	assert_contains(
		page,
		"<span>a.so</span><div class=\"track\"><i class=\"unload\" style=\"left:100.00%");
	assert_contains(page, "class=\"command\" style=\"left:25.00%;width:10.00%\"");
	assert_contains(page, "class=\"env\" style=\"left:0.00%;width:50.00%\"");
	assert_contains(
		page,
		"<span>Attaches</span><div class=\"track\"><i class=\"attach\" style=\"left:50.00%");
	assert_contains(page, "<span>Full GCs</span>");
	assert_contains(page, "class=\"gap\" style=\"left:50.00%;width:20.00%\"");
	assert_int_equal(occurrences(page, "<div class=\"axis\">"), 1);
}

static void marks_that_do_not_fit_are_counted(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 300; i++)
		tell(s, attach, .operation = S("jcmd"));
	assert_contains(story_page(s), "50 more not drawn");
}

static void busy_jvms_do_not_take_the_marks_of_a_quiet_one(void **state)
{
	struct story *s = *state;
	char id[16];

	s->jvm_id = id;
	for (s->pid = 1; s->pid <= 300; s->pid++) {
		snprintf(id, sizeof(id), "busy-%d", (int)s->pid);
		for (int i = 0; i < 250; i++)
			tell(s, attach, .operation = S("jcmd"));
	}
	s->jvm_id = "quiet";
	tell(s, attach, .operation = S("jcmd"));
	assert_null(strstr(story_page(s), ">1 more not drawn"));
	assert_contains(story_page(s), ">186 more not drawn");
}

static void owners_share_a_scale_and_the_time_axis(void **state)
{
	struct story *s = *state;
	int64_t start_ns = s->now_ns;

	for (int i = 0; i < 3; i++) {
		s->now_ns = start_ns + i * 10 * NS_PER_S;
		tell(s, named_allocator, .name = S("zip"), .liveBytes = N(i * 1024));
		s->now_ns = start_ns + i * 10 * NS_PER_S;
		if (i > 0)
			tell(s, named_allocator, .name = S("late"), .liveBytes = N(1024));
	}
	assert_contains(story_page(s), "<polyline points=\"0.0,30.0 50.0,16.0 100.0,2.0 \"");
	assert_contains(story_page(s), "<polyline points=\"50.0,16.0 100.0,16.0 \"");
	assert_contains(story_page(s), "<h1>Nothing wrong was found");
}

static void an_axis_of_any_length_has_a_few_ticks(void **state)
{
	struct story *s = *state;

	for (int64_t span_ns = 1; span_ns < 1000L * 24 * 3600 * NS_PER_S; span_ns *= 3) {
		story_restart(s);

		int64_t start_ns = s->now_ns;

		tell(s, attach, .operation = S("jcmd"));
		s->now_ns = start_ns + span_ns;
		tell(s, attach, .operation = S("jcmd"));
		assert_in_range(occurrences(story_page(s), "<span style=\"left:"), 1, 6);
	}
}

static void the_gravest_warning_is_the_headline(void **state)
{
	struct story *s = *state;

	assert_contains(story_page(s), "<h1>No JVM was seen</h1>");

	story_restart(s);
	tell_startup(s, "/a.so", .envs = 1, .is_dynamic = true);
	tell(s, jvm_exit, .signal = N(9), .cause = S("oom-kill"), .oomScope = S("host"));
	assert_contains(story_page(s), "<h1>The kernel killed the JVM");
	assert_contains(story_page(s), "The host's memory");
	assert_lacks(story_page(s), "<span>The limit");

	story_restart(s);
	tell(s, finding, .rule = S("<mine>"), .severity = S("warning"));
	assert_contains(story_page(s), "<h1>&#60;mine&#62;</h1>");
}

static void every_rule_has_a_title(void **state)
{
	struct story *s = *state;

	tell(s, attach, .operation = S("jcmd"));
	story_page(s);
	assert_non_null(summary_finished(s->summary)->findings);
	list_for_each(finding, summary_finished(s->summary)->findings)
		assert_string_not_equal(html_title_of(finding), finding->rule);
}

static void many_jvms_share_a_finding_and_start_folded(void **state)
{
	struct story *s = *state;
	char id[16];

	for (s->pid = 1; s->pid <= 200; s->pid++) {
		snprintf(id, sizeof(id), "%d", (int)s->pid);
		s->jvm_id = id;
		tell_startup(s, "/a.so", .envs = 1, .is_dynamic = true);
	}

	const char *page = story_page(s);

	assert_contains(page, "<h1>200 of 200 JVMs have warnings");
	assert_contains(page, ">195 more<");
	assert_contains(page, "<a href=\"#jvm-200\">JVM 200</a>");
	assert_int_equal(occurrences(page, "<details class=\"finding "), 1);
	assert_int_equal(occurrences(page, "<details class=\"jvm\">"), 200);
}

static void no_jvm_gets_the_advice_of_another(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 2; i++) {
		s->jvm_id = i ? "b" : "a";
		tell(s, finding, .rule = S("mine"), .severity = S("info"),
		     .advice = S(i ? "Wait" : "Run"));
	}
	/* Each is at the top, and again under its JVM. */
	assert_int_equal(occurrences(story_page(s), "<div class=\"finding info"), 4);
	assert_int_equal(occurrences(story_page(s), ">Wait<"), 2);
	assert_int_equal(occurrences(story_page(s), ">Run<"), 2);
}

static void no_headline_claims_full_gcs_that_may_have_been_cycles(void **state)
{
	struct story *s = *state;

	tell(s, gc_configuration, .oldCollector = S("ConcurrentMarkSweep"));
	tell(s, old_garbage_collection, .gcId = N(1));
	assert_contains(story_page(s), "<h1>There may have been Full GCs");
}

static void events_that_were_lost_at_the_start_are_drawn(void **state)
{
	struct story *s = *state;

	for (int is_loss = 0; is_loss < 2; is_loss++) {
		story_restart(s);
		tell(s, gap, .reason = S(is_loss ? "ring-overflow" : "late-start"),
		     .duration = MS(500));
		tell(s, attach, .operation = S("jcmd"));
		assert_int_equal(occurrences(story_page(s), "<span>Gaps</span>"), is_loss);
	}
}

static void the_tag_other_is_unsafe_only_since_jdk_11(void **state)
{
	struct story *s = *state;

	for (int is_new = 0; is_new < 2; is_new++) {
		story_restart(s);
		tell(s, jvm_information,
		     .jvmVersion = S(
			     is_new ? "OpenJDK 64-Bit Server VM (11.0.2+9) for linux-amd64 JRE (11.0.2+9)"
				    : "OpenJDK 64-Bit Server VM (25.452-b09) for linux-amd64 JRE (1.8.0_452-b09)"));
		tell(s, malloc_tag, .tag = S("Other"), .source = S("probes"), .liveBytes = N(1024));
		assert_contains(story_page(s),
				is_new ? "Direct buffers and Unsafe" : "s Other memory");
	}
}

static struct jvmsnoop_value odd_value(enum jvmsnoop_kind kind, unsigned *seed)
{
	static const int64_t numbers[] = {-2, 0,       0,	  1,	     1,
					  2,  1 << 20, 1LL << 33, 1LL << 52, INT64_MAX};
	static const char *const texts[] = {"",	      "\"'><evil>", "\"'><evil>", "oom-kill",
					    "cgroup", "warning",    "all",	  "burst",
					    "nmt",    "late-start"};
	int pick = rand_r(seed) % 10;

	if (rand_r(seed) % 6 == 0)
		return (struct jvmsnoop_value){0};
	switch (kind) {
	case JVMSNOOP_STRING:
		return S(texts[pick]);
	case JVMSNOOP_INTEGER:
		return N(numbers[pick]);
	case JVMSNOOP_SPAN:
		return value_span(numbers[pick]);
	case JVMSNOOP_BOOLEAN:
		return value_boolean(pick % 2);
	default:
		return (struct jvmsnoop_value){0};
	}
}

/* Times that stand still, go back or leap, with any value in any field. */
static void odd_events_make_a_sound_page(void **state)
{
	static const int64_t steps[] = {-NS_PER_MS, 0, NS_PER_S, -3600 * NS_PER_S, 1LL << 56};
	static const char *const ids[] = {"a", "\"'><evil>", NULL, "c", "d"};
	struct story *s = *state;

	for (unsigned round = 0; round < 300; round++) {
		unsigned seed = round;

		story_restart(s);
		for (unsigned i = 0; i < round % 60; i++) {
			enum event_id id =
				i % 3 ? rand_r(&seed) % EVENT_COUNT : EVENT_resident_memory;
			struct jvmsnoop_value values[64] = {0};

			for (uint32_t at = 0; at < event_types[id].field_count; at++)
				values[at] = odd_value(event_types[id].fields[at].kind, &seed);
			s->now_ns += steps[rand_r(&seed) % ARRAY_SIZE(steps)];
			s->jvm_id = ids[rand_r(&seed) % (round % ARRAY_SIZE(ids) + 1)];
			story_tell(s, id, values);
		}

		const char *page = story_page(s);

		assert_lacks(page, "<evil");
		assert_lacks(page, "nan%");
		assert_lacks(page, "nan ");
		assert_lacks(page, "inf%");
		assert_lacks(page, "inf ");
		assert_lacks(page, "(null)");
		assert_lacks(page, "width:-");
		assert_lacks(page, "<td>\n");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(marks_are_placed_by_time_in_their_lanes),
		story_test(marks_that_do_not_fit_are_counted),
		story_test(busy_jvms_do_not_take_the_marks_of_a_quiet_one),
		story_test(owners_share_a_scale_and_the_time_axis),
		story_test(an_axis_of_any_length_has_a_few_ticks),
		story_test(the_gravest_warning_is_the_headline),
		story_test(every_rule_has_a_title),
		story_test(no_headline_claims_full_gcs_that_may_have_been_cycles),
		story_test(events_that_were_lost_at_the_start_are_drawn),
		story_test(the_tag_other_is_unsafe_only_since_jdk_11),
		story_test(odd_events_make_a_sound_page),
		story_test(no_jvm_gets_the_advice_of_another),
		story_test(many_jvms_share_a_finding_and_start_folded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
