#include "tracer/programs.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "probes.skel.h"
#include "tracer/cgroup_filter.h"
#include "tracer/kernel.h"
#include "util/file.h"
#include "util/parse.h"

#define OTHER_FILE_LIMIT 4096
/* Each CPU may hold back this many free entries of an LRU map, while others evict live ones. */
#define LRU_ENTRIES_PER_CPU 128

#define MAP_FD(programs, name) bpf_map__fd((programs)->skeleton->maps.name)

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG || !log_is_debugging())
		return 0;
	return vfprintf(stderr, format, arguments);
}

static struct bpf_program *uprobe_program(const struct programs *programs, enum probe_program which)
{
	struct bpf_program *const all[PROGRAM_COUNT] = {
		[PROGRAM_PROCESS] = programs->skeleton->progs.process_probe,
		[PROGRAM_AGENTS] = programs->skeleton->progs.agents_probe,
		[PROGRAM_ATTACH] = programs->skeleton->progs.attach_probe,
		[PROGRAM_ACTIONS] = programs->skeleton->progs.actions_probe,
		[PROGRAM_GC] = programs->skeleton->progs.gc_probe,
		[PROGRAM_TRANSFORMS] = programs->skeleton->progs.transforms_probe,
	};

	return all[which];
}

static int choose_uprobes(struct programs *programs, enum uprobe_kind kind, struct reason *reason)
{
	for (enum kernel_feature feature = 0; feature <= FEATURE_LAST_REQUIRED; feature++) {
		int error = kernel_feature_check(feature, reason);

		if (error)
			return error;
	}
	if (kind != UPROBES_PERF) {
		int error = kernel_feature_check(FEATURE_UPROBE_MULTI, reason);

		programs->multi = !error;
		if (!error || kind == UPROBES_MULTI)
			return error;
	}
	return kernel_feature_check(FEATURE_UPROBE_PERF, reason);
}

static int configure(struct programs *programs, const struct program_options *options)
{
	struct probes_bpf *skeleton = programs->skeleton;
	struct stat pid_namespace;

	if (stat("/proc/self/ns/pid", &pid_namespace) < 0)
		return -errno;
	skeleton->rodata->settings = (struct settings){
		.pid_namespace = pid_namespace.st_ino,
		.included_cgroups = options->targets->included.count,
		.excluded_cgroups = options->targets->excluded.count,
		.has_transforms = options->transforms,
		.has_pids = options->targets->pids.count > 0,
	};
	bpf_program__set_autoload(skeleton->progs.on_fork, options->follow_forks);
	bpf_program__set_autoload(skeleton->progs.on_room_found, !programs_are_by_pid(options));
	bpf_program__set_autoload(skeleton->progs.on_program_loaded, !programs_are_by_pid(options));
	bpf_program__set_autoload(skeleton->progs.on_thread_named, !programs_are_by_pid(options));
	bpf_program__set_autoload(skeleton->progs.transforms_probe, options->transforms);
	for (enum probe_program which = 0; programs->multi && which < PROGRAM_COUNT; which++)
		bpf_program__set_expected_attach_type(uprobe_program(programs, which),
						      UPROBE_MULTI_ATTACH_TYPE);
	return bpf_map__set_max_entries(skeleton->maps.other_files, OTHER_FILE_LIMIT + LRU_ENTRIES_PER_CPU * MAX(libbpf_num_possible_cpus(), 1)) ?: bpf_map__set_max_entries(skeleton->maps.ring, options->ring_size)
		       ?: cgroup_filter_configure(skeleton, options->targets);
}

static int fill_targets(struct programs *programs, const struct targets *targets)
{
	int error = 0;
	const uint8_t yes = 1;

	programs->skeleton->bss->live_targets = targets->pids.count;
	array_for_each(pid, &targets->pids)
		error = error ?: bpf_map_update_elem(MAP_FD(programs, targets), pid, &yes, BPF_ANY);
	return error;
}

static int attach_tracepoints(struct programs *programs)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->skeleton->obj) {
		if (bpf_program__type(program) != BPF_PROG_TYPE_RAW_TRACEPOINT ||
		    !bpf_program__autoload(program))
			continue;

		const char *name = strchr(bpf_program__section_name(program), '/') + 1;
		int error = link_list_add(&programs->tracepoints,
					  bpf_raw_tracepoint_open(name, bpf_program__fd(program)));

		if (error)
			return error;
	}
	return 0;
}

static int load(struct programs *programs, const struct program_options *options)
{
	libbpf_set_print(print_libbpf);
	programs->skeleton = probes_bpf__open();
	if (!programs->skeleton)
		return -errno;

	int error = configure(programs, options) ?: probes_bpf__load(programs->skeleton);

	if (error)
		return error;
	programs->jvms_fd = MAP_FD(programs, jvms);
	programs->ring_fd = MAP_FD(programs, ring);
	programs->loads_fd = MAP_FD(programs, loads);
	programs->other_files_fd = MAP_FD(programs, other_files);
	programs->losses = &programs->skeleton->bss->losses;
	return fill_targets(programs, options->targets) ?: attach_tracepoints(programs) ?: cgroup_filter_fill(programs->skeleton, options->targets);
}

/* For `make test-lockup`, which compares closing links in parallel and in series. */
static int closer_threads(void)
{
	uint64_t count = 0;

	parse_unsigned(getenv("JVMSNOOP_DEBUG_CLOSERS") ?: "", LINK_CLOSER_THREADS, &count);
	return count ? (int)count : LINK_CLOSER_THREADS;
}

int programs_new(const struct program_options *options, struct reason *reason,
		 struct programs **ret)
{
	_cleanup_(programs_freep) struct programs *programs = calloc(1, sizeof(*programs));

