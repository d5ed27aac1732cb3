/* Inside the watchdog: the probes of each JVM, and arming them as its budget allows. */
#pragma once

#include "memory/budget/governor.h"
#include "memory/budget/probes.h"

struct guarded_file {
	struct probes probes;
	int change_watch;
	int64_t seen_spent_ns; /* at the last look for the heaviest */
	int64_t glanced_spent_ns;
	double glanced_rate;
	double last_rate;   /* what it cost, per unit of time, when it last lost its probes */
	int64_t deposit_ns; /* set aside, to pay for the removal of its probes */
	bool is_lingering;  /* its hot links are closed, and their breakpoints may not be gone */
	bool is_draining;   /* its hot links are gone, and the cold ones are to follow */
	struct guarded_file *prev, *next;
};

struct guarded_jvm {
	struct ledger *ledger;
	pid_t pid;
	struct governor governor;
	struct guarded_file *files; /* the one that has waited longest is first */
	int64_t looked_ns, due_ns;  /* due_ns is 0 unless something waits */
	int64_t granted_ns, granted_spent_ns;
	int64_t sampled_ns, sampled_cpu_ns;
	double busy_cpus;      /* between the last two samples */
	double lingering_rate; /* the cost, per unit of time, of probes that are being removed */
	struct guarded_jvm *prev, *next;
};

struct guard {
	struct prober prober;
	const struct malloc_options *options;
	struct trap_prices prices;
	bool is_suspended;
	int changes_fd;
	struct guarded_jvm *jvms;
	int jvm_count;
};

/* Takes over the order's descriptor and the sites. */
void guard_add(struct guard *guard, struct watchdog_order *order, struct malloc_sites *sites);
void guard_remove(struct guard *guard, uint32_t ledger);
/* A JVM has used up its grant. */
void guard_wake(struct guard *guard, uint32_t ledger);
/* Gives up the files that were written to. */
void guard_read_changes(struct guard *guard);
/* Looks at the JVMs that are due, and returns when the next one is; 0 for never. */
int64_t guard_tend(struct guard *guard);
/* Disarms everything, or lets it be armed again. */
void guard_suspend(struct guard *guard, bool is_suspended);
