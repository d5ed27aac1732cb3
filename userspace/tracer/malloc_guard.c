#include "tracer/malloc_guard.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <utlist.h>

#include "util/cpu_time.h"

/* Looks fall on multiples of these, so that one wake-up serves many JVMs. */
#define SHORTEST_WAIT_NS (20 * NS_PER_MS)
#define LONGEST_WAIT_NS NS_PER_S

static bool is_governed(const struct guard *guard)
{
	return guard->options->mode == MALLOC_GOVERNED;
}

static struct ledger_file *ledger_file_of(const struct guarded_jvm *jvm,
					  const struct guarded_file *file)
{
	return &jvm->ledger->files[file->order.target.file];
}

static struct guarded_jvm *find_jvm(const struct guard *guard, uint32_t ledger)
{
	struct guarded_jvm *jvm;

	DL_SEARCH_SCALAR(guard->jvms, jvm, ledger, &guard->program->ledgers[ledger]);
	return jvm;
}

static void disarm(struct guard *guard, struct guarded_jvm *jvm, struct guarded_file *file)
{
	struct ledger_file *entry = ledger_file_of(jvm, file);

	if (!file->links.count)
		return;
	__atomic_store_n(&entry->armed_clock_ns, ledger_armed_ns(entry, clock_monotonic_ns()),
			 __ATOMIC_RELAXED);
	links_close(&file->links, &guard->closers);
}

static bool is_unchanged(const struct guarded_file *file)
{
	struct stat status;

	return fstat(file->order.target.fd, &status) == 0 &&
	       status.st_mtim.tv_sec == file->order.modified.tv_sec &&
	       status.st_mtim.tv_nsec == file->order.modified.tv_nsec;
}

/* -ESTALE if the library was closed; -EXDEV if other code is there, as an overlay's lower copy. */
static int check_breakpoint(const struct guarded_file *file)
{
	uint8_t byte = 0;
	struct iovec ours = {&byte, 1}, theirs = {(void *)file->order.first_site_address, 1};

	if (process_vm_readv(file->order.target.pid, &ours, 1, &theirs, 1, 0) < 0)
		return errno == EFAULT ? -ESTALE : -errno;
	return byte == INSTRUCTION_BREAKPOINT ? 0 : -EXDEV;
}

static void arm(struct guard *guard, struct guarded_jvm *jvm, struct guarded_file *file)
{
	struct ledger_file *entry = ledger_file_of(jvm, file);
	int error = guard->error ?: is_unchanged(file) ? 0 : -ETXTBSY;

	error = error
			?: malloc_program_attach(guard->program, &file->order.target, &file->sites,
						 &file->links);
	entry->error = error ?: check_breakpoint(file);
	if (entry->error)
		links_close(&file->links, &guard->closers);
	else
		__atomic_store_n(&entry->armed_clock_ns,
				 entry->armed_clock_ns - clock_monotonic_ns(), __ATOMIC_RELAXED);
}

static void charge(struct guarded_jvm *jvm, int64_t cost_ns)
{
	governor_charge(&jvm->governor, cost_ns);
	jvm->ledger->charged_ns += cost_ns;
}

static void grant(const struct guard *guard, struct guarded_jvm *jvm)
{
	struct ledger *ledger = jvm->ledger;

	ledger->emulated_price_ns = governor_price_ns(guard->prices.emulated_ns, guard->jvm_count);
	ledger->stepped_price_ns = governor_price_ns(guard->prices.stepped_ns, guard->jvm_count);
	ledger->limit_ns = jvm->governor.spent_ns + governor_grant_ns(&jvm->governor);
	__atomic_store_n(&ledger->wants_wakeup, 1, __ATOMIC_SEQ_CST);
}

static struct guarded_file *find_heaviest(struct guarded_jvm *jvm)
{
	struct guarded_file *file, *heaviest = NULL;
	int64_t most_ns = -1;

	DL_FOREACH(jvm->files, file) {
		int64_t spent_ns = ledger_file_of(jvm, file)->spent_ns;
		int64_t lately_ns = spent_ns - take_value(file->seen_spent_ns, spent_ns);

		if (file->links.count && lately_ns > most_ns) {
			most_ns = lately_ns;
			heaviest = file;
		}
	}
	return heaviest;
}

