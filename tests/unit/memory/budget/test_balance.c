#include "memory/budget/balance.h"
#include "support/check.h"
#include "util/clock.h"

#define BUDGET 0.005
#define PRICE_NS 1300
#define ARMING_NS 40000

static void a_new_jvm_must_earn_its_probes(void **state)
{
	struct balance balance = balance_start(BUDGET, 0);
	int64_t wait_ns = balance_wait_ns(&balance, ARMING_NS);

	/* Longer than a hello world lives. */
	assert_in_range(wait_ns, 250 * NS_PER_MS, 350 * NS_PER_MS);
	balance_update(&balance, wait_ns - NS_PER_MS, 0);
	assert_true(balance_wait_ns(&balance, ARMING_NS) > 0);
	balance_update(&balance, wait_ns + NS_PER_MS, 0);
	assert_int_equal(balance_wait_ns(&balance, ARMING_NS), 0);
}

static void both_the_past_and_the_balance_are_capped(void **state)
{
	struct balance balance = balance_start(BUDGET, 3600 * NS_PER_S);

	assert_in_range(balance.left_ns, 5 * NS_PER_MS, 10 * NS_PER_MS);
	balance_update(&balance, 7200 * NS_PER_S, 0);
	assert_in_range(balance.left_ns, 30 * NS_PER_MS, 50 * NS_PER_MS);
	assert_true(balance_can_ever_afford(&balance, 30 * NS_PER_MS));
	assert_int_equal(balance_wait_ns(&balance, 30 * NS_PER_MS), 0);
	assert_false(balance_can_ever_afford(&balance, 50 * NS_PER_MS));
}

static void half_of_what_is_earned_and_left_may_be_prepaid_once(void **state)
{
	struct balance balance = balance_start(BUDGET, 0);

	balance_update(&balance, NS_PER_S, 0);
	assert_int_equal(balance_take_prepayment_ns(&balance), balance.left_ns / 2);
	assert_int_equal(balance_take_prepayment_ns(&balance), 0);
	balance_update(&balance, 2 * NS_PER_S, NS_PER_S);
	assert_int_equal(balance_take_prepayment_ns(&balance), 0);
}

static void a_whole_life_counts_its_unwatched_past(void **state)
{
	struct balance young = balance_start(BUDGET, 8 * NS_PER_S);
	struct balance old = balance_start(BUDGET, 30 * NS_PER_S);

	assert_in_range(balance_lifetime_wait_ns(&young, 100 * NS_PER_MS), 20 * NS_PER_S,
			21 * NS_PER_S);
	assert_int_equal(balance_lifetime_wait_ns(&old, 100 * NS_PER_MS), 0);
}

static void the_balance_is_low_before_it_is_empty(void **state)
{
	struct balance balance = balance_start(BUDGET, NS_PER_S);
	int64_t spent_ns = balance_spendable_ns(&balance);

	assert_int_equal(balance_level(&balance), BALANCE_ENOUGH);
	balance_update(&balance, NS_PER_S, spent_ns);
	assert_int_equal(balance_level(&balance), BALANCE_LOW);
	assert_int_equal(balance_spendable_ns(&balance), BALANCE_RESERVE_NS);
	balance_update(&balance, NS_PER_S, spent_ns + BALANCE_RESERVE_NS);
	assert_int_equal(balance_level(&balance), BALANCE_EMPTY);
	assert_int_equal(balance_spendable_ns(&balance), 0);
}

static void a_clock_that_fails_earns_nothing(void **state)
{
	struct balance balance = balance_start(BUDGET, NS_PER_S);
	int64_t left_ns = balance.left_ns;

	balance_update(&balance, 0, 0);
	balance_update(&balance, NS_PER_S, 0);
	assert_int_equal(balance.left_ns, left_ns);
}

/* Returns the share of its CPU time that a JVM which only allocates has lost. */
static double simulate(int64_t overshoot_hits)
{
	struct balance balance = balance_start(BUDGET, 0);
	int64_t cpu_ns = 0, spent_ns = 0, charged_ns = 0;

	for (int cycle = 0; cycle < 1000; cycle++) {
		cpu_ns += balance_wait_ns(&balance, ARMING_NS);
		balance_update(&balance, cpu_ns, spent_ns);
		balance.left_ns -= ARMING_NS;
		charged_ns += ARMING_NS;

		int64_t cost_ns = balance_spendable_ns(&balance) + overshoot_hits * PRICE_NS;

		spent_ns += cost_ns;
		cpu_ns += cost_ns;
		balance_update(&balance, cpu_ns, spent_ns);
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
	assert_int_equal(hit_price_ns(1200, 0), 1200);
	assert_int_equal(hit_price_ns(1200, 1), 1200);
	assert_int_equal(hit_price_ns(1200, 201), 8400);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_jvm_must_earn_its_probes),
		cmocka_unit_test(both_the_past_and_the_balance_are_capped),
		cmocka_unit_test(half_of_what_is_earned_and_left_may_be_prepaid_once),
		cmocka_unit_test(a_whole_life_counts_its_unwatched_past),
		cmocka_unit_test(the_balance_is_low_before_it_is_empty),
		cmocka_unit_test(a_clock_that_fails_earns_nothing),
		cmocka_unit_test(any_overshoot_is_repaid),
		cmocka_unit_test(other_probed_processes_raise_the_price),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
