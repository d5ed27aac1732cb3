#include "memory/budget/governor.h"
#include "support/check.h"
#include "util/clock.h"

#define BUDGET 0.005
#define PRICE_NS 1300
#define ARMING_NS 40000

static void a_new_jvm_must_earn_its_probes(void **state)
{
	struct governor governor = governor_start(BUDGET, 0);
	int64_t wait_ns = governor_wait_ns(&governor, ARMING_NS);

	/* Longer than a hello world lives. */
	assert_in_range(wait_ns, 250 * NS_PER_MS, 350 * NS_PER_MS);
	governor_account(&governor, wait_ns - NS_PER_MS, 0);
	assert_true(governor_wait_ns(&governor, ARMING_NS) > 0);
	governor_account(&governor, wait_ns + NS_PER_MS, 0);
	assert_int_equal(governor_wait_ns(&governor, ARMING_NS), 0);
}

static void neither_the_past_nor_savings_are_without_bound(void **state)
{
	struct governor governor = governor_start(BUDGET, 3600 * NS_PER_S);

	assert_in_range(governor.balance_ns, 5 * NS_PER_MS, 10 * NS_PER_MS);
	governor_account(&governor, 7200 * NS_PER_S, 0);
	assert_in_range(governor.balance_ns, 30 * NS_PER_MS, 50 * NS_PER_MS);
	assert_true(governor_can_ever_afford(&governor, 30 * NS_PER_MS));
	assert_int_equal(governor_wait_ns(&governor, 30 * NS_PER_MS), 0);
	assert_false(governor_can_ever_afford(&governor, 50 * NS_PER_MS));
}

static void half_of_what_is_earned_and_left_is_offered_once(void **state)
{
	struct governor governor = governor_start(BUDGET, 0);

	governor_account(&governor, NS_PER_S, 0);
	assert_int_equal(governor_take_offer_ns(&governor), governor.balance_ns / 2);
	assert_int_equal(governor_take_offer_ns(&governor), 0);
	governor_account(&governor, 2 * NS_PER_S, NS_PER_S);
	assert_int_equal(governor_take_offer_ns(&governor), 0);
}

static void a_whole_life_counts_its_unwatched_past(void **state)
{
	struct governor young = governor_start(BUDGET, 8 * NS_PER_S);
	struct governor old = governor_start(BUDGET, 30 * NS_PER_S);

	assert_in_range(governor_lifetime_wait_ns(&young, 100 * NS_PER_MS), 20 * NS_PER_S,
			21 * NS_PER_S);
	assert_int_equal(governor_lifetime_wait_ns(&old, 100 * NS_PER_MS), 0);
}

static void the_heaviest_file_goes_before_the_others(void **state)
{
	struct governor governor = governor_start(BUDGET, NS_PER_S);
	int64_t spent_ns = governor_grant_ns(&governor);

	assert_int_equal(governor_judge(&governor), GOVERNOR_GO_ON);
	governor_account(&governor, NS_PER_S, spent_ns);
	assert_int_equal(governor_judge(&governor), GOVERNOR_SHED_HEAVIEST);
	assert_int_equal(governor_grant_ns(&governor), GOVERNOR_RESERVE_NS);
	governor_account(&governor, NS_PER_S, spent_ns + GOVERNOR_RESERVE_NS);
	assert_int_equal(governor_judge(&governor), GOVERNOR_SHED_ALL);
	assert_int_equal(governor_grant_ns(&governor), 0);
}

static void a_clock_that_fails_earns_nothing(void **state)
{
	struct governor governor = governor_start(BUDGET, NS_PER_S);
	int64_t balance_ns = governor.balance_ns;

	governor_account(&governor, 0, 0);
	governor_account(&governor, NS_PER_S, 0);
	assert_int_equal(governor.balance_ns, balance_ns);
}

/* Returns the share of its CPU time that a JVM which only allocates has lost. */
static double simulate(int64_t overshoot_hits)
{
	struct governor governor = governor_start(BUDGET, 0);
	int64_t cpu_ns = 0, spent_ns = 0, charged_ns = 0;

	for (int cycle = 0; cycle < 1000; cycle++) {
		cpu_ns += governor_wait_ns(&governor, ARMING_NS);
		governor_account(&governor, cpu_ns, spent_ns);
		governor_charge(&governor, ARMING_NS);
		charged_ns += ARMING_NS;

		int64_t cost_ns = governor_grant_ns(&governor) + overshoot_hits * PRICE_NS;

		spent_ns += cost_ns;
		cpu_ns += cost_ns;
		governor_account(&governor, cpu_ns, spent_ns);
	}
	return (double)(spent_ns + charged_ns) / cpu_ns;
}

static void any_overshoot_is_repaid(void **state)
{
	for (int64_t hits = 1; hits <= 1000000; hits *= 10) {
		assert_true(simulate(hits) <= BUDGET);
		assert_true(simulate(hits) >= BUDGET / 2);
	}
}

static void other_probed_processes_raise_the_price(void **state)
{
	assert_int_equal(governor_price_ns(1200, 0), 1200);
	assert_int_equal(governor_price_ns(1200, 1), 1200);
	assert_int_equal(governor_price_ns(1200, 201), 8400);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_jvm_must_earn_its_probes),
		cmocka_unit_test(neither_the_past_nor_savings_are_without_bound),
		cmocka_unit_test(half_of_what_is_earned_and_left_is_offered_once),
		cmocka_unit_test(a_whole_life_counts_its_unwatched_past),
		cmocka_unit_test(the_heaviest_file_goes_before_the_others),
		cmocka_unit_test(a_clock_that_fails_earns_nothing),
		cmocka_unit_test(any_overshoot_is_repaid),
		cmocka_unit_test(other_probed_processes_raise_the_price),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