	if (!programs)
		return reason_set(reason, -ENOMEM, "out of memory");
	programs->closers = WORKERS(closer_threads());
	if (MAX(options->targets->included.count, options->targets->excluded.count) > CGROUP_LIMIT)
		return reason_set(
			reason, -E2BIG,
			"at most %d cgroups can be included, and as many excluded; name their parent",
			CGROUP_LIMIT);

	int error = choose_uprobes(programs, options->uprobes, reason);

	if (error)
		return error;
	error = load(programs, options);
	if (error)
		return reason_set(reason, error,
				  "the kernel refused jvmsnoop's BPF programs (%s); "
				  "set JVMSNOOP_DEBUG=1 to see why",
				  strerror(-error));
	*ret = take_ptr(programs);
	return 0;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	links_close(&programs->tracepoints, &programs->closers);
	probes_bpf__destroy(programs->skeleton);
	workers_wait(&programs->closers);
	free(programs);
}

/* Ids go round, so that a record still in the ring is not read with the next owner's plan. */
static int claim_id(struct programs *programs, void *owner, uint32_t *ret)
{
	for (int tried = 0; tried < PROBE_SET_LIMIT; tried++) {
		uint32_t id = ++programs->last_id % PROBE_SET_LIMIT;

		if (id != 0 && !programs->owners[id]) {
			programs->owners[id] = owner;
			*ret = id;
			return 0;
		}
	}
	return -ENOSPC;
}

static int attach_program(struct programs *programs, const struct probe_plan *plan,
			  enum probe_program which, struct uprobe_request request,
			  struct probe_set *set)
{
	_cleanup_free_ uint64_t *offsets = calloc(plan->sites.count, 2 * sizeof(*offsets));

	if (!offsets)
		return -ENOMEM;

	uint64_t *cookies = offsets + plan->sites.count;

	array_for_each(site, &plan->sites) {
		if (site->program != which)
			continue;
		offsets[request.count] = site->file_offset;
		cookies[request.count++] = COOKIE(site->address, set->id, site->kinds);
	}
	request.program_fd = bpf_program__fd(uprobe_program(programs, which));
	request.offsets = offsets;
	request.cookies = cookies;
	return links_open(&set->links, &request, programs->multi);
}

int programs_arm(struct programs *programs, const struct probe_plan *plan, int file_fd, pid_t pid,
		 void *owner, struct probe_set *set)
{
	int error = claim_id(programs, owner, &set->id);
	struct fd_path path = file_path_of_fd(file_fd);

	for (enum probe_program which = 0; !error && which < PROGRAM_COUNT; which++)
		if (bpf_program__autoload(uprobe_program(programs, which)))
			error = attach_program(
				programs, plan, which,
				(struct uprobe_request){.path = path.text, .pid = pid}, set);
	/* The layout switches the set on: with half its probes, it could show calls that never end.
	 */
	error = error
			?: bpf_map_update_elem(MAP_FD(programs, layouts), &set->id, &plan->layout,
					       BPF_ANY);
	if (error)
		programs_disarm(programs, set);
	return error;
}

void programs_disarm(struct programs *programs, struct probe_set *set)
{
	if (!set->id)
		return;
	bpf_map_delete_elem(MAP_FD(programs, layouts), &set->id);
	links_close(&set->links, &programs->closers);
	programs->owners[take_value(set->id, 0)] = NULL;
}

void programs_mute_loads(struct programs *programs, const struct real_inode *inode, bool mute)
{
	/* Without room, its loads are still reported. */
	if (mute)
		bpf_map_update_elem(MAP_FD(programs, armed_inodes), &inode->address, &mute,
				    BPF_ANY);
	else
		bpf_map_delete_elem(MAP_FD(programs, armed_inodes), &inode->address);
}

bool programs_is_target(const struct programs *programs, pid_t pid)
{
	uint8_t found;

	return bpf_map_lookup_elem(MAP_FD(programs, targets), &pid, &found) == 0;
}

int64_t programs_count_targets(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->live_targets, __ATOMIC_RELAXED);
}

int programs_list_targets(const struct programs *programs, struct pid_list *pids)
{
	pid_t pid, *after = NULL;

	/* The walk starts over if its key is deleted. */
	for (int step = 0; step < TARGET_LIMIT &&
			   bpf_map_get_next_key(MAP_FD(programs, targets), after, &pid) == 0;
	     step++) {
		after = &pid;
		if (!pid_list_has(pids, pid) && array_push(pids, pid) != 0)
			return -ENOMEM;
	}
	return 0;
}

/* Twice, as another process may take the slot while it is being copied. */
static bool read_slot(int map, uint32_t slot, void *value, void *again, size_t size)
{
	return bpf_map_lookup_elem(map, &slot, value) == 0 &&
	       bpf_map_lookup_elem(map, &slot, again) == 0 && memcmp(value, again, size) == 0;
}

bool programs_recent_command(const struct programs *programs, const struct process_key *process,
			     struct recent_command *ret)
{
	struct recent_command again;

	return read_slot(MAP_FD(programs, recent_commands), process->pid % COMMAND_SLOTS, ret,
			 &again, sizeof(again)) &&
	       memcmp(&ret->program.process, process, sizeof(*process)) == 0;
}

bool programs_fork_origin(const struct programs *programs, const struct program_key *child,
			  struct program_key *ret)
{
	struct recent_fork fork, again;

	if (!read_slot(MAP_FD(programs, recent_forks), child->process.pid % FORK_SLOTS, &fork,
		       &again, sizeof(again)) ||
	    memcmp(&fork.child, child, sizeof(*child)) != 0)
		return false;
	*ret = fork.origin;
	return true;
}

int programs_inode_finder(const struct programs *programs)
{
	return bpf_program__fd(programs->skeleton->progs.find_real_inode);
}
