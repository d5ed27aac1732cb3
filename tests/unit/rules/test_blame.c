#include <sys/mman.h>
#include <unistd.h>

#include "output/collapsed.h"
#include "summary/sites.h"
#include "summary/story.h"
#include "util/text.h"

#define MIB (1LL << 20)

#define NATIVE(function, library)                                                         \
	{                                                                                 \
		library, function, NATIVE_DESCRIPTOR, NULL, FRAME_UNKNOWN, FRAME_UNKNOWN, \
			FRAME_NATIVE                                                      \
	}
#define JAVA(class, method, line)                                   \
	{                                                           \
		class, method, "()V", NULL, line, 0, FRAME_COMPILED \
	}
#define STACK(...)                                                  \
	(&(struct stack_trace){(struct stack_frame[]){__VA_ARGS__}, \
			       ARRAY_SIZE(((struct stack_frame[]){__VA_ARGS__}))})

#define MAIN JAVA("app/Main", "serve", 30), JAVA("app/Main", "main", 7)
#define DEFLATER(function, method, line)                                                        \
	STACK(NATIVE(function, "libz.so.1"),                                                    \
	      NATIVE("Java_java_util_zip_Deflater_init", "libzip.so"),                          \
	      JAVA("java/util/zip/Deflater", "init", -1),                                       \
	      JAVA("java/util/zip/Deflater", "<init>", 207),                                    \
	      JAVA("java/util/zip/GZIPOutputStream", "<init>", 91), JAVA("app/Zip", "open", 5), \
	      JAVA("app/Main", method, line), MAIN)
#define DIRECT                                                           \
	NATIVE("Unsafe_AllocateMemory0", "libjvm.so"),                   \
		JAVA("jdk/internal/misc/Unsafe", "allocateMemory0", -1), \
		JAVA("java/nio/DirectByteBuffer", "<init>", 125)

static struct stack_trace *const leak = DEFLATER("deflateInit2_", "leak", 12);
static struct stack_trace *const twin = DEFLATER("zcalloc", "leak", 12);
static struct stack_trace *const tidy = DEFLATER("deflateInit2_", "tidy", 20);
static struct stack_trace *const buffer = STACK(DIRECT, JAVA("app/Cache", "put", 3), MAIN);
static struct stack_trace *const jni =
	STACK(NATIVE("operator new(unsigned long)", "libx.so"),
	      NATIVE("void std::vector<int, std::allocator<int> >::grow(int)", "libx.so"),
	      NATIVE("_M_create", "libstdc++.so.6"), NATIVE("keep(std::string)", "libx.so"),
	      NATIVE("second", "libx.so"), NATIVE("third", "libx.so"),
	      NATIVE("Java_app_X_put", "libx.so"), JAVA("app/X", "put", -1), MAIN);

struct made_site {
	const struct stack_trace *stack;
	int64_t bytes, bursts, agent_id;
	const char *sampling, *allocator;
};

/* At the time of the last event. */
static void tell_made_site(struct story *s, struct made_site site)
{
	struct arena arena = {0};
	struct jvmsnoop_value stack;

	assert_ok(stack_trace_to_value(site.stack, &arena, &stack));
	s->now_ns -= NS_PER_MS;
	tell(s, allocation_site, .stackTrace = stack, .liveBytes = N(site.bytes), .liveCount = N(4),
	     .allocator = S(site.allocator ?: "java.util.zip"), .agentId = N(site.agent_id),
	     .sampling = S(site.sampling ?: "burst"), .bursts = N(site.bursts));
	arena_deinit(&arena);
}
#define tell_site(s, ...) tell_made_site(s, (struct made_site){__VA_ARGS__})

static void tell_search(struct story *s)
{
	tell(s, leak_search, .state = S("searching"), .bursts = N(5), .blocks = N(4000),
	     .sampledTime = MS(1000), .libraries = N(7), .missed = S("libodd.so (no symbols)"));
}

