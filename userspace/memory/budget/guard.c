#include "memory/budget/guard.h"

#include <sys/inotify.h>
#include <utlist.h>

#include "memory/budget/throttle.h"
#include "util/file.h"

#define RETRY_NS (20 * NS_PER_MS)

static struct guarded_jvm *find_jvm(const struct guard *guard, uint32_t ledger)
{
	struct guarded_jvm *jvm;

	DL_SEARCH_SCALAR(guard->jvms, jvm, ledger, &guard->prober.program->ledgers[ledger]);
	return jvm;
}

static void tend(struct guard *guard, struct guarded_jvm *jvm)
{
	struct guarded_file *file;

	jvm->due_ns = 0;
	if (guard->is_suspended)
		return;
	if (guard->options->mode == MALLOC_GOVERNED) {
		throttle_tend(guard, jvm);
		return;
	}
	DL_FOREACH(jvm->files, file) {
		if (!probes_are_wanted(&file->probes))
			continue;
		if (probes_are_going(&file->probes, &guard->prober))
			jvm->due_ns = clock_monotonic_ns() + RETRY_NS;
		else
			probes_place(&file->probes, &guard->prober, ALL_SLOTS);
	}
}

static struct guarded_jvm *add_jvm(struct guard *guard, const struct malloc_target *target)
{
	struct guarded_jvm *jvm = malloc(sizeof(*jvm));

	if (!jvm)
		return NULL;
	*jvm = (struct guarded_jvm){&guard->prober.program->ledgers[target->ledger], target->pid};
	throttle_start(guard, jvm);
	DL_APPEND(guard->jvms, jvm);
	guard->jvm_count++;
	return jvm;
}

static struct guarded_file *add_file(struct guard *guard, struct guarded_jvm *jvm,
				     struct watchdog_order *order, struct malloc_sites *sites)
{
	struct guarded_file *file;

	DL_SEARCH_SCALAR(jvm->files, file, probes.order.target.file, order->target.file);
	if (file) {
		file->probes.order.first_site_address = order->first_site_address;
		return file;
	}

	int watch = inotify_add_watch(guard->changes_fd, file_path_of_fd(order->target.fd).text,
				      IN_MODIFY);

	file = watch < 0 ? NULL : malloc(sizeof(*file));
	if (!file)
		return NULL;
	*file = (struct guarded_file){.change_watch = watch};
	probes_init(&file->probes, &jvm->ledger->files[order->target.file], order, sites);
	DL_APPEND(jvm->files, file);
	return file;
}

void guard_add(struct guard *guard, struct watchdog_order *order, struct malloc_sites *sites)
{
	const struct malloc_target *target = &order->target;
	struct guarded_jvm *jvm = find_jvm(guard, target->ledger) ?: add_jvm(guard, target);
	bool is_added = jvm && add_file(guard, jvm, order, sites);

	guard->prober.program->ledgers[target->ledger].files[target->file].error =
		is_added ? 0 : -errno;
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
		probes_deinit(&file->probes, &guard->prober);
		if (!is_watch_in_use(guard, file->change_watch))
			inotify_rm_watch(guard->changes_fd, file->change_watch);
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
			probes_remove(&file->probes, ALL_SLOTS, &guard->prober.urgent_closers);
			file->probes.entry->error = -ETXTBSY;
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

static void remove_everywhere(struct guard *guard, bool only_hit)
{
	struct guarded_jvm *jvm;
	struct guarded_file *file;

	DL_FOREACH(guard->jvms, jvm)
		DL_FOREACH(jvm->files, file)
			probes_remove(&file->probes,
				      only_hit ? file->probes.entry->hit_slots : ALL_SLOTS,
				      &guard->prober.urgent_closers);
}

void guard_suspend(struct guard *guard, bool is_suspended)
{
	struct guarded_jvm *jvm;

	guard->is_suspended = is_suspended;
	if (is_suspended) {
		remove_everywhere(guard, true);
		remove_everywhere(guard, false);
	}
	DL_FOREACH(guard->jvms, jvm) {
		jvm->lingering_rate = 0;
		tend(guard, jvm);
	}
}
