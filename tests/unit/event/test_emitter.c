#include "event/emitter.h"
#include "support/capture.h"
#include "support/check.h"
#include "util/cleanup.h"

static void strings_are_escaped_and_only_booleans_get_a_default(void **state)
{
	_cleanup_(capture_deinit) struct capture capture;
	_cleanup_(emitter_deinit) struct emitter emitter;

	capture_init(&capture);
	emitter_init(&emitter, &capture.stage);
	assert_ok(emit(&emitter, gap, .detail = value_string("a\033b")));

	const struct gap_event *gap = captured(&capture, gap, 0);

	assert_string_equal(gap->detail.string, "a\\x1bb");
	assert_int_equal(gap->count.kind, JVMSNOOP_UNSET);
	assert_int_equal(gap->sparesAgents.kind, JVMSNOOP_BOOLEAN);
	assert_false(gap->sparesAgents.integer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_are_escaped_and_only_booleans_get_a_default),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
