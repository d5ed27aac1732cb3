#include "support/check.h"
#include "tracer/malloc_probes.h"

static struct malloc_site sites[SITE_SLOTS + 6];

/* The groups in which `count` sites are placed, of which the second and fourth are os::malloc. */
static void assert_order(size_t count, uint64_t hot_slots, int limit, const uint64_t *expected)
{
	struct probes probes = {.sites = {sites, count}, .hot_slots = hot_slots};

	for (size_t i = 0; i < count; i++)
		sites[i].role = i == 1 || i == 3 ? CALL_OS_MALLOC : CALL_MALLOC;
	do {
		assert_int_equal(probes_next_slots(&probes, limit), *expected);
		assert_int_equal(array_push(&probes.groups, ((struct probe_group){*expected})), 0);
	} while (*expected++);
	array_deinit(&probes.groups);
}

static void os_malloc_comes_last_and_alone(void **state)
{
	assert_order(7, 0, 3, (uint64_t[]){0x15, 0x60, 0x02, 0x08, 0});
}

static void a_site_that_was_hot_comes_later_still(void **state)
{
	assert_order(7, 0x02, 8, (uint64_t[]){0x75, 0x08, 0x02, 0});
	assert_order(7, 0x21, 8, (uint64_t[]){0x54, 0x02, 0x08, 0x01, 0x20, 0});
}

static void more_sites_than_slots_share_them(void **state)
{
	assert_order(SITE_SLOTS, 0, SITE_SLOTS, (uint64_t[]){~0x0aULL, 0x02, 0x08, 0});
	assert_order(ARRAY_SIZE(sites), 0, SITE_SLOTS, (uint64_t[]){~0x0aULL, 0x02, 0x08, 0});
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(os_malloc_comes_last_and_alone),
		cmocka_unit_test(a_site_that_was_hot_comes_later_still),
		cmocka_unit_test(more_sites_than_slots_share_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
