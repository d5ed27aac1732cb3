#include "memory/budget/probes.h"
#include "support/check.h"

static struct malloc_site sites[SITE_SLOTS + 6];

/* The order in which the slots are placed, as digits. Sites 1 and 3 are os::malloc. */
static void assert_order(uint64_t hot_slots, const char *expected)
{
	struct probes probes = {.sites = {sites, strlen(expected)}, .hot_slots = hot_slots};

	for (size_t i = 0; i < probes.sites.count; i++)
		sites[i].role = i == 1 || i == 3 ? CALL_OS_MALLOC : CALL_MALLOC;
	for (; *expected; expected++) {
		struct probe_group group = {SLOT_BIT(*expected - '0')};

		assert_int_equal(probes_next_slot(&probes), group.slots);
		assert_int_equal(array_push(&probes.groups, group), 0);
	}
	assert_int_equal(probes_next_slot(&probes), 0);
	array_deinit(&probes.groups);
}

static void os_malloc_comes_last(void **state)
{
	assert_order(0, "0245613");
}

static void a_site_that_was_hot_comes_later_still(void **state)
{
	assert_order(SLOT_BIT(1), "0245631");
	assert_order(SLOT_BIT(0) | SLOT_BIT(5), "2461305");
}

static void more_sites_than_slots_share_them(void **state)
{
	struct probe_group all_but_last = {~SLOT_BIT(SITE_SLOTS - 1)};
	struct probes probes = {.sites = {sites, ARRAY_SIZE(sites)},
				.hot_slots = SLOT_BIT(5) | SLOT_BIT(6),
				.groups = {&all_but_last, 1}};

	assert_int_equal(probes_next_slot(&probes), SLOT_BIT(SITE_SLOTS - 1));
	assert_int_equal(probes_hot_site_count(&probes), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(os_malloc_comes_last),
		cmocka_unit_test(a_site_that_was_hot_comes_later_still),
		cmocka_unit_test(more_sites_than_slots_share_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
