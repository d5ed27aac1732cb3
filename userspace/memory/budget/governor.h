/*
 * The arithmetic of one JVM's budget: it earns a share of its CPU time, and spends that on traps.
 * Nothing here reads a clock or touches a probe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Kept back for the hits that come while a probe is being removed, and for the quiet files. */
#define GOVERNOR_RESERVE_NS 400000
/* Arming for less is not worth its cost. */
#define GOVERNOR_GRANT_NS 600000

struct governor {
	double share;
	int64_t cpu_ns, spent_ns; /* as last accounted */
	int64_t balance_ns;	  /* negative in debt */
	int64_t fresh_ns;	  /* earned since governor_take_offer_ns() */
};

enum governor_verdict {
	GOVERNOR_GO_ON,
	GOVERNOR_SHED_HEAVIEST,
	GOVERNOR_SHED_ALL,
};

/* `budget` is a fraction of the JVM's CPU time, of which it has used `cpu_ns` unprobed. */
struct governor governor_start(double budget, int64_t cpu_ns);
/* Both are totals. */
void governor_account(struct governor *governor, int64_t cpu_ns, int64_t spent_ns);
void governor_charge(struct governor *governor, int64_t cost_ns);
/* How much of the latest earnings may go into deposits, before armed files spend it all. */
int64_t governor_take_offer_ns(struct governor *governor);

/* What to do once the last grant is used up. */
enum governor_verdict governor_judge(const struct governor *governor);
/* How much may be spent before the governor must look again. */
int64_t governor_grant_ns(const struct governor *governor);
/* The CPU time that must pass before probes that cost this much to arm can be; 0 for none. */
int64_t governor_wait_ns(const struct governor *governor, int64_t arming_ns);
/* The same, until the share of the JVM's whole life would cover this total. */
int64_t governor_lifetime_wait_ns(const struct governor *governor, int64_t total_ns);
bool governor_can_ever_afford(const struct governor *governor, int64_t arming_ns);

/* A hit's price, when so many processes have a probe of ours on its instruction. */
int64_t governor_price_ns(int64_t calibrated_ns, int processes);
