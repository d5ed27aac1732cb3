#include "memory/budget/governor.h"

#include <sys/param.h>

#include "util/clock.h"

/* Calibration finds the caches warm and the locks free, and a JVM's threads may not. */
#define MARGIN 0.7
/* A quiet JVM saves up the share of this much CPU time, for a burst. */
#define SAVINGS_CPU_NS (10 * NS_PER_S)
/* Of the time before it was watched, this much counts. */
#define PAST_CPU_NS (2 * NS_PER_S)
#define SMALLEST_GRANT_NS (100 * NS_PER_US)
/* The kernel walks every process's link at each hit: 200 more made a hit 7 times as dear. */
#define PERCENT_PER_PROCESS 3

struct governor governor_start(double budget, int64_t cpu_ns)
{
	double share = budget * MARGIN;

	return (struct governor){share, cpu_ns, .balance_ns = share * MIN(cpu_ns, PAST_CPU_NS)};
}

static int64_t savings_ns(const struct governor *governor)
{
	return governor->share * SAVINGS_CPU_NS;
}

void governor_account(struct governor *governor, int64_t cpu_ns, int64_t spent_ns)
{
	int64_t earned_ns = governor->share * MAX(cpu_ns - governor->cpu_ns, 0);
	int64_t most_ns = savings_ns(governor) + GOVERNOR_RESERVE_NS + GOVERNOR_GRANT_NS;

	governor->balance_ns =
		MIN(governor->balance_ns + earned_ns - (spent_ns - governor->spent_ns), most_ns);
	governor->fresh_ns += earned_ns;
	governor->cpu_ns = MAX(cpu_ns, governor->cpu_ns);
	governor->spent_ns = spent_ns;
}

void governor_charge(struct governor *governor, int64_t cost_ns)
{
	governor->balance_ns -= cost_ns;
}

int64_t governor_take_offer_ns(struct governor *governor)
{
	int64_t offer_ns = MIN(governor->fresh_ns, MAX(governor->balance_ns, 0)) / 2;

	governor->fresh_ns = 0;
	return offer_ns;
}

enum governor_verdict governor_judge(const struct governor *governor)
{
	if (governor->balance_ns < SMALLEST_GRANT_NS)
		return GOVERNOR_SHED_ALL;
	return governor->balance_ns < GOVERNOR_RESERVE_NS + SMALLEST_GRANT_NS
		       ? GOVERNOR_SHED_HEAVIEST
		       : GOVERNOR_GO_ON;
}

int64_t governor_grant_ns(const struct governor *governor)
{
	if (governor_judge(governor) == GOVERNOR_GO_ON)
		return governor->balance_ns - GOVERNOR_RESERVE_NS;
	return MAX(governor->balance_ns, 0);
}

int64_t governor_wait_ns(const struct governor *governor, int64_t arming_ns)
{
	int64_t lacking_ns =
		GOVERNOR_RESERVE_NS + GOVERNOR_GRANT_NS + arming_ns - governor->balance_ns;

	return lacking_ns > 0 ? (int64_t)(lacking_ns / governor->share) + 1 : 0;
}

int64_t governor_lifetime_wait_ns(const struct governor *governor, int64_t total_ns)
{
	return MAX((int64_t)(total_ns / governor->share) - governor->cpu_ns, 0);
}

bool governor_can_ever_afford(const struct governor *governor, int64_t arming_ns)
{
	return arming_ns <= savings_ns(governor);
}

int64_t governor_price_ns(int64_t calibrated_ns, int processes)
{
	return calibrated_ns + calibrated_ns * MAX(processes - 1, 0) * PERCENT_PER_PROCESS / 100;
}
