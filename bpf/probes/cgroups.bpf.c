// SPDX-License-Identifier: GPL-2.0 OR Apache-2.0
/*
 * Whether a process is in a cgroup that the user named by its path. A new cgroup of that path is
 * noted while it is being made, so no process can be in it before we know.
 */
#include "shared.h"

/* Those that were there when we began. */
struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 2 * CGROUP_LIMIT);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} cgroups SEC(".maps");

DECLARE_MAP(cgroup_paths, ARRAY, __u32, struct cgroup_path, 2 * CGROUP_LIMIT);
/* User space sizes it. */
DECLARE_MAP(cgroup_names, HASH, struct cgroup_name, __u8, 1);

__noinline int is_under_cgroup(__u32 index)
{
	const struct cgroup_path *path = bpf_map_lookup_elem(&cgroup_paths, &index);

	if (path && path->newest_id &&
	    bpf_get_current_ancestor_cgroup_id(path->level) == path->newest_id)
		return true;
	return bpf_current_task_under_cgroup(&cgroups, index) == 1;
}

__noinline int cgroup_has_name(__u64 cgroup, __u32 index, __u32 height)
{
	struct cgroup_name name = {index, height};

	bpf_probe_read_kernel_str(name.text, sizeof(name.text),
				  BPF_CORE_READ((struct cgroup *)cgroup, kn, name));
	return bpf_map_lookup_elem(&cgroup_names, &name) != NULL;
}

__noinline int follow_path(__u64 made, __u32 index)
{
	struct cgroup_path *path = bpf_map_lookup_elem(&cgroup_paths, &index);
	struct cgroup *cgroup = (void *)made, *above = cgroup;

	if (!path || !path->depth)
		return 0;
	for (__u32 height = 0; height < CGROUP_DEPTH_LIMIT && height < path->depth; height++) {
		if (!cgroup_has_name((__u64)above, index, height))
			return 0;
		above = BPF_CORE_READ(above, self.parent, cgroup);
	}
	if (BPF_CORE_READ(above, kn, id) == path->mount_id) {
		path->level = BPF_CORE_READ(cgroup, level);
		path->newest_id = BPF_CORE_READ(cgroup, kn, id);
	}
	return 0;
}

SEC("raw_tp/cgroup_mkdir")
int on_cgroup_made(struct bpf_raw_tracepoint_args *context)
{
	struct cgroup *cgroup = (void *)context->args[0];

	/* Any other is a v1 hierarchy. */
	if (BPF_CORE_READ(cgroup, root, hierarchy_id) != 0)
		return 0;
	for (__u32 index = 0; index < 2 * CGROUP_LIMIT; index++)
		follow_path((__u64)cgroup, index);
	return 0;
}
