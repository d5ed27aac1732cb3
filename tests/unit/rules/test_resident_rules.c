#include <signal.h>

#include "summary/story.h"
#include "util/array.h"
#include "util/cleanup.h"

#define MIB (1LL << 20)
#define DAY_S (24 * 3600)

#define assert_verdict(story, rule, part) assert_contains(story_verdict(story, rule), part)

/* A quiet JVM of 200 MiB. */
static struct resident_memory quiet(void)
{
	struct resident_memory memory;

	resident_memory_init(&memory);
	memset(memory.rows, 0, sizeof(memory.rows));
	memory.rows[ROW_JAVA_HEAP] = 140 * MIB;
	memory.rows[ROW_METASPACE] = memory.rows[ROW_MALLOC_USED] = 20 * MIB;
	memory.rows[ROW_CODE_CACHE] = memory.rows[ROW_THREAD_STACKS] = 10 * MIB;
	memory.heap_max = 256 * MIB;
	memory.direct_bytes = memory.direct_count = 0;
	memory.threads = 20;
	memory.classes = 1000;
	return memory;
}

/* Tells it so many seconds after the last event. */
static void tell_memory(struct story *s, int64_t seconds, struct resident_memory *memory)
{
	struct resident_memory_event event = {0};
	struct block_sizes_text sizes;

	memory->total = 0;
	for (int row = 0; row < ROW_COUNT; row++)
		memory->total += MAX(memory->rows[row], 0);
	memory->cgroup_usage = memory->total;
	resident_memory_to_event(memory, &sizes, &event);
	s->now_ns += seconds * NS_PER_S - NS_PER_MS;
	story_tell(s, EVENT_resident_memory, event.values);
}

static void grow(struct story *s, struct resident_memory *memory, enum resident_row row, int steps,
		 int64_t seconds, int64_t bytes)
{
	for (int i = 0; i < steps; i++) {
		memory->rows[row] += bytes;
		tell_memory(s, seconds, memory);
	}
}

static struct resident_memory begin(struct story *s)
{
	struct resident_memory memory = quiet();

	story_restart(s);
	tell_memory(s, 0, &memory);
	return memory;
}

static void a_leak_is_found_with_when_it_began_and_ended(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	tell_memory(s, 15, &memory);
	grow(s, &memory, ROW_MALLOC_USED, 15, 1, 4 * MIB);
	assert_verdict(s, "native-growth",
		       "warning 1: malloc memory in use grew steadily from 20.0MiB to 80.0MiB in "
		       "15.0s, beginning at 2026-12-25 04:00:15.");

	memory = begin(s);
	grow(s, &memory, ROW_OTHER, 30, 1, 4 * MIB);
	tell_memory(s, 300, &memory);
	assert_verdict(
		s, "native-growth",
		"warning 1: Other anonymous mappings grew steadily from 0B to 120MiB in 30.0s, "
		"beginning no later than 2026-12-25 04:00:00, and then stopped.");
}

static void threads_classes_and_buffers_are_named_with_their_counts(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	for (int i = 0; i < 20; i++) {
		memory.threads += 25;
		memory.rows[ROW_MALLOC_USED] += 2 * MIB;
		grow(s, &memory, ROW_THREAD_STACKS, 1, 1, i < 5 ? 2 * MIB : 0);
	}
	assert_verdict(
		s, "native-growth",
		"warning 1: Thread stacks grew steadily from 10.0MiB to 20.0MiB (20 to 520 threads)");

	memory = begin(s);
	for (int i = 0; i < 20; i++) {
		memory.classes += 500;
		memory.rows[ROW_MALLOC_USED] += 2 * MIB;
		grow(s, &memory, ROW_METASPACE, 1, 1, 2 * MIB);
	}
	assert_verdict(s, "native-growth", "warning 1: Metaspace grew");
	assert_verdict(s, "native-growth", "(1000 to 11000 classes)");

	memory = begin(s);
	for (int i = 0; i < 20; i++) {
		memory.direct_count++;
		memory.direct_bytes += 4 * MIB;
		grow(s, &memory, ROW_MALLOC_USED, 1, 1, 4 * MIB);
	}
	assert_verdict(
		s, "native-growth",
		"warning 1: Direct buffers grew steadily from 0B to 80.0MiB (0 to 20 buffers)");
}

