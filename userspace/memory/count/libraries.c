/* Which of a JVM's libraries are allocators, and handing their sites to the watchdog. */
#include <fnmatch.h>

#include "hotspot/memory/jdk_libraries.h"
#include "memory/count/internal.h"
#include "util/text.h"

static bool is_agent(const struct counted_jvm *jvm, const char *path)
{
	array_for_each(agent, &jvm->agent_paths)
		if (text_equals(*agent, path))
			return true;
	return false;
}

const char *libraries_name_of(const struct malloc_counter *counter, const struct counted_jvm *jvm,
			      const char *path)
{
	const char *name = text_basename(path);

	array_for_each(rule, &counter->options->allocators)
		if (fnmatch(rule->glob, strchr(rule->glob, '/') ? path : name, 0) == 0)
			return rule->name;
	return jdk_library_package(path, jvm->files.items[0].path)
		       ?: is_agent(jvm, path) ? name
					      : NULL;
}

void libraries_submit(struct malloc_counter *counter, struct counted_jvm *jvm, size_t index)
{
	const struct counted_file *file = &jvm->files.items[index];
	const struct planned_file *plan = file->plan;
	const struct watchdog_request request = {
		.target = {jvm->identity->pid, jvm->counts - counter->program.jvm_counts, index,
			   plan->fd},
		.first_site_address = file->first_site_address,
		.modified = plan->status.st_mtim,
	};

	if (!plan->sites.count)
		return;
	malloc_watchdog_beat(&counter->watchdog);

	int error = malloc_watchdog_add(&counter->watchdog, request, &plan->sites);

	/* A watchdog that has died is replaced, and given every file again. */
	if (error && error != -EPIPE)
		jvm->counts->files[index].error = error;
}

static void report_problems(struct malloc_counter *counter, const struct counted_jvm *jvm,
			    const struct counted_file *file)
{
	const struct planned_file *plan = file->plan;

	if (plan->problem.text[0])
		counter_gap(counter, jvm, GAP_UNSUPPORTED, UNKNOWN,
			    "the allocations of %s are not counted: %s", file->path,
			    plan->problem.text);
	else if (plan->sites.missed)
		counter_gap(counter, jvm, GAP_UNSUPPORTED, plan->sites.missed,
			    "some places where %s allocates or frees cannot be probed", file->path);
}

/* Takes over the plan, also on failure. */
static int append(struct malloc_counter *counter, struct counted_jvm *jvm, struct counted_file file,
		  const char *path, const char *name)
{
	int error = text_replace(&file.path, path) ?: text_replace(&file.name, name);

	error = error ?: array_push(&jvm->files, file);
	if (error) {
		free(file.path);
		free(file.name);
		planned_file_release(&counter->plans, file.plan);
		return error;
	}
	report_problems(counter, jvm, &file);
	return 0;
}

int libraries_add_libjvm(struct malloc_counter *counter, struct counted_jvm *jvm,
			 const struct jvm_access *access)
{
	_cleanup_(maps_deinit) struct maps maps = {0};
	struct planned_file *plan =
		planned_files_get(&counter->plans, access->libjvm->fd, USE_AS_LIBJVM, access);

	if (!plan)
		return -ENOMEM;

	struct counted_file file = {
		plan, .first_site_address = access->load_bias + plan->first_site_address,
		.since_ns = jvm->since_ns};

	/* Each JVM may know the file by another path, and its libraries lie beside that. */
	maps_read(access->process, &maps);

	const struct mapping *mapping = maps_find(&maps, file.first_site_address);

	if (mapping) {
		file.device = mapping->device;
		file.inode = mapping->inode;
	}
	return append(counter, jvm, file, mapping ? mapping->path : access->libjvm_path, NULL);
}

/* A breakpoint splits no mapping, but mprotect() may have. */
static uint64_t first_site_in(const struct mapping *mapping, const struct planned_file *plan)
{
	uint64_t offset =
		plan->sites.count ? plan->sites.items[0].file_offset - mapping->offset : 0;

	return offset < mapping->end - mapping->start ? mapping->start + offset : 0;
}