/* A second later, with so much more than a quiet JVM has. */
static void tell_memory(struct story *s, enum resident_area area, int64_t bytes)
{
	struct resident_memory_event event = {0};
	struct resident_memory memory;
	struct block_sizes_text sizes;

	resident_memory_init(&memory);
	memset(memory.rows, 0, sizeof(memory.rows));
	memory.rows[ROW_JAVA_HEAP] = memory.rows[ROW_MALLOC_USED] = 20 * MIB;
	memory.rows[area == AREA_METASPACE ? ROW_METASPACE : ROW_MALLOC_USED] += bytes;
	memory.direct_bytes = area == AREA_DIRECT ? bytes : 0;
	memory.total = 40 * MIB + bytes;
	resident_memory_to_event(&memory, &sizes, &event);
	s->now_ns += NS_PER_S - NS_PER_MS;
	story_tell(s, EVENT_resident_memory, event.values);
}

/* By 4 MiB a second. */
static void grow(struct story *s, enum resident_area area)
{
	for (int i = 0; i <= 20; i++)
		tell_memory(s, area, 4 * MIB * i);
}

static void begin(struct story *s, enum resident_area area)
{
	story_restart(s);
	grow(s, area);
	tell_search(s);
}

static const char *finding(struct story *s)
{
	return story_verdict(s, "native-growth");
}

static void sites_with_the_same_callers_are_blamed_together(void **state)
{
	struct story *s = *state;

	begin(s, AREA_MALLOC);
	tell_site(s, leak, 2 * MIB, 4);
	tell_site(s, twin, MIB, 3);
	tell_site(s, jni, MIB, 2, .allocator = "libx.so");
	tell_site(s, tidy, 9 * MIB, 1);
	tell_site(s, buffer, 9 * MIB, 5);
	assert_contains(
		finding(s),
		". Not freed while watched: java.util.zip, an estimated 3.00MiB/s (75% of "
		"the unfreed samples, in 4 bursts of sampling), allocated at app.Zip.open:5, from "
		"app.Main.leak:12, from app.Main.serve:30; libx.so, an estimated 1.00MiB/s "
		"(25% of the unfreed samples, in 2 bursts of sampling), allocated at keep(std::string) "
		"(libx.so), from second (libx.so), from Java_app_X_put (libx.so), from "
		"app.X.put, from app.Main.serve:30, from app.Main.main:7.");
	assert_contains(story_text(s),
			"    3.00MiB  java.util.zip, 8 blocks, in 4 bursts of sampling\n"
			"             deflateInit2_ (libz.so.1)\n"
			"             ... 3 frames\n"
			"             java.util.zip.GZIPOutputStream.<init>:91\n"
			"             app.Zip.open:5\n");
	assert_lacks(story_text(s), "tidy");
}

static void one_burst_accuses_nobody_and_a_first_touch_is_a_lead(void **state)
{
	struct story *s = *state;

	begin(s, AREA_MALLOC);
	tell_site(s, leak, MIB, 1);
	tell_site(s, tidy, MIB, .sampling = "first-touch");
	assert_contains(finding(s),
			"has no answer yet, after 5 bursts of sampling, with 4000 blocks in 7 "
			"libraries. A hint, not proof: 100% of the sampled new pages were "
			"first touched by app.Zip.open:5, from app.Main.tidy:20");
	assert_contains(finding(s), "Not searched: libodd.so (no symbols).");
	assert_lacks(finding(s), "Main.leak");
	assert_contains(story_page(s), "--malloc-budget");
}

static void few_samples_are_said_to_explain_little(void **state)
{
	struct story *s = *state;

	begin(s, AREA_MALLOC);
	tell_site(s, leak, MIB / 8, 2);
	assert_contains(finding(s), "explain only a little of the growth");
	assert_lacks(finding(s), "Not freed");
}