static void shed(struct guard *guard, struct guarded_jvm *jvm, int64_t now_ns)
{
	enum governor_verdict verdict = governor_judge(&jvm->governor);
	struct guarded_file *heaviest = find_heaviest(jvm), *file;
	double rate = (double)(jvm->governor.spent_ns - jvm->granted_spent_ns) /
		      MAX(now_ns - jvm->granted_ns, 1);

	jvm->granted_ns = now_ns;
	jvm->granted_spent_ns = jvm->governor.spent_ns;
	if (verdict == GOVERNOR_GO_ON || !heaviest)
		return;
	disarm(guard, jvm, heaviest);
	DL_DELETE(jvm->files, heaviest);
	DL_APPEND(jvm->files, heaviest);
	DL_FOREACH(jvm->files, file)
		if (verdict == GOVERNOR_SHED_ALL)
			disarm(guard, jvm, file);
	/* A perf event loses its program well before its breakpoint, so those hits go uncounted. */
	if (!guard->program->multi)
		jvm->lingering_rate = MAX(jvm->lingering_rate, rate);
}

static bool is_closing(struct guard *guard)
{
	pthread_mutex_lock(&guard->closers.lock);

	bool is_running = guard->closers.running > 0;

	pthread_mutex_unlock(&guard->closers.lock);
	return is_running;
}

static bool is_waiting(const struct guarded_jvm *jvm, const struct guarded_file *file)
{
	return !file->links.count && !ledger_file_of(jvm, file)->error;
}

/* Returns the CPU time that the JVM must use before the next file can be armed; 0 if none waits. */
static int64_t arm_affordable(struct guard *guard, struct guarded_jvm *jvm)
{
	struct guarded_file *file;
	int64_t next_ns = 0;

	DL_FOREACH(jvm->files, file) {
		/* Placing and removing a breakpoint holds the JVM up about as long as a step. */
		int64_t arming_ns = file->sites.count * guard->prices.stepped_ns;
		int64_t wait_ns = governor_wait_ns(&jvm->governor, arming_ns);

		if (!is_waiting(jvm, file))
			continue;
		if (!governor_can_ever_afford(&jvm->governor, arming_ns)) {
			ledger_file_of(jvm, file)->error = -EDQUOT;
			continue;
		}
		/* Opening a perf event would wait for those that close, and we must not. */
		next_ns = wait_ns ?: !guard->program->multi && is_closing(guard);
		if (next_ns)
			break;
		charge(jvm, arming_ns);
		grant(guard, jvm);
		jvm->granted_ns = clock_monotonic_ns();
		jvm->granted_spent_ns = jvm->ledger->spent_ns;
		arm(guard, jvm, file);
		governor_account(&jvm->governor, jvm->governor.cpu_ns, jvm->ledger->spent_ns);
	}
	return next_ns;
}

static void govern(struct guard *guard, struct guarded_jvm *jvm)
{
	int64_t now_ns = clock_monotonic_ns(),
		elapsed_ns = now_ns - take_value(jvm->looked_ns, now_ns);
	int64_t earlier_cpu_ns = jvm->governor.cpu_ns;

	governor_account(&jvm->governor, cpu_time_ns(jvm->pid), jvm->ledger->spent_ns);
	charge(jvm, jvm->lingering_rate * elapsed_ns);
	if (jvm->lingering_rate > 0 && !is_closing(guard))
		jvm->lingering_rate = 0;
	if (jvm->governor.spent_ns >= jvm->ledger->limit_ns)
		shed(guard, jvm, now_ns);

	int64_t cpu_wait_ns = arm_affordable(guard, jvm);
	double wait_ns =
		(double)cpu_wait_ns * elapsed_ns / MAX(jvm->governor.cpu_ns - earlier_cpu_ns, 1);
	bool is_soon = wait_ns < LONGEST_WAIT_NS || jvm->lingering_rate > 0;
	int64_t step_ns = is_soon ? SHORTEST_WAIT_NS : LONGEST_WAIT_NS;

	grant(guard, jvm);
	if (is_soon && jvm->lingering_rate == 0)
		now_ns += (int64_t)wait_ns;
	jvm->due_ns = cpu_wait_ns || jvm->lingering_rate > 0 ? (now_ns / step_ns + 1) * step_ns : 0;
}

static void tend(struct guard *guard, struct guarded_jvm *jvm)
{
	struct guarded_file *file;

	jvm->due_ns = 0;
	if (guard->is_suspended)
		return;
	if (is_governed(guard)) {
		govern(guard, jvm);
		return;
	}
	DL_FOREACH(jvm->files, file)
		if (is_waiting(jvm, file))
			arm(guard, jvm, file);
}

static struct guarded_jvm *add_jvm(struct guard *guard, const struct malloc_target *target)
{
	struct guarded_jvm *jvm = malloc(sizeof(*jvm));

