#include "memory/budget/throttle.h"

#include <utlist.h>

#include "util/cpu_time.h"

/* Looks fall on multiples of these, so that one wake-up serves many JVMs. */
#define LINGERING_WAIT_NS NS_PER_MS
#define SHORTEST_WAIT_NS (20 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S
#define GLANCE_NS (100 * NS_PER_US)
/* Hits that take this share of a CPU make it dear to place or remove any other probe. */
#define STORM_RATE 0.25
/* How long a breakpoint may outlast the closing of its link: a grace period, and a busy lock. */
#define MULTI_REMOVAL_NS (30 * NS_PER_MS)
/* Each further hot site waits for the lock twice, as it comes and as it goes. */
#define MULTI_SITE_NS (15 * NS_PER_MS)
#define PERF_REMOVAL_NS (100 * NS_PER_MS)

void throttle_start(const struct guard *guard, struct guarded_jvm *jvm)
{
	jvm->sampled_ns = jvm->looked_ns = clock_monotonic_ns();
	jvm->sampled_cpu_ns = cpu_time_ns(jvm->pid);
	jvm->busy_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	jvm->governor = governor_start(guard->options->budget, jvm->sampled_cpu_ns);
	/* After an earlier watchdog, the past is spent. */
	jvm->governor.spent_ns = jvm->ledger->spent_ns;
	if (jvm->ledger->charged_ns)
		jvm->governor.balance_ns = 0;
}

static void charge(struct guarded_jvm *jvm, int64_t cost_ns)
{
	governor_charge(&jvm->governor, cost_ns);
	jvm->ledger->charged_ns += cost_ns;
}

static void account(struct guarded_jvm *jvm)
{
	int64_t now_ns = clock_monotonic_ns(), cpu_ns = cpu_time_ns(jvm->pid);
	int64_t spent_ns = jvm->ledger->spent_ns, counted_ns = spent_ns - jvm->governor.spent_ns;
	int64_t lingering_ns = jvm->lingering_rate * (now_ns - take_value(jvm->looked_ns, now_ns));

	governor_account(&jvm->governor, cpu_ns, spent_ns);
	/* A probe loses its program before its breakpoint, so its last hits are not counted. */
	charge(jvm, MAX(lingering_ns - counted_ns, 0));
	if (now_ns - jvm->sampled_ns < SHORTEST_WAIT_NS / 2)
		return;
	jvm->busy_cpus = (double)MAX(cpu_ns - jvm->sampled_cpu_ns, 0) / (now_ns - jvm->sampled_ns);
	jvm->sampled_ns = now_ns;
	jvm->sampled_cpu_ns = cpu_ns;
}

static bool is_removing(const struct guarded_jvm *jvm)
{
	const struct guarded_file *file;

	DL_SEARCH_SCALAR(jvm->files, file, is_lingering, true);
	return file;
}

static bool has_links(const struct guarded_jvm *jvm)
{
	const struct guarded_file *file;

	DL_FOREACH(jvm->files, file)
		if (file->probes.groups.count)
			return true;
	return false;
}

static void set_deposit(struct guarded_jvm *jvm, struct guarded_file *file, int64_t deposit_ns)
{
	governor_charge(&jvm->governor, deposit_ns - file->deposit_ns);
	file->deposit_ns = deposit_ns;
}

static void grant(const struct guard *guard, struct guarded_jvm *jvm)
{
	struct ledger *ledger = jvm->ledger;

	ledger->emulated_price_ns = governor_price_ns(guard->prices.emulated_ns, guard->jvm_count);
	ledger->stepped_price_ns = governor_price_ns(guard->prices.stepped_ns, guard->jvm_count);
	ledger->limit_ns = jvm->governor.spent_ns + governor_grant_ns(&jvm->governor);
	jvm->granted_ns = jvm->looked_ns;
	jvm->granted_spent_ns = jvm->governor.spent_ns;
	/* With nothing to remove, each hit of a closing link would wake us in vain. */
	__atomic_store_n(&ledger->wants_wakeup, has_links(jvm) && !is_removing(jvm),
			 __ATOMIC_SEQ_CST);
}

/* What hits cost just now, per unit of time. Each file then has its rate and its hit_slots. */
static double glance(struct guarded_jvm *jvm)
{
	int64_t start_ns = clock_monotonic_ns();
	struct guarded_file *file;
	double rate = 0;

	DL_FOREACH(jvm->files, file) {
		file->probes.entry->hit_slots = 0;
		file->glanced_spent_ns = file->probes.entry->spent_ns;
	}
	nanosleep(&(struct timespec){.tv_nsec = GLANCE_NS}, NULL);
	DL_FOREACH(jvm->files, file) {
		file->glanced_rate =
			(double)(file->probes.entry->spent_ns - file->glanced_spent_ns) /
			(clock_monotonic_ns() - start_ns);
		rate += file->glanced_rate;
	}
	return rate;
}

