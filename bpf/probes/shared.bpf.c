// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* Tells targets from other processes, and sends their records. */
#include "shared.h"

#include "pid.bpf.h"
#include "stack.bpf.h"

#define NS_PER_TICK 10000000
#define HOOK_WAKEUP_INTERVAL_NS 20000000

#define SMALL_STACK_ROOM (16 * 1024)
#define MESSAGE_ROOM 256

char LICENSE[] SEC("license") = "GPL";

const volatile struct settings settings = {0};
struct losses losses = {0};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

__noinline int pid_number_of(__u64 pid)
{
	return pid_number_in((struct pid *)pid, settings.pid_namespace);
}

/* Fails for a process that our pid namespace does not see. */
__noinline int process_key_of(__u64 task, struct process_key *ret)
{
	struct task_struct *leader = BPF_CORE_READ((struct task_struct *)task, group_leader);
	__u32 pid = pid_number_of((__u64)BPF_CORE_READ(leader, thread_pid));

	if (!ret || !pid)
		return -1;
	*ret = (struct process_key){
		.start_ticks = BPF_CORE_READ(leader, start_boottime) / NS_PER_TICK,
		.pid = pid,
	};
	return 0;
}

__noinline int program_key_of(__u64 task, struct program_key *ret)
{
	struct process_key process = {0};

	if (!ret || process_key_of(task, &process) != 0)
		return -1;
	ret->process = process;
	ret->exec_id = BPF_CORE_READ((struct task_struct *)task, self_exec_id);
	return 0;
}

__noinline int inner_pid_of(__u64 task)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task, group_leader, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

static __always_inline bool is_in_cgroup(__u32 first, __u32 count)
{
	for (__u32 i = 0; i < CGROUP_LIMIT && i < count; i++)
		if (is_under_cgroup(first + i))
			return true;
	return false;
}

__noinline int is_target(__u32 pid)
{
	if (is_in_cgroup(CGROUP_LIMIT, settings.excluded_cgroups))
		return false;
	if (!settings.has_pids && !settings.included_cgroups)
		return true;
	return bpf_map_lookup_elem(&targets, &pid) || is_in_cgroup(0, settings.included_cgroups);
}

/* Linux 6.1 takes a map's key only from the stack or a map, not from a function's argument. */
static __always_inline struct jvm_state *state_of(const struct process_key *key)
{
	const struct process_key copy = *key;

	return bpf_map_lookup_elem(&jvms, &copy);
}

/* Returns 0 if the current process is watched. Once it is, it stays so, wherever it moves. */
__noinline int jvm_admit(const struct process_key *key)
{
	static const struct jvm_state fresh = {0}; /* too large for the stack */

	if (!key)
		return -1;
	if (state_of(key))
		return 0;
	if (!is_target(key->pid))
		return -1;

	const struct process_key copy = *key;

	bpf_map_update_elem(&jvms, &copy, &fresh, BPF_NOEXIST);
	if (state_of(key))
		return 0;
	__sync_fetch_and_add(&losses.jvms, 1);
	return -1;
}

__noinline int record_count_lost(const struct record *record)
{
	struct jvm_state *jvm = record ? state_of(&record->process) : NULL;

	if (jvm)
		__sync_fetch_and_add(&jvm->lost, 1);
	__sync_fetch_and_add(&losses.records, 1);
	return -1;
}

/* What every JVM sends, and of which the reader needs nothing while it still lives. */
static __always_inline bool is_routine(const struct record *record)
{
	return record->kind == RECORD_DESCRIPTION || record->kind == RECORD_GC_FLAGS ||
	       record->kind == RECORD_INITIALIZED || record->kind == RECORD_SHUTDOWN ||
	       (record->kind == RECORD_END && record->wait_status == 0);
}

/*
 * Waking the reader costs a JVM more than the probe does. So a timer of the reader's fetches the
 * routine records of a JVM's first moments, and those of class file hooks, which come in thousands,
 * are batched. With a record left in the ring, the kernel no longer knows when a wake-up is due.
 */