/* A library that was closed and opened again is at a new address. */
static bool update_known(struct malloc_counter *counter, struct counted_jvm *jvm,
			 const struct mapping *mapping, enum file_use use)
{
	array_for_each(file, &jvm->files) {
		size_t index = file - jvm->files.items;

		if (file->device != mapping->device || file->inode != mapping->inode ||
		    (index && file->plan->use != use))
			continue;

		uint64_t address = first_site_in(mapping, file->plan);
		int64_t error = jvm->counts->files[index].error;

		if (index && address &&
		    (address != file->first_site_address || error == -ESTALE || error == -EXDEV)) {
			file->first_site_address = address;
			libraries_submit(counter, jvm, index);
		}
		return true;
	}
	return false;
}

static void consider(struct malloc_counter *counter, struct counted_jvm *jvm,
		     const struct jvm_access *access, const struct mapping *mapping,
		     const char *name, int64_t since_ns)
{
	enum file_use use = name ? USE_AS_ALLOCATOR : USE_FOR_API;

	if (update_known(counter, jvm, mapping, use))
		return;

	_cleanup_close_ int fd = mapping_open(access->process, mapping);
	struct planned_file *plan =
		fd < 0 ? NULL : planned_files_get(&counter->plans, fd, use, access);

	/* These two mean that it was unmapped meanwhile. */
	if (!plan && name && fd != -ENOENT && fd != -ESRCH && !take_value(jvm->told_unopened, true))
		counter_gap(counter, jvm, GAP_UNSUPPORTED, UNKNOWN,
			    "the allocations of %s are not counted: %s", mapping->path,
			    strerror(fd < 0 ? -fd : ENOMEM));
	if (!plan)
		return;

	struct counted_file file = {
		plan,	 NULL, NULL, mapping->device, mapping->inode, first_site_in(mapping, plan),
		since_ns};
	bool is_wanted = file.first_site_address &&
			 (plan->sites.count || plan->sites.missed || plan->problem.text[0]);

	if (is_wanted && jvm->files.count < MALLOC_FILES) {
		int error = append(counter, jvm, file, mapping->path, name);

		counter_check(counter, error);
		if (!error)
			libraries_submit(counter, jvm, jvm->files.count - 1);
		return;
	}
	if (is_wanted && !take_value(jvm->told_files, true))
		counter_gap(counter, jvm, GAP_MAP_FULL, UNKNOWN,
			    "the allocations of only %d libraries are counted, and not those of %s",
			    MALLOC_FILES, mapping->path);
	planned_file_release(&counter->plans, plan);
}

/*
 * The kernel removes perf-event uprobes one at a time, in 0.1 s each, and a hot one waits its turn.
 * The JDK's libraries have about a hundred, which no budget could answer for.
 */
static bool is_left_out(const struct malloc_counter *counter, const struct counted_jvm *jvm,
			const char *path, const char *name)
{
	return counter->options->mode == MALLOC_GOVERNED && !counter->program.multi &&
	       name == jdk_library_package(path, jvm->files.items[0].path);
}

void libraries_scan(struct malloc_counter *counter, struct counted_jvm *jvm, uint64_t address,
		    int64_t since_ns)
{
	_cleanup_(maps_deinit) struct maps maps = {0};
	struct jvm_access access;

	if (!jvm->counts || !tracer_access(jvm->identity, &access) || !access.may_probe ||
	    maps_read(access.process, &maps) != 0)
		return;
	array_for_each(mapping, &maps) {
		if (!mapping->executable || !mapping->inode ||
		    (address && address - mapping->start >= mapping->end - mapping->start))
			continue;

		const char *name = libraries_name_of(counter, jvm, mapping->path);

		if (name && !is_left_out(counter, jvm, mapping->path, name))
			consider(counter, jvm, &access, mapping, name, since_ns);
		else if (name && !take_value(jvm->told_left_out, true))
			counter_gap(
				counter, jvm, GAP_UNSUPPORTED, UNKNOWN,
				"with perf-event uprobes, only --malloc exact and live count a young JVM, and the JDK's own libraries");
		consider(counter, jvm, &access, mapping, NULL, since_ns);
	}
}