/* The cold probes stay until these are gone. */
static void begin_removal(struct guard *guard, struct guarded_jvm *jvm, struct guarded_file *file,
			  double rate)
{
	struct probes *probes = &file->probes;
	uint64_t hit_slots = probes->entry->hit_slots;

	/* While some are not placed yet, those may be hotter still. */
	if (hit_slots)
		probes->hot_slots = hit_slots | (probes->is_armed ? 0 : probes->hot_slots);
	probes_remove(probes, probes->hot_slots, &guard->prober.urgent_closers);
	set_deposit(jvm, file, 0);
	file->last_rate =
		file->is_lingering || file->is_draining ? MAX(file->last_rate, rate) : rate;
	file->is_lingering = true;
	jvm->lingering_rate = MAX(jvm->lingering_rate, rate);
}

static void finish_removal(struct guard *guard, struct guarded_jvm *jvm)
{
	struct guarded_file *file;

	/* Once our links are closed, a breakpoint that stays is another tracer's. */
	DL_FOREACH(jvm->files, file)
		if (file->is_lingering && workers_are_busy(&guard->prober.urgent_closers) &&
		    probes_still_trap(&file->probes, file->probes.hot_slots))
			return;
	account(jvm);
	jvm->lingering_rate = 0;
	DL_FOREACH(jvm->files, file)
		file->is_draining |= take_value(file->is_lingering, false);
}

/* Perf events close in turn. Those that wait stay ours, in case one turns hot. True if any do. */
static bool drain(struct guard *guard, struct guarded_jvm *jvm)
{
	struct prober *prober = &guard->prober;
	struct guarded_file *file;
	bool any_wait = false;

	DL_FOREACH(jvm->files, file) {
		struct probes *probes = &file->probes;

		if (!file->is_draining || file->is_lingering)
			continue;
		if (prober->program->multi)
			probes_remove(probes, ALL_SLOTS, &prober->closers);
		else if (probes->groups.count && !prober_is_closing(prober))
			probes_remove(probes, probes->groups.items[0].slots, &prober->closers);
		file->is_draining = probes->groups.count > 0;
		any_wait |= file->is_draining;
	}
	return any_wait;
}

static struct guarded_file *find_heaviest(struct guarded_jvm *jvm)
{
	struct guarded_file *file, *heaviest = NULL;
	int64_t most_ns = 0;

	DL_FOREACH(jvm->files, file) {
		int64_t spent_ns = file->probes.entry->spent_ns;
		int64_t lately_ns = spent_ns - take_value(file->seen_spent_ns, spent_ns);

		if (file->probes.groups.count && lately_ns > most_ns) {
			most_ns = lately_ns;
			heaviest = file;
		}
	}
	return heaviest;
}

static void shed(struct guard *guard, struct guarded_jvm *jvm)
{
	struct guarded_file *heaviest = find_heaviest(jvm), *file;
	double rate = (double)(jvm->governor.spent_ns - jvm->granted_spent_ns) /
		      MAX(jvm->looked_ns - jvm->granted_ns, 1);

	if (governor_judge(&jvm->governor) == GOVERNOR_GO_ON || !heaviest)
		return;

	double latest_rate = glance(jvm);

	account(jvm);
	begin_removal(guard, jvm, heaviest, MAX(rate, latest_rate));
	DL_DELETE(jvm->files, heaviest);
	DL_APPEND(jvm->files, heaviest);
	if (governor_judge(&jvm->governor) != GOVERNOR_SHED_ALL)
		return;
	DL_FOREACH(jvm->files, file)
		if (file->probes.is_armed)
			begin_removal(guard, jvm, file, file->glanced_rate);
}

/* One slot at a time, so that a storm is seen before the next placing has to wait in it. */
static void arm(struct guard *guard, struct guarded_jvm *jvm, struct guarded_file *file)
{
	int64_t most_ns = jvm->ledger->limit_ns + file->deposit_ns;
	struct probes *probes = &file->probes;

	for (;;) {
		probes_place(probes, &guard->prober, probes_next_slot(probes));
		if (!probes_are_wanted(probes))
			break;

		bool is_overspent = jvm->ledger->spent_ns > most_ns;

		if (!is_overspent && probes_next_slot(probes) & probes->hot_slots)
			continue;
		if (glance(jvm) > STORM_RATE || is_overspent) {
			account(jvm);
			begin_removal(guard, jvm, file, file->glanced_rate);
			break;
		}
	}
	account(jvm);
}

static int64_t deposit_for(const struct guard *guard, const struct guarded_jvm *jvm,
			   const struct guarded_file *file)
{
	size_t sites = probes_hot_site_count(&file->probes), further = sites - !!sites;
	double rate = MIN(file->last_rate, jvm->busy_cpus);

	if (!guard->prober.program->multi)
		return rate * PERF_REMOVAL_NS * (1 + further);
	/* A first arming that one site broke off will come to its end with that site last. */
	if (sites == 1 && !file->probes.entry->armed_clock_ns)
		return 0;
	return rate * (MULTI_REMOVAL_NS + further * MULTI_SITE_NS);
}

