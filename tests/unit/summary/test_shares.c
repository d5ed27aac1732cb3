#include "summary/story.h"

static void become(struct story *s, int number)
{
	static char id[16];

	snprintf(id, sizeof(id), "%d", number);
	s->jvm_id = id;
}

static void create_envs(struct story *s, int count)
{
	for (int i = 1; i <= count; i++)
		tell(s, env_create, .address = N(i), .caller = S("/libleak.so"));
}

static int64_t envs_of(struct story *s, int number)
{
	become(s, number);

	const struct jvm_summary *jvm = summary_find(s->summary, s->jvm_id);

	return jvm->holders ? jvm->holders->activity.envs : 0;
}

static void use_up_the_pool(struct story *s)
{
	s->capture.stage.open = NULL;
	for (int i = 0; i < 6; i++) {
		become(s, -1 - i);
		create_envs(s, 80000);
	}
	assert_in_range(envs_of(s, -6), 500, 2000);
	assert_true(summary_find(s->summary, s->jvm_id)->is_overfull);
}

static void a_modest_jvm_is_folded_whatever_others_leak(void **state)
{
	struct story *s = *state;

	use_up_the_pool(s);
	become(s, 1);
	create_envs(s, 500);
	assert_int_equal(envs_of(s, 1), 500);
	assert_false(summary_find(s->summary, s->jvm_id)->is_overfull);
}

static void what_a_jvm_borrowed_comes_back_when_it_ends(void **state)
{
	struct story *s = *state;

	use_up_the_pool(s);
	assert_ok(chain_end_jvm(&s->chain, "-1"));
	assert_ok(chain_end_jvm(&s->chain, "-6"));
	become(s, 1);
	create_envs(s, 20000);
	assert_int_equal(envs_of(s, 1), 20000);
}

static void ten_thousand_jvms_are_folded_beside_those_that_leak(void **state)
{
	struct story *s = *state;

	use_up_the_pool(s);
	for (int i = 1; i <= 10000; i++) {
		become(s, i);
		create_envs(s, 20);
	}
	for (int i = 1; i <= 10000; i++)
		assert_int_equal(envs_of(s, i), 20);
	become(s, 10001);
	create_envs(s, 2000);
	assert_in_range(envs_of(s, 10001), 20, 200);
}

static void the_number_of_jvms_is_bounded(void **state)
{
	struct story *s = *state;
	int count = 0, error = 0;

	s->capture.stage.open = NULL;
	while (!error && count < 100000) {
		become(s, ++count);
		error = emitter_send(&s->emitter, EVENT_jvm_process,
				     (struct jvm_process_event){.jvmId = S(s->jvm_id)}.values);
	}
	assert_int_equal(error, -E2BIG);
	assert_in_range(count, 34000, 35000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(a_modest_jvm_is_folded_whatever_others_leak),
		story_test(what_a_jvm_borrowed_comes_back_when_it_ends),
		story_test(ten_thousand_jvms_are_folded_beside_those_that_leak),
		story_test(the_number_of_jvms_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