static void a_report_of_other_times_or_parts_blames_nobody(void **state)
{
	struct story *s = *state;

	tell_search(s);
	tell_site(s, leak, MIB, 4);
	grow(s, AREA_MALLOC);
	assert_contains(finding(s), "warning");
	assert_lacks(finding(s), "Main.leak");

	begin(s, AREA_METASPACE);
	tell_site(s, leak, MIB, 4);
	assert_contains(finding(s), "Metaspace grew");
	assert_lacks(finding(s), "Main.leak");

	begin(s, AREA_MALLOC);
	tell_site(s, leak, MIB, 4);
	tell_search(s);
	s->now_ns -= NS_PER_MS;
	tell_site(s, twin, MIB, 4);
	assert_lacks(story_text(s), "Main.leak");
}

static void direct_buffers_and_pools_are_named_so(void **state)
{
	struct story *s = *state;

	begin(s, AREA_DIRECT);
	tell_site(s, leak, 9 * MIB, 4);
	tell_site(s, buffer, MIB, 2, .allocator = "Other");
	assert_contains(finding(s),
			"direct buffers, an estimated 4.00MiB/s (100% of the unfreed samples, "
			"in 2 bursts of sampling), allocated at app.Cache.put:3, from");
	assert_lacks(finding(s), "pool");

	begin(s, AREA_DIRECT);
	tell_site(s, STACK(DIRECT, JAVA("io/netty/buffer/PoolArena", "allocate", 1), MAIN), MIB, 2);
	assert_contains(finding(s), "at app.Main.serve:30, from app.Main.main:7 (this code grew "
				    "the pool; other code");
}

static void a_search_without_bursts_does_not_deny_its_sampled_pages(void **state)
{
	struct story *s = *state;

	grow(s, AREA_MALLOC);
	tell(s, leak_search, .state = S("searching"), .bursts = N(0), .touches = N(900));
	tell_site(s, leak, 4 * MIB, .sampling = "first-touch");
	assert_contains(finding(s), "with no allocation sampled. A hint, not proof: 100%");
}

static void an_agents_leak_is_on_its_bill(void **state)
{
	struct story *s = *state;
	int64_t agent_id = tell_startup(s, "/opt/libx.so", 1, .envs = 1);

	grow(s, AREA_MALLOC);
	tell_site(s, jni, MIB, 2, agent_id, .allocator = "libx.so");
	assert_contains(finding(s), "watched: agent libx.so, an estimated");
	assert_contains(story_text(s), "libx.so did not free 1.00MiB of sampled blocks\n");
}

static void of_all_live_blocks_only_those_that_grow_are_blamed(void **state)
{
	struct story *s = *state;

	for (int i = 0; i <= 100; i++) {
		tell_memory(s, AREA_MALLOC, i * MIB);
		tell_site(s, tidy, 500 * MIB, .sampling = "all");
		tell_site(s, jni, i < 3 ? MIB : 300 * MIB, .sampling = "all");
		tell_site(s, leak, i * MIB, .sampling = "all");
	}
	assert_contains(finding(s), "watched: java.util.zip, 1.00MiB/s (100MiB more in 1m40s), "
				    "allocated at app.Zip.open:5, from app.Main.leak:12, from "
				    "app.Main.serve:30.");
	assert_contains(story_text(s), "500MiB  java.util.zip, 4 blocks, +0B in 1m40s\n");
}

static void a_large_site_that_is_level_is_not_blamed_for_what_grows_unseen(void **state)
{
	struct story *s = *state;

	tell_memory(s, AREA_MALLOC, 0);
	tell_site(s, tidy, 500 * MIB, .sampling = "all");
	for (int i = 0; i <= 60; i++) {
		tell_memory(s, AREA_MALLOC, MAX(i - 20, 0) * MIB);
		tell_site(s, tidy, 500 * MIB, .sampling = "all");
	}
	assert_contains(finding(s), "No tracked code was seen to keep much more");

	story_restart(s);
	for (int i = 0; i <= 20; i++) {
		tell_memory(s, AREA_MALLOC, 4 * MIB * i);
		tell_site(s, leak, i * MIB / 8, .sampling = "all");
	}
	assert_contains(finding(s), "serve:30. These places explain only a little of the growth.");

	story_restart(s);
	grow(s, AREA_MALLOC);
	tell_site(s, leak, 80 * MIB, .sampling = "all");
	assert_contains(finding(s),
			"80.0MiB (in one step, as far as was seen), allocated at app.Zip.open");
}