/* A file that is cheap to arm would otherwise spend all, before a dear one had its deposit. */
static void save_for_deposits(const struct guard *guard, struct guarded_jvm *jvm)
{
	int64_t offer_ns = governor_take_offer_ns(&jvm->governor);
	struct guarded_file *file;
	int waiting = 0;

	DL_FOREACH(jvm->files, file)
		waiting += probes_are_wanted(&file->probes);
	DL_FOREACH(jvm->files, file) {
		if (file->probes.entry->error)
			set_deposit(jvm, file, 0);
		if (!probes_are_wanted(&file->probes))
			continue;

		int64_t lacking_ns = deposit_for(guard, jvm, file) - file->deposit_ns;
		int64_t part_ns = MIN(lacking_ns, offer_ns / waiting);

		set_deposit(jvm, file, file->deposit_ns + part_ns);
		offer_ns -= MAX(part_ns, 0);
		waiting--;
	}
}

/* Any file may turn out hot, and a perf event is so slow to go that a young JVM could not pay. */
static int64_t youth_left_ns(const struct guard *guard, const struct guarded_jvm *jvm)
{
	int64_t worst_ns = MAX(jvm->busy_cpus, 1) * PERF_REMOVAL_NS;

	if (guard->prober.program->multi)
		return 0;
	return governor_lifetime_wait_ns(
		&jvm->governor, jvm->ledger->spent_ns + jvm->ledger->charged_ns + worst_ns);
}

static bool is_bad_moment(struct guard *guard, struct guarded_jvm *jvm, struct guarded_file *file)
{
	/* Opening a perf event would wait for those that close, and we must not. */
	return is_removing(jvm) || file->is_draining ||
	       (!guard->prober.program->multi && prober_is_closing(&guard->prober)) ||
	       probes_are_going(&file->probes, &guard->prober) || glance(jvm) > STORM_RATE;
}

/* Returns the CPU time that the JVM must use before the next file can be armed; 0 if none waits. */
static int64_t arm_affordable(struct guard *guard, struct guarded_jvm *jvm)
{
	struct governor *governor = &jvm->governor;
	struct guarded_file *file;
	int64_t next_ns = 0;

	DL_FOREACH(jvm->files, file) {
		if (!probes_are_wanted(&file->probes))
			continue;

		/* Placing and removing a breakpoint holds the JVM up about as long as a step. */
		int64_t arming_ns = file->probes.sites.count * guard->prices.stepped_ns;

		if (!governor_can_ever_afford(governor, arming_ns)) {
			file->probes.entry->error = -EDQUOT;
			continue;
		}

		int64_t youth_ns = youth_left_ns(guard, jvm);

		if (youth_ns)
			return youth_ns;

		int64_t deposit_ns = deposit_for(guard, jvm, file);
		int64_t wait_ns =
			governor_wait_ns(governor, arming_ns + deposit_ns - file->deposit_ns);

		/* It keeps its turn, but others need not wait while it saves up a deposit. */
		if (wait_ns) {
			int64_t arming_wait_ns = governor_wait_ns(governor, arming_ns);

			next_ns = MIN(next_ns ?: wait_ns, arming_wait_ns ?: wait_ns);
			if (arming_wait_ns)
				break;
			continue;
		}
		if (is_bad_moment(guard, jvm, file))
			return 1;
		charge(jvm, arming_ns);
		set_deposit(jvm, file, deposit_ns);
		grant(guard, jvm);
		arm(guard, jvm, file);
	}
	return next_ns;
}

static int64_t next_look_ns(const struct guarded_jvm *jvm, int64_t cpu_wait_ns)
{
	double wait_ns = cpu_wait_ns / MAX(jvm->busy_cpus, 0.001);

	if (is_removing(jvm))
		return jvm->looked_ns + LINGERING_WAIT_NS / 2;
	if (!cpu_wait_ns)
		return 0;
	if (wait_ns >= LONGEST_WAIT_NS)
		return (jvm->looked_ns / LONGEST_WAIT_NS + 1) * LONGEST_WAIT_NS;
	return ((jvm->looked_ns + (int64_t)wait_ns) / SHORTEST_WAIT_NS + 1) * SHORTEST_WAIT_NS;
}

void throttle_tend(struct guard *guard, struct guarded_jvm *jvm)
{
	if (is_removing(jvm))
		finish_removal(guard, jvm);
	account(jvm);
	if (jvm->governor.spent_ns >= jvm->ledger->limit_ns)
		shed(guard, jvm);
	save_for_deposits(guard, jvm);

	bool is_draining = drain(guard, jvm);
	int64_t cpu_wait_ns = arm_affordable(guard, jvm);

	grant(guard, jvm);
	jvm->due_ns = next_look_ns(jvm, is_draining ? 1 : cpu_wait_ns);
}
