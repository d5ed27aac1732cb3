/* The brief text, for what a real JVM seldom does on request. tests/e2e/test_brief.py has the rest.
 */
#include "support/folder.h"

#include <fcntl.h>

#include "event/emitter.h"
#include "output/outputs.h"
#include "output/wrap.h"
#include "util/clock.h"
#include "util/text.h"

#define NOW (1798171200 * NS_PER_S)
#define S(text) value_string(text)
#define N(number) value_integer(number)
#define YES value_boolean(true)
#define tell(id, ...)                                                                            \
	assert_ok(emit(&emitter, id, .startTime = value_time(NOW), .pid = N(7), .jvmId = S("a"), \
		       __VA_ARGS__))

static struct output_options options;
static struct chain chain;
static struct emitter emitter;

static void start(void)
{
	options =
		(struct output_options){.text_fd = open("text", O_WRONLY | O_CREAT | O_TRUNC, 0600),
					.style.is_brief = true,
					.owner = -1};
	chain = (struct chain){0};
	assert_ok(outputs_open(&options, &chain));
	emitter_init(&emitter, chain.first);
}

static const char *finish(void)
{
	assert_ok(chain_flush(&chain));
	emitter_deinit(&emitter);
	chain_deinit(&chain);
	close(options.text_fd);
	return folder_read("text");
}

static void tell_attached(int id, const char *name, const char *text, const char *client)
{
	tell(agent_startup, .name = S(name), .options = S(text), .dynamic = YES,
	     .outcome = S("returned"), .returnCode = N(0), .agentId = N(id), .retained = YES,
	     .attachId = N(id));
	tell(attach, .attachId = N(id), .operation = S("load"), .arguments = S(name),
	     .clientPid = N(9), .clientUid = N(0), .clientLoginUid = N(1000),
	     .clientCommand = S(client));
}

static void a_cut_keeps_whole_characters_within_its_width(void **state)
{
	static const char text[] = "a\u6f22\u5b57b\U0001f600\u6f22c\u5b57\u6f22d";

	assert_int_equal(wrap_width(text, strlen(text)), 16);
	for (size_t width = 3; width <= 16; width++) {
		for (int keeps_end = 0; keeps_end < 2; keeps_end++) {
			_cleanup_(buffer_deinit) struct buffer out = {0};

			wrap_append_cut(&out, text, strlen(text), width, keeps_end);
			assert_in_range(wrap_width(out.data, out.size), width - 1, width);
			assert_true(text_is_plain(out.data, out.size));
			assert_presence(buffer_string(&out), "...", width < 16);
		}
	}
}

static void long_names_give_way_to_our_words(void **state)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};

	for (int i = 0; i < 300; i++)
		buffer_append_string(&name, "\u6f22");
	buffer_append_string(&name, "\033[2J.so");
	start();
	tell_attached(1, buffer_string(&name), name.data, name.data);

	const char *text = finish();

	assert_contains(text, "[2J.so was loaded by ");
	assert_contains(text, " (pid 9, root, login uid 1000), with \"");
	assert_lacks(text, "\033");
	for (const char *end; (end = strchr(text, '\n')); text = end + 1)
		assert_in_range(wrap_width(text, end - text), 0, 120);
}

static void a_java_client_is_named_by_its_main_class_or_jar(void **state)
{
	start();
	tell_attached(1, "a.so", "", "/jdk/bin/java -Xmx1g -cp /x/y.jar org.Install 7");
	tell_attached(2, "b.so", "", "java -jar /opt/boot.jar 7");
	tell_attached(3, "c.so", "", "[gone]");

	const char *text = finish();

	assert_contains(text, "a.so was loaded by java org.Install (");
	assert_contains(text, "b.so was loaded by java boot.jar (");
	assert_contains(text, "c.so was loaded by gone (");
}

static void a_startup_is_said_even_if_its_attach_is_lost(void **state)
{
	start();
	tell(agent_startup, .name = S("a.so"), .dynamic = YES, .outcome = S("returned"),
	     .agentId = N(1), .retained = YES, .attachId = N(1));
	tell(agent_startup, .name = S("b.so"), .dynamic = YES, .agentId = N(0), .attachId = N(0));

	const char *text = finish();

	assert_contains(text, "a.so was loaded by an unknown client.\n");
	assert_contains(text,
			"b.so was being loaded from inside the JVM; the result is not known.\n");
}