	if (!jvm)
		return NULL;
	*jvm = (struct guarded_jvm){
		.ledger = &guard->program->ledgers[target->ledger],
		.pid = target->pid,
		.governor = governor_start(guard->options->budget, cpu_time_ns(target->pid)),
		.looked_ns = clock_monotonic_ns(),
	};
	/* After an earlier watchdog, the past is spent. */
	jvm->governor.spent_ns = jvm->ledger->spent_ns;
	if (jvm->ledger->charged_ns)
		jvm->governor.balance_ns = 0;
	DL_APPEND(guard->jvms, jvm);
	guard->jvm_count++;
	return jvm;
}

static struct guarded_file *add_file(struct guard *guard, struct guarded_jvm *jvm,
				     struct watchdog_order *order, struct malloc_sites *sites)
{
	struct guarded_file *file;
	char link[32];

	DL_SEARCH_SCALAR(jvm->files, file, order.target.file, order->target.file);
	if (file) {
		file->order.first_site_address = order->first_site_address;
		return file;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", order->target.fd);

	int watch = inotify_add_watch(guard->changes_fd, link, IN_MODIFY);

	file = watch < 0 ? NULL : malloc(sizeof(*file));
	if (!file)
		return NULL;
	*file = (struct guarded_file){*order, take_value(*sites, (struct malloc_sites){0}),
				      .change_watch = watch};
	take_fd(order->target.fd);
	DL_APPEND(jvm->files, file);
	return file;
}

void guard_add(struct guard *guard, struct watchdog_order *order, struct malloc_sites *sites)
{
	const struct malloc_target *target = &order->target;
	struct guarded_jvm *jvm = find_jvm(guard, target->ledger) ?: add_jvm(guard, target);
	bool is_added = jvm && add_file(guard, jvm, order, sites);

	guard->program->ledgers[target->ledger].files[target->file].error = is_added ? 0 : -errno;
	if (is_added)
		tend(guard, jvm);
}

static bool is_watch_in_use(const struct guard *guard, int watch)
{
	const struct guarded_jvm *jvm;
	const struct guarded_file *file;

	DL_FOREACH(guard->jvms, jvm)
		DL_FOREACH(jvm->files, file)
			if (file->change_watch == watch)
				return true;
	return false;
}

void guard_remove(struct guard *guard, uint32_t ledger)
{
	struct guarded_jvm *jvm = find_jvm(guard, ledger);
	struct guarded_file *file, *next;

	if (!jvm)
		return;
	DL_DELETE(guard->jvms, jvm);
	guard->jvm_count--;
	DL_FOREACH_SAFE(jvm->files, file, next) {
		links_close(&file->links, &guard->closers);
		if (!is_watch_in_use(guard, file->change_watch))
			inotify_rm_watch(guard->changes_fd, file->change_watch);
		closep(&file->order.target.fd);
		array_deinit(&file->sites);
		free(file);
	}
	free(jvm);
}

void guard_wake(struct guard *guard, uint32_t ledger)
{
	struct guarded_jvm *jvm = find_jvm(guard, ledger);

	if (jvm)
		tend(guard, jvm);
}

/* The kernel would put our breakpoints into the new content, at the old offsets. */
static void give_up_changed(struct guard *guard, int watch)
{
	struct guarded_jvm *jvm;
	struct guarded_file *file;

	DL_FOREACH(guard->jvms, jvm) {
		DL_FOREACH(jvm->files, file) {
			if (file->change_watch != watch)
				continue;
			disarm(guard, jvm, file);
			ledger_file_of(jvm, file)->error = -ETXTBSY;
		}
	}
}

void guard_read_changes(struct guard *guard)
{
	struct inotify_event event;

	while (read(guard->changes_fd, &event, sizeof(event)) == sizeof(event))
		if (event.mask & IN_MODIFY)
			give_up_changed(guard, event.wd);
}

int64_t guard_tend(struct guard *guard)
{
	int64_t now_ns = clock_monotonic_ns(), next_ns = 0;
	struct guarded_jvm *jvm;

	DL_FOREACH(guard->jvms, jvm) {
		if (jvm->due_ns && jvm->due_ns <= now_ns)
			tend(guard, jvm);
		if (jvm->due_ns && (!next_ns || jvm->due_ns < next_ns))
			next_ns = jvm->due_ns;
	}
	return next_ns;
}

void guard_suspend(struct guard *guard, bool is_suspended)
{
	struct guarded_jvm *jvm;
	struct guarded_file *file;

	guard->is_suspended = is_suspended;
	DL_FOREACH(guard->jvms, jvm) {
		DL_FOREACH(jvm->files, file)
			if (is_suspended)
				disarm(guard, jvm, file);
		jvm->lingering_rate = 0;
		tend(guard, jvm);
	}
}