static void warm_up_is_no_warning_and_not_ok(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	for (int i = 0; i < 30; i++) {
		memory.rows[ROW_JAVA_HEAP] += 3 * MIB;
		memory.rows[ROW_CODE_CACHE] += MIB / 2;
		memory.rows[ROW_MALLOC_USED] += 2 * MIB;
		memory.rows[ROW_THREAD_STACKS] += MIB / 2;
		memory.threads += 6;
		grow(s, &memory, ROW_METASPACE, 1, 1, 2 * MIB);
	}
	assert_verdict(s, "native-growth", "info 2: ");
	assert_verdict(s, "native-growth", "may be warm-up");

	/* A cache that fills ever more slowly. */
	memory = begin(s);
	for (int64_t left = 200 * MIB, i = 0; i < 60; i++, left -= left / 10)
		grow(s, &memory, ROW_MALLOC_USED, 1, 1, left / 10);
	assert_verdict(s, "native-growth", "info 1: ");
}

static void only_level_memory_is_ok(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	for (int i = 0; i < 30; i++) {
		memory.rows[ROW_GC_TABLES] += MIB;
		grow(s, &memory, ROW_JAVA_HEAP, 1, 1, 3 * MIB);
	}
	assert_verdict(s, "native-growth", "ok 0: ");
	assert_verdict(s, "native-growth", "stayed about level");
	assert_verdict(s, "native-growth", "The heap filled by 120MiB");

	memory = begin(s);
	grow(s, &memory, ROW_MALLOC_USED, 3, 10, 2 * MIB);
	assert_verdict(s, "native-growth", "na: ");

	memory = begin(s);
	tell_memory(s, 3, &memory);
	assert_verdict(s, "native-growth", "na: ");

	memory = begin(s);
	grow(s, &memory, ROW_OTHER, 1, 3600, 500 * MIB);
	assert_verdict(s, "native-growth", "info 1: ");
	assert_verdict(s, "native-growth",
		       "in 1.00s, beginning at 2026-12-25 04:59:59, but not steadily");
}

static void growth_that_cannot_be_seen_is_not_ok(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	memory.swapped = 300 * MIB;
	tell_memory(s, 60, &memory);
	assert_verdict(s, "native-growth", "na: Could not tell: memory is being swapped out");

	begin(s);
	s->now_ns += 60 * NS_PER_S;
	tell(s, gap, .reason = S("unsupported"), .sparesAgents = YES,
	     .detail = S("its resident memory cannot be read: Permission denied"));
	assert_verdict(s, "native-growth", "na: Could not tell: its resident memory could not");

	/* It could have gained 80 MiB with no event, but not for long. */
	for (int seconds = 60; seconds <= 6000; seconds *= 100) {
		memory = begin(s);
		grow(s, &memory, ROW_JAVA_HEAP, 1, 1, 8000 * MIB);
		s->now_ns += seconds * NS_PER_S;
		tell(s, jvm_exit, .exitCode = N(0));
		assert_verdict(s, "native-growth", seconds == 60 ? "na: " : "ok 0: ");
	}
}

static void growth_in_a_gap_is_not_dated_to_its_end(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	tell(s, gap, .reason = S("late-start"), .duration = MS(3599000LL));
	grow(s, &memory, ROW_OTHER, 1, 3600, 500 * MIB);
	assert_verdict(s, "native-growth",
		       "500MiB between 2026-12-25 04:00:00 and 2026-12-25 05:00:00.");
}

