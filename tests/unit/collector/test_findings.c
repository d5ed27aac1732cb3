/* The rules on a JVM that lives, through the stage that keeps them from repeating themselves. */
#include "collector/findings.h"

#include <fcntl.h>

#include "event/chain.h"
#include "event/emitter.h"
#include "rules/rules.h"
#include "support/capture.h"
#include "support/folder.h"
#include "util/cleanup.h"
#include "util/text.h"

static int count_in(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void test_a_finding_is_stored_when_it_grows_and_logged_when_it_doubles(void **state)
{
	_cleanup_close_ int log_fd = open("log", O_WRONLY | O_CREAT, 0600);
	_cleanup_(capture_deinit) struct capture capture;
	struct chain chain = {0};
	struct summary *summary;
	struct emitter emitter;
	int64_t stored = 0;

	capture_init(&capture);
	assert_ok(summary_stage_add(&chain, false, &summary));
	assert_ok(rules_stage_add(&chain, summary));
	assert_ok(findings_stage_add(&chain, log_fd));
	chain_append(&chain, &capture.stage);
	emitter_init(&emitter, chain.first);
	for (int id = 1; id <= 5; id++) {
		assert_ok(emit(&emitter, java_agent, .jvmId = value_string("a"),
			       .name = value_string("a.jar"), .agentId = value_integer(id),
			       .dynamic = value_boolean(true)));
		assert_ok(rules_stage_emit(chain.first->next, summary_find(summary, "a")));
		assert_ok(rules_stage_emit(chain.first->next, summary_find(summary, "a")));
	}
	assert_ok(chain_end_jvm(&chain, "a"));
	emitter_deinit(&emitter);
	chain_deinit(&chain);

	for (size_t i = 0; i < captured_count(&capture, finding); i++) {
		const struct finding_event *finding = captured(&capture, finding, i);

		assert_string_not_equal(finding->severity.string, "ok");
		if (text_equals(finding->rule.string, "dynamic-agent"))
			assert_int_equal(finding->count.integer, ++stored);
	}
	assert_int_equal(stored, 5);
	assert_int_equal(count_in(folder_read("log"), ": dynamic-agent: "), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(test_a_finding_is_stored_when_it_grows_and_logged_when_it_doubles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