static __always_inline __u64 wakeup_for(const struct record *record, struct jvm_state *jvm)
{
	static __u64 woken_ns;
	static bool is_wakeup_owed;
	bool is_hook = record->kind == RECORD_HOOK_CALL || record->kind == RECORD_HOOK_RETURN;

	if (record->kind == RECORD_CREATE_VM && !settings.has_pids)
		jvm->quiet_until_ns = record->boot_ns + QUIET_START_NS;
	if (is_routine(record) && record->boot_ns < jvm->quiet_until_ns) {
		is_wakeup_owed = true;
		return BPF_RB_NO_WAKEUP;
	}
	if (!settings.has_transforms && !is_wakeup_owed)
		return 0;
	if (is_hook && record->boot_ns - woken_ns < HOOK_WAKEUP_INTERVAL_NS &&
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <
		    bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 8)
		return BPF_RB_NO_WAKEUP;
	is_wakeup_owed = false;
	woken_ns = record->boot_ns;
	return BPF_RB_FORCE_WAKEUP;
}

/* Returns the record's JVM, or NULL if that is not watched. */
static __always_inline struct jvm_state *stamp(struct record *record)
{
	struct jvm_state *jvm = state_of(&record->process);
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!jvm)
		return NULL;
	record->boot_ns = bpf_ktime_get_boot_ns();
	record->thread = bpf_get_current_pid_tgid();
	record->exec_id = BPF_CORE_READ(task, self_exec_id);
	record->lost = jvm->lost;
	return jvm;
}

/* The reader never sees a discarded record, but is woken by it. */
static __always_inline void wake_reader(void)
{
	void *nothing = bpf_ringbuf_reserve(&ring, 8, 0);

	if (nothing)
		bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

static __always_inline int send(struct record *record, __u64 text_size)
{
	struct jvm_state *jvm = stamp(record);

	if (!jvm)
		return -1;

	__u64 wakeup = wakeup_for(record, jvm);

	if (bpf_ringbuf_output(&ring, record, sizeof(*record) + text_size, wakeup) == 0) {
		/* A probe can be preempted for any time, and so miss the reader's timer. */
		if (wakeup == BPF_RB_NO_WAKEUP && is_routine(record) &&
		    bpf_ktime_get_boot_ns() >= record->boot_ns + QUIET_START_NS)
			wake_reader();
		return 0;
	}
	/* The reader may not know of this JVM, and then has no timer for it. */
	jvm->quiet_until_ns = 0;
	return record_count_lost(record);
}

__noinline int record_send(struct record *record)
{
	return record ? send(record, 0) : -1;
}

static __always_inline int send_with_stack(struct record *record, __u64 message, __u32 room,
					   __u32 size, struct pt_regs *regs)
{
	const __u64 stack_bytes = sizeof(struct stack_sample) + room;
	const __u64 total = sizeof(*record) + stack_bytes + MESSAGE_ROOM;

	/* Stacks never crowd out the records of agents. */
	if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + total >
	    bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
		return -1;

	struct record *sent = bpf_ringbuf_reserve(&ring, total, 0);

	if (!sent)
		return -1;

	char *text = (char *)(sent + 1) + stack_bytes;
	long length = bpf_probe_read_user_str(text + 1, MESSAGE_ROOM - 1, (void *)message);

	*text = !message		     ? TEXT_NULL
		: length <= 0		     ? TEXT_UNREADABLE
		: length == MESSAGE_ROOM - 1 ? TEXT_CUT
					     : TEXT_WHOLE;
	*sent = *record;
	sent->rationed.stack_size = stack_bytes;
	stack_take((void *)(sent + 1), room, size, regs, NULL);
	bpf_ringbuf_submit(sent, BPF_RB_FORCE_WAKEUP);
	return 0;
}

__noinline int record_send_with_stack(struct record *record, __u64 message)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u32 size = stack_size(regs);

	if (!record || !stamp(record))
		return -1;
	if (size > SMALL_STACK_ROOM &&
	    send_with_stack(record, message, STACK_COPY_LIMIT, size, regs) == 0)
		return 0;
	return send_with_stack(record, message, SMALL_STACK_ROOM, size, regs);
}

static __always_inline bool try_claim(__u32 index)
{
	struct draft *draft = bpf_map_lookup_elem(&drafts, &index);

	return draft && __sync_lock_test_and_set(&draft->busy, 1) == 0;
}

__noinline int draft_claim(void)
{
	for (__u32 index = 0; index < DRAFT_COUNT; index++)
		if (try_claim(index))
			return index;
	return -1;
}

__noinline int draft_send(struct draft *draft)
{
	if (!draft)
		return -1;

	__u64 size = draft->size;
	int error = send(&draft->record, size < sizeof(draft->text) ? size : sizeof(draft->text));

	__sync_lock_test_and_set(&draft->busy, 0);
	return error;
}