static void a_long_warm_up_is_no_warning(void **state)
{
	struct story *s = *state;

	for (int minutes = 5; minutes <= 60; minutes++) {
		struct resident_memory memory = begin(s);

		memory.threads = 220;
		tell_memory(s, 1, &memory);
		for (int64_t left = 60 * MIB, i = 0; i < 2 * minutes; i++, left -= left / 20) {
			memory.rows[ROW_CODE_CACHE] += left / 40;
			memory.rows[ROW_THREAD_STACKS] += left / 30;
			grow(s, &memory, ROW_METASPACE, 1, 30, left / 20);
		}
		assert_verdict(s, "native-growth", "info ");
	}

	/* A cache that tapers off. */
	struct resident_memory memory = begin(s);

	for (int64_t left = 30 * MIB, i = 0; i < 30; i++, left -= left / 20)
		grow(s, &memory, ROW_MALLOC_USED, 1, 30, left / 20);
	assert_verdict(s, "native-growth", "info 1: ");

	/* Scripts that are compiled without end. */
	memory = begin(s);
	for (int i = 0; i < 90; i++) {
		memory.rows[ROW_CODE_CACHE] += MIB / 2;
		grow(s, &memory, ROW_METASPACE, 1, 60, MIB);
	}
	assert_verdict(s, "native-growth", "warning 1: Metaspace grew");
}

static void the_forecast_of_a_live_jvm_ends_with_its_growth(void **state)
{
	struct story *s = *state;

	for (int silence_s = 0; silence_s <= 60; silence_s += 60) {
		struct resident_memory memory = begin(s);

		memory.limit = 1000 * MIB;
		grow(s, &memory, ROW_OTHER, 30, 1, 4 * MIB);
		summary_pass_time(s->summary, s->now_ns + silence_s * NS_PER_S);
		assert_verdict(s, "memory-limit", silence_s ? "ok 0: " : "warning 1: ");
	}
}

static void memory_that_is_freed_again_and_again_is_no_leak(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	for (int tooth = 0; tooth < 5; tooth++) {
		memory = quiet();
		grow(s, &memory, ROW_MALLOC_USED, 20, 1, 5 * MIB);
	}
	assert_verdict(s, "native-growth", "info 1: ");
}

static void months_hide_neither_a_slow_leak_nor_a_new_one(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	grow(s, &memory, ROW_METASPACE, 90 * DAY_S / 600, 600, 8 << 10);
	grow(s, &memory, ROW_OTHER, 120, 10, 2 * MIB);
	assert_verdict(s, "native-growth", "warning 2: Other anonymous mappings grew steadily");
	assert_verdict(s, "native-growth", "; metaspace grew steadily from 20.0MiB to 121MiB");
}

static void freed_memory_accuses_nobody_even_when_it_is_not_walked(void **state)
{
	struct story *s = *state;

	for (int unwalked = 0; unwalked <= 1; unwalked++) {
		struct resident_memory memory = begin(s);

		memory.trimmable = 85 * MIB;
		grow(s, &memory, ROW_MALLOC_FREE, 18, 1, 5 * MIB);
		if (unwalked)
			memory.rows[ROW_MALLOC_UNWALKED] =
				take_value(memory.rows[ROW_MALLOC_FREE], 0);
		tell_memory(s, 30, &memory);
		assert_verdict(s, "native-growth", "ok 0: ");
		assert_verdict(s, "malloc-retention", unwalked ? "04:00:18, " : "04:00:48, ");
		assert_verdict(
			s, "malloc-retention",
			"90.0MiB was freed and is kept by malloc, which is not a leak. A trim would "
			"return 85.0MiB.");
	}

	struct resident_memory memory = begin(s);

	grow(s, &memory, ROW_MALLOC_UNWALKED, 1, 1, 90 * MIB);
	assert_verdict(s, "malloc-retention", "na: ");
}

static void the_limit_is_forecast_and_the_heap_stops_at_its_maximum(void **state)
{
	struct story *s = *state;

	for (int leak = 0; leak <= 2; leak += 2) {
		struct resident_memory memory = begin(s);

		memory.limit = 1000 * MIB;
		for (int i = 0; i < 20; i++) {
			memory.rows[ROW_JAVA_HEAP] += 5 * MIB;
			grow(s, &memory, ROW_OTHER, 1, 1, leak * MIB);
		}
		/* Of 660 MiB the heap takes 16, and the rest lasts for 322 s. */
		assert_verdict(s, "memory-limit", leak ? "warning 1: " : "ok 0: ");
		assert_verdict(s, "memory-limit",
			       leak ? "will be reached in 5m22s" : "700MiB is left");
	}
}