static void tell_with_stack(struct story *s, enum event_id id, struct jvmsnoop_value *values,
			    const struct stack_trace *stack)
{
	struct arena arena = {0};

	assert_ok(stack_trace_to_value(stack, &arena,
				       &values[event_field_index(&event_types[id], "stackTrace")]));
	story_tell(s, id, values);
	arena_deinit(&arena);
}

static void the_callers_of_system_gc_are_named(void **state)
{
	struct story *s = *state;

#define GC                                                                  \
	NATIVE("JVM_GC", "libjvm.so"), JAVA("java/lang/Runtime", "gc", -1), \
		JAVA("java/lang/System", "gc", 9)
	tell(s, garbage_collection, .name = S("G1Full"), .cause = S("System.gc()"));
	tell_with_stack(s, EVENT_gc_request, (struct gc_request_event){0}.values,
			STACK(GC, JAVA("java/nio/Bits", "reserveMemory", 146), MAIN));
	for (int i = 0; i < 2; i++)
		tell_with_stack(s, EVENT_gc_request,
				(struct gc_request_event){.omitted = N(3)}.values, STACK(GC, MAIN));
	assert_contains(story_verdict(s, "full-gc"),
			". System.gc() was called 2 times by app.Main.serve:30, from "
			"app.Main.main:7; 1 time by java.nio.Bits.reserveMemory:146, from "
			"app.Main.serve:30, from app.Main.main:7; and 6 more by these or others.");
}

static void an_error_is_shown_with_its_place(void **state)
{
	struct story *s = *state;

	tell_with_stack(s, EVENT_out_of_memory,
			(struct out_of_memory_event){.message = S("Java heap space")}.values,
			STACK(NATIVE("report_java_out_of_memory", "libjvm.so"),
			      JAVA("java/util/Arrays", "copyOf", 3),
			      JAVA("java/util/ArrayList", "grow", 4), MAIN));
	assert_contains(story_verdict(s, "out-of-memory"),
			", in java.util.Arrays.copyOf:3, from app.Main.serve:30, from");
}

static void the_page_opens_with_a_stack_only_if_the_rule_blames_it(void **state)
{
	struct story *s = *state;

	begin(s, AREA_MALLOC);
	tell_site(s, leak, 4 * MIB, 2);
	assert_contains(story_page(s), "<b>app.Main.leak:12</b>");

	/* Too few bytes to explain the growth. */
	begin(s, AREA_MALLOC);
	tell_site(s, leak, MIB / 8, 2);
	assert_lacks(story_page(s), "<code>");
	assert_contains(story_page(s), "Who allocated it</span><b>Not known");

	begin(s, AREA_METASPACE);
	tell_site(s, leak, 4 * MIB, 2);
	assert_contains(story_page(s), "What grew</span><b>Metaspace");
	assert_lacks(story_page(s), "<code>");
}

static void the_page_puts_no_stack_of_another_beside_an_owner(void **state)
{
	struct story *s = *state;

	for (int is_own = 0; is_own < 2; is_own++) {
		story_restart(s);
		for (int i = 0; i <= 100; i++) {
			s->now_ns += NS_PER_S;
			tell(s, named_allocator, .name = S("libx.so"), .liveBytes = N(i * MIB));
			tell_site(s, leak, i * MIB, .sampling = "all",
				  .allocator = is_own ? "libx.so" : NULL);
		}
		assert_contains(story_page(s), "What grew</span><b>libx.so");
		assert_int_equal(strstr(story_page(s), "Allocated through") != NULL, is_own);
	}
}