static void a_storm_of_full_gcs_keeps_its_count_and_its_time(void **state)
{
	start();
	for (int i = 0; i < 501; i++)
		tell(garbage_collection, .name = S("G1Full"), .cause = S("Allocation Failure"),
		     .full = N(1), .sumOfPauses = value_span(NS_PER_MS));
	tell(jvm_exit, .signal = N(9), .cause = S("oom-kill"), .oomScope = S("host"));

	const char *text = finish(),
		   *fold = strstr(text, "500 more Full GCs paused the JVM for 500ms in all");

	assert_contains(text, "A Full GC paused the JVM for 1.00ms: Allocation Failure.\n");
	assert_non_null(fold);
	assert_contains(fold, "Killed by the kernel for lack of memory: the host ran out.\n");
}

static void lost_events_are_added_up_and_a_small_gap_waits_for_the_summary(void **state)
{
	start();
	for (int i = 1; i <= 3; i++)
		tell(gap, .reason = S("ring-overflow"), .count = N(10L * i));
	tell(gap, .reason = S("unsupported"), .detail = S("no such detail"), .sparesAgents = YES);

	const char *text = finish();

	assert_contains(text, "Gap: 10 events were lost");
	assert_contains(text, "2 more gaps: 50 events were lost");
	assert_true(strstr(text, "no such detail") > strstr(text, "\nJVM 7"));
}

static void more_kinds_and_clients_than_are_kept_lose_no_count(void **state)
{
	start();
	for (int i = 0; i < 200; i++) {
		char client[16];

		snprintf(client, sizeof(client), "tool%d", i / 2);
		tell(attach, .attachId = N(i + 1), .operation = S("threaddump"), .clientPid = N(9),
		     .clientCommand = S(client));
	}

	const char *text = finish();
	int lines = 0;

	assert_contains(text, "  client     tool0 (pid 9): threaddump 2 times\n");
	assert_contains(text, "  client     others, 168 times\n");
	for (; (text = strstr(text, "asked for \"threaddump\".\n")); text++)
		lines++;
	assert_int_equal(lines, 200);
}

#define tell_at(seconds, who, id, ...)                                                  \
	assert_ok(emit(&emitter, id, .startTime = value_time(NOW + (seconds)*NS_PER_S), \
		       .pid = N(who), .jvmId = S(#who), __VA_ARGS__))

static void a_line_that_waited_says_its_time_and_does_not_step_back(void **state)
{
	setenv("TZ", "UTC", 1);
	tzset();
	start();
	tell_at(0, 7, attach, .attachId = N(1), .operation = S("threaddump"));
	tell_at(1, 7, attach, .attachId = N(2), .operation = S("threaddump"));
	tell_at(9, 8, jvm_exit, .exitCode = N(0));
	tell_at(10, 7, jvm_exit, .exitCode = N(0));
	tell_at(-3600, 9, jvm_exit, .exitCode = N(0));
	assert_contains(finish(),
			"04:00:09 [8] Exited with status 0.\n"
			"04:00:09 [7] (at 04:00:01) An unknown client asked for \"threaddump\".\n"
			"04:00:10 [7] Exited with status 0.\n"
			"03:00:00 [9] Exited with status 0.\n");
}

static void errors_without_an_event_are_counted_in_a_folded_line(void **state)
{
	start();
	for (int i = 0; i < 4; i++)
		tell(out_of_memory, .message = S("Metaspace"), .omitted = N(i % 3 * 100L));
	assert_contains(finish(), "OutOfMemoryError: Metaspace, after 302 others.\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_keeps_whole_characters_within_its_width),
		folder_test(long_names_give_way_to_our_words),
		folder_test(a_java_client_is_named_by_its_main_class_or_jar),
		folder_test(a_startup_is_said_even_if_its_attach_is_lost),
		folder_test(a_storm_of_full_gcs_keeps_its_count_and_its_time),
		folder_test(lost_events_are_added_up_and_a_small_gap_waits_for_the_summary),
		folder_test(more_kinds_and_clients_than_are_kept_lose_no_count),
		folder_test(a_line_that_waited_says_its_time_and_does_not_step_back),
		folder_test(errors_without_an_event_are_counted_in_a_folded_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