static void an_oom_kill_comes_with_what_grew(void **state)
{
	struct story *s = *state;
	struct resident_memory memory = begin(s);

	memory.direct_bytes = 90 * MIB;
	memory.direct_count = 90;
	grow(s, &memory, ROW_MALLOC_USED, 1, 2, 90 * MIB);
	s->now_ns += 1499 * NS_PER_MS;
	tell(s, jvm_exit, .signal = N(SIGKILL), .cause = S("oom-kill"), .oomScope = S("cgroup"),
	     .limit = N(300 * MIB), .residentBytes = N(299 * MIB));
	assert_verdict(
		s, "oom-kill",
		"warning 1: The kernel killed it because its cgroup reached the limit of 300MiB, "
		"with 299MiB resident. The last memory reading, 1.50s before it ended, had 290MiB, "
		"with 140MiB of Java heap. What grew: direct buffers +90.0MiB (0 to 90 buffers) "
		"in 2.00s.");
	assert_contains(story_text(s), "OOM-killed");
	assert_contains(story_text(s), "malloc, in use");
	assert_contains(story_page(s),
			">limit 300MiB</div><div class=\"death warning\">OOM-killed");

	story_restart(s);
	tell(s, jvm_exit, .signal = N(SIGKILL));
	assert_verdict(s, "oom-kill", "na: ");

	story_restart(s);
	tell(s, jvm_exit, .signal = N(SIGKILL), .cause = S("signal"), .killerPid = N(7),
	     .killerUid = N(0), .killerCommand = S("kill -9 42"));
	assert_verdict(s, "oom-kill", "ok 0: ");
	assert_contains(story_text(s), "came from pid 7, uid 0 (kill -9 42).");
}

static void errors_are_counted_by_message(void **state)
{
	struct story *s = *state;

	for (int i = 0; i < 3; i++)
		tell(s, out_of_memory, .message = S(i ? "Metaspace" : "Java heap space"));
	assert_verdict(s, "out-of-memory", "warning 3: OutOfMemoryError: Java heap space at ");
	assert_verdict(s, "out-of-memory", "; OutOfMemoryError: Metaspace, 2 times, first at ");

	story_restart(s);
	tell(s, out_of_memory, .message = S("Metaspace"), .omitted = N(40));
	assert_verdict(s, "out-of-memory", "warning 41: ");
}

static void what_a_tag_has_mapped_counts_too(void **state)
{
	struct story *s = *state;

	for (int64_t i = 0; i < 5; i++)
		tell(s, malloc_tag, .tag = S("Class"), .source = S("nmt"), .liveBytes = N(MIB),
		     .mappedBytes = N(i * 8 * MIB));
	assert_verdict(s, "native-growth",
		       "HotSpot's Class memory (by NMT) grew steadily from 1.00MiB to 33");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(a_leak_is_found_with_when_it_began_and_ended),
		story_test(threads_classes_and_buffers_are_named_with_their_counts),
		story_test(warm_up_is_no_warning_and_not_ok),
		story_test(only_level_memory_is_ok),
		story_test(growth_that_cannot_be_seen_is_not_ok),
		story_test(growth_in_a_gap_is_not_dated_to_its_end),
		story_test(a_long_warm_up_is_no_warning),
		story_test(the_forecast_of_a_live_jvm_ends_with_its_growth),
		story_test(memory_that_is_freed_again_and_again_is_no_leak),
		story_test(months_hide_neither_a_slow_leak_nor_a_new_one),
		story_test(freed_memory_accuses_nobody_even_when_it_is_not_walked),
		story_test(the_limit_is_forecast_and_the_heap_stops_at_its_maximum),
		story_test(an_oom_kill_comes_with_what_grew),
		story_test(errors_are_counted_by_message),
		story_test(what_a_tag_has_mapped_counts_too),
	};

	setenv("TZ", "UTC", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