static void the_flame_graph_joins_callers_and_escapes_names(void **state)
{
	struct story *s = *state;

	begin(s, AREA_MALLOC);
	tell_site(s, leak, 4 * MIB, 2);
	tell_site(s, jni, 2 * MIB, 2);
	tell_site(s, twin, MIB, 2);
	tell_site(s, STACK(NATIVE("<script>\033[2J", "lib\".so")), MIB, 2);
	tell_site(s, tidy, MIB, .sampling = "first-touch");
	assert_contains(story_page(s),
			"width:87.50%;bottom:0px\" title=\"app.Main.main:7: 7.00MiB");
	assert_contains(story_page(s), "width:62.50%;bottom:36px\" title=\"app.Main.leak:12: 5.00");
	assert_contains(story_page(s), "&#60;script&#62;\\x1b[2J (lib&#34;.so)");
	assert_lacks(story_page(s), "<script");
	assert_lacks(story_text(s), "\033");
}

static void huge_reports_are_bounded_and_crowd_out_nothing(void **state)
{
	static struct stack_frame frames[500];
	static char names[ARRAY_SIZE(frames)][40];
	struct story *s = *state;

	begin(s, AREA_MALLOC);
	for (int site = 0; site < 300; site++) {
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
			snprintf(names[i], sizeof(names[i]), "method%d_%zu", site, i);
			frames[i] = (struct stack_frame)JAVA("app/Deep", names[i], 1);
		}
		tell_site(s, &(struct stack_trace){frames, ARRAY_SIZE(frames)}, MIB, 2);
	}

	const struct jvm_summary *jvm = summary_find(s->summary, s->jvm_id);

	assert_false(jvm->is_overfull);
	assert_in_range(jvm->sites->sites[SAMPLING_BURST].count, 10, 100);
	assert_int_equal(site_report_bytes(jvm->sites, SAMPLING_BURST), 300 * MIB);
	assert_in_range(strlen(story_page(s)), 1, MIB);
}

static void collapsed_stacks_are_those_of_the_last_report(void **state)
{
	struct story *s = *state;
	_cleanup_(closep) int fd = memfd_create("collapsed", 0);
	char text[1000] = "";

	chain_deinit(&s->chain);
	s->chain = (struct chain){0};
	assert_ok(collapsed_stages_add(&s->chain, fd));
	emitter_init(&s->emitter, s->chain.first);
	tell_site(s, leak, 1, 2);
	tell_search(s);
	for (int repeated = 0; repeated < 2; repeated++)
		tell_site(s, STACK(NATIVE("a;b", "libx.so"), MAIN), 100, 2);
	tell_site(s, NULL, 20);
	tell_site(s, STACK(MAIN), 4096, .sampling = "first-touch");
	assert_ok(chain_flush(&s->chain));
	assert_true(pread(fd, text, sizeof(text) - 1, 0) > 0);
	assert_string_equal(text, "app.Main.main:7;app.Main.serve:30;a:b (libx.so) 100\n"
				  "[other sites] 20\n"
				  "[first-touch];app.Main.main:7;app.Main.serve:30 4096\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(sites_with_the_same_callers_are_blamed_together),
		story_test(one_burst_accuses_nobody_and_a_first_touch_is_a_lead),
		story_test(few_samples_are_said_to_explain_little),
		story_test(a_report_of_other_times_or_parts_blames_nobody),
		story_test(direct_buffers_and_pools_are_named_so),
		story_test(a_search_without_bursts_does_not_deny_its_sampled_pages),
		story_test(an_agents_leak_is_on_its_bill),
		story_test(of_all_live_blocks_only_those_that_grow_are_blamed),
		story_test(a_large_site_that_is_level_is_not_blamed_for_what_grows_unseen),
		story_test(the_callers_of_system_gc_are_named),
		story_test(an_error_is_shown_with_its_place),
		story_test(the_page_opens_with_a_stack_only_if_the_rule_blames_it),
		story_test(the_page_puts_no_stack_of_another_beside_an_owner),
		story_test(the_flame_graph_joins_callers_and_escapes_names),
		story_test(huge_reports_are_bounded_and_crowd_out_nothing),
		story_test(collapsed_stacks_are_those_of_the_last_report),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
