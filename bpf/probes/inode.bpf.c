// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/* Tells which inode is really behind a mapping. Uprobes sit on that one. */
#include "shared.h"

/* User space sets these, and then reads the iterator. */
__u64 wanted_address = 0;
__u32 wanted_pid = 0;

SEC("iter/task_vma")
int find_real_inode(struct bpf_iter__task_vma *context)
{
	struct vm_area_struct *vma = context->vma;
	struct task_struct *task = context->task;
	struct process_key key = {0};

	if (!vma || !task || wanted_address < vma->vm_start || wanted_address >= vma->vm_end ||
	    process_key_of((__u64)BPF_CORE_READ(task, group_leader), &key) != 0 ||
	    key.pid != wanted_pid)
		return 0;

	struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);
	struct real_inode found = {
		.number = BPF_CORE_READ(inode, i_ino),
		.device = BPF_CORE_READ(inode, i_sb, s_dev),
		.generation = BPF_CORE_READ(inode, i_generation),
	};

	if (inode)
		bpf_seq_write(context->meta->seq, &found, sizeof(found));
	return 0;
}
