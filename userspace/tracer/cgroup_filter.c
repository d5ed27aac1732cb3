#include "tracer/cgroup_filter.h"

#include <bpf/bpf.h>

#include "probes.skel.h"
#include "util/cleanup.h"

_Static_assert(TARGET_CGROUP_DEPTH_LIMIT <= CGROUP_DEPTH_LIMIT, "BPF must follow every path");

int cgroup_filter_configure(struct probes_bpf *skeleton, const struct targets *targets)
{
	size_t count = targets->included.count + targets->excluded.count;

	bpf_program__set_autoload(skeleton->progs.on_cgroup_made, count > 0);
	return bpf_map__set_max_entries(skeleton->maps.cgroup_names,
					MAX(count * CGROUP_DEPTH_LIMIT, 1));
}

static int add_path(struct probes_bpf *skeleton, const struct target_cgroup *cgroup, uint32_t index)
{
	const char *below = cgroup->directory + cgroup->mount_length;
	struct cgroup_path path = {cgroup->mount_id};
	const uint8_t yes = 1;

	for (const char *end = below + strlen(below), *slash;
	     (slash = memrchr(below, '/', end - below)); end = slash) {
		struct cgroup_name name = {index, path.depth++};

		snprintf(name.text, sizeof(name.text), "%.*s", (int)(end - slash - 1), slash + 1);

		int error = bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroup_names), &name,
						&yes, BPF_ANY);

		if (error)
			return error;
	}
	return bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroup_paths), &index, &path,
				   BPF_ANY);
}

static int add_existing(struct probes_bpf *skeleton, const struct target_cgroup *cgroup,
			uint32_t index)
{
	_cleanup_close_ int fd = target_cgroup_open(cgroup);
	int error = fd < 0 ? fd
			   : bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroups), &index, &fd,
						 BPF_ANY);

	if (error != -ENOENT)
		return error;
	log_message("the cgroup %s does not exist yet; it counts from when it is made",
		    cgroup->path);
	return 0;
}

static int add_all(struct probes_bpf *skeleton, const struct target_cgroups *cgroups,
		   uint32_t index)
{
	array_for_each(cgroup, cgroups) {
		int error =
			add_path(skeleton, cgroup, index) ?: add_existing(skeleton, cgroup, index);

		if (error)
			return error;
		index++;
	}
	return 0;
}

int cgroup_filter_fill(struct probes_bpf *skeleton, const struct targets *targets)
{
	return add_all(skeleton, &targets->included, 0)
		       ?: add_all(skeleton, &targets->excluded, CGROUP_LIMIT);
}
