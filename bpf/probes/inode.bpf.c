// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* Tells which inode is really behind a mapping. Uprobes sit on that one. */
#include "shared.h"

/* User space sets this, and then reads the iterator. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wanted_mapping);
} wanted_mapping SEC(".maps");

SEC("iter/task_vma")
int find_real_inode(struct bpf_iter__task_vma *context)
{
	struct vm_area_struct *vma = context->vma;
	struct task_struct *task = context->task;
	const struct wanted_mapping *wanted = bpf_map_lookup_elem(&wanted_mapping, &(__u32){0});
	struct process_key key = {0};

	if (!vma || !task || !wanted || wanted->address < vma->vm_start ||
	    wanted->address >= vma->vm_end ||
	    process_key_of((__u64)BPF_CORE_READ(task, group_leader), &key) != 0 ||
	    key.pid != wanted->pid)
		return 0;

	struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);
	struct real_inode found = {
		.number = BPF_CORE_READ(inode, i_ino),
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
		.generation = BPF_CORE_READ(inode, i_generation),
		.file_system = BPF_CORE_READ(inode, i_sb, s_magic),
	};

	if (inode)
		bpf_seq_write(context->meta->seq, &found, sizeof(found));
	return 0;
}
