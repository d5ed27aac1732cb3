#include "memory/count/libraries.h"

#include <fnmatch.h>
#include <utlist.h>

#include "hotspot/memory/jdk_libraries.h"
#include "hotspot/memory/system_libraries.h"
#include "memory/count/jobs.h"
#include "util/text.h"

/* Bound what a JVM can make us keep. */
#define AGENT_LIMIT 256
#define CANDIDATE_LIMIT 2048
#define SCAN_LIMIT 256
#define SEEN_LIMIT 1024
/* A perf-event uprobe takes 0.1 s to remove. */
#define SLOW_SITE_LIMIT 32

static const struct malloc_sites no_sites;

static void file_deinit(struct libraries *libraries, struct counted_file *file)
{
	planned_file_release(libraries->plans, file->plan);
	free(file->path);
	free(file->name);
}

static void drop_first_candidate(struct libraries *libraries)
{
	struct candidate *first = libraries->candidates;

	DL_DELETE(libraries->candidates, first);
	libraries->candidate_count--;
	planned_file_release(libraries->plans, first->guess);
	free(first);
}

void libraries_stop(struct libraries *libraries)
{
	libraries->is_stopped = true;
	helper_queue_cancel(libraries->helpers, &libraries->queue);
	helper_queue_cancel(libraries->helpers, &libraries->maps_queue);
	array_deinit(&libraries->scans);
	while (libraries->candidates)
		drop_first_candidate(libraries);
}

void libraries_restart_coverage(struct libraries *libraries)
{
	const struct jvm_counts *counts = libraries->jvm->counts;

	for (size_t i = 0; i < libraries->files.count; i++) {
		struct counted_file *file = &libraries->files.items[i];

		file->since_ns = clock_monotonic_ns();
		file->armed_before_ns =
			counts ? file_armed_ns(&counts->files[i], file->since_ns) : 0;
	}
}

void libraries_release(struct libraries *libraries)
{
	libraries_stop(libraries);
	array_for_each(file, &libraries->files)
		file_deinit(libraries, file);
	array_deinit(&libraries->files);
	path_list_deinit(&libraries->agent_paths);
	path_list_deinit(&libraries->seen_paths);
	catalogue_put(libraries->catalogue, libraries->libjvm);
}

static bool glob_matches(const char *glob, const char *path)
{
	return fnmatch(glob, strchr(glob, '/') ? path : text_basename(path), 0) == 0;
}

static void note_seen(struct libraries *libraries, const char *path)
{
	if (libraries->jvm->options->allocators.count > 0)
		libraries->has_unseen_paths |= libraries->seen_paths.count == SEEN_LIMIT ||
					       path_list_add(&libraries->seen_paths, path) != 0;
}

void libraries_describe_unmatched(const struct libraries *libraries, struct buffer *out)
{
	const struct path_list *seen = &libraries->seen_paths;
	bool has_slash = false;

	if (!seen->count || libraries->has_unseen_paths || libraries->has_unread)
		return;
	array_for_each(rule, &libraries->jvm->options->allocators) {
		if (array_find(path, seen, glob_matches(rule->glob, *path)))
			continue;
		buffer_printf(out, "No library matches --allocator %s=%s. ", rule->name,
			      rule->glob);
		has_slash |= strchr(rule->glob, '/') != NULL;
	}
	for (size_t i = 0; out->size > 0 && i < seen->count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "It has loaded: ",
			      has_slash ? seen->items[i] : text_basename(seen->items[i]));
}

static const char *given_name_of(const struct libraries *libraries, const char *path)
{
	const char *name = text_basename(path);

	array_for_each(rule, &libraries->jvm->options->allocators)
		if (glob_matches(rule->glob, path))
			return rule->name;
	return jdk_library_package(path, libraries->files.items[0].path)
		       ?: (path_list_has(&libraries->agent_paths, path) ? name : NULL);
}

/* Without a budget, any other library is counted too, under its file's name. */
const char *libraries_name_of(const struct libraries *libraries, const char *path)
{
	bool is_counted = libraries->jvm->options->mode != MALLOC_GOVERNED &&
			  !system_library_is_never_probed(path) &&
			  !text_equals(path, libraries->files.items[0].path);

	return given_name_of(libraries, path) ?: is_counted ? text_basename(path) : NULL;
}

void libraries_submit(struct libraries *libraries, size_t index)
{
	struct counted_file *file = &libraries->files.items[index];
	const struct counted_jvm *jvm = libraries->jvm;

	if (!file->sites->count)
		return;
	file->request.target = (struct malloc_target){jvm->identity->pid, jvm->index, index,
						      file->request.target.fd};
	malloc_watchdog_beat(libraries->watchdog);

	int error = malloc_watchdog_add(libraries->watchdog, file->request, file->sites);

	/* A watchdog that has died is replaced, and given every file again. */
	if (error && error != -EPIPE)
		jvm->counts->files[index].error = error;
}

static void report_uncounted(struct libraries *libraries, const char *path, const char *why)
{
	counted_jvm_gap(libraries->jvm, GAP_UNSUPPORTED, UNKNOWN,
			"the allocations of %s are not counted: %s", path, why);
}

const char *libraries_describe_arming_error(int error)
{
	if (error == -ETXTBSY)
		return "it was overwritten in place";
	if (error == -EXDEV)
		return "its probes had no effect; it may have been closed, or rewritten in a container";
	if (error == -EDQUOT)
		return "placing its probes would cost more than --malloc-budget";
	return strerror(-error);
}

void libraries_report_errors(struct libraries *libraries)
{
	for (size_t i = 0; libraries->jvm->counts && i < libraries->files.count; i++) {
		struct counted_file *file = &libraries->files.items[i];
		int error = libraries->jvm->counts->files[i].error;

		/* A library that was closed or a JVM that has ended shows in the coverage alone. */
		if (error && error != -ESTALE && error != -ESRCH &&
		    take_value(file->told_error, error) != error)
			report_uncounted(libraries, file->path,
					 libraries_describe_arming_error(error));
	}
}

/* Takes over the plan, also on failure. */
static int append(struct libraries *libraries, struct counted_file file, const char *path,
		  const char *name, const struct reason *problem)
{
	int error = text_replace(&file.path, path) ?: text_replace(&file.name, name);

	error = error ?: array_push(&libraries->files, file);
	if (error)
		file_deinit(libraries, &file);
	else if (!file.sites->count && problem->text[0])
		report_uncounted(libraries, path, problem->text);
	else if (file.sites->missed)
		counted_jvm_gap(libraries->jvm, GAP_UNSUPPORTED, file.sites->missed,
				"some places where %s allocates or frees cannot be probed", path);
	return error;
}

static void read_maps(struct libraries *libraries, const struct process *process,
		      void (*done)(struct helper_job *, int))
{
	struct helper_job *job = maps_job_new(process, done, libraries);

	if (!job) {
		counted_jvm_check(libraries->jvm, -ENOMEM);
		return;
	}
	/* A loader takes one library at a time, so the earlier ones are there by then. */
	container_of(job, struct maps_job, job)->awaited =
		take_value(libraries->last_load, (struct library_load){0});
	helper_submit(libraries->helpers, &libraries->maps_queue, job);
}

static void report_unscanned(struct libraries *libraries, int error)
{
	if (!take_value(libraries->told_unscanned, true))
		counted_jvm_gap(
			libraries->jvm, GAP_UNSUPPORTED, UNKNOWN,
			"some native memory is not counted until its memory map can be read: %s",
			strerror(-error));
}

/* If its analysis has failed, it has no sites. */
static void append_libjvm(struct libraries *libraries, const struct jvm_access *access,
			  const struct maps *maps)
{
	const struct reason *failure =
		libraries->libjvm_failure.text[0] ? &libraries->libjvm_failure : NULL;
	const struct libjvm_analysis *analysis = &libraries->libjvm->analysis;
	uint64_t address = access->load_bias + analysis->first_malloc_site;
	struct counted_file file = {
		.sites = failure ? &no_sites : &analysis->malloc_sites,
		.request = {.target.fd = libraries->libjvm->fd,
			    .first_site_address = address,
			    .modified_ns = analysis->malloc_modified_ns},
		.since_ns = libraries->jvm->since_ns,
	};

	/* Each JVM may know the file by another path, and its libraries lie beside that. */
	const struct mapping *mapping = maps_find(maps, address);

	if (mapping) {
		file.device = mapping->device;
		file.inode = mapping->inode;
	}
	counted_jvm_check(libraries->jvm,
			  append(libraries, file, mapping ? mapping->path : access->libjvm_path,
				 NULL, failure ?: &analysis->malloc_problem));
}

static void on_libjvm_located(struct helper_job *job, int error)
{
	struct maps_job *read = container_of(job, struct maps_job, job);
	struct libraries *libraries = read->owner;
	struct jvm_access access;

	if (error)
		report_unscanned(libraries, error);
	else if (tracer_access(libraries->jvm->identity, &access))
		append_libjvm(libraries, &access, &read->maps);
}

static void on_libjvm_analysed(struct helper_job *job, int error)
{
	struct libjvm_job *analysed = container_of(job, struct libjvm_job, job);
	struct libraries *libraries = analysed->owner;
	struct jvm_access access;

	if (error == -ETIMEDOUT) {
		if (!take_value(libraries->told_unanalysed, true))
			counted_jvm_gap(libraries->jvm, GAP_UNSUPPORTED, UNKNOWN,
					"native memory is not counted until %s can be read: %s",
					analysed->request.path, helper_describe_error(error));
		return;
	}
	if (error)
		reason_format(&libraries->libjvm_failure, "%s", helper_describe_error(error));
	else if (analysed->error)
		libraries->libjvm_failure = analysed->reason;
	else
		libjvm_analysis_take_malloc(&libraries->libjvm->analysis, &analysed->analysis);
	if (tracer_access(libraries->jvm->identity, &access))
		read_maps(libraries, access.process, on_libjvm_located);
}

void libraries_add_libjvm(struct libraries *libraries, const struct jvm_access *access)
{
	if (!libraries->libjvm) {
		libraries->catalogue = access->catalogue;
		libraries->libjvm = (struct catalogue_entry *)access->libjvm;
		libraries->libjvm->users++;
	}
	/* The last try is under way, or still hangs. */
	if (libraries->maps_queue.jobs || libraries->maps_queue.current)
		return;
	if (libraries->libjvm->analysis.parts & ANALYSIS_MALLOC ||
	    libraries->libjvm_failure.text[0]) {
		read_maps(libraries, access->process, on_libjvm_located);
		return;
	}
	if (libraries->queue.current)
		return;

	struct helper_job *job = libjvm_job_new(access, libraries->jvm->options->mode,
						on_libjvm_analysed, libraries);

	if (job)
		helper_submit(libraries->helpers, &libraries->queue, job);
	else
		counted_jvm_check(libraries->jvm, -ENOMEM);
}

bool libraries_are_analysing(const struct libraries *libraries,
			     const struct catalogue_entry *libjvm)
{
	return libraries->libjvm == libjvm && !libraries->files.count && libraries->queue.jobs;
}

/* A breakpoint splits no mapping, but mprotect() may have. */
static uint64_t first_site_in(const struct mapping *mapping, const struct planned_file *plan)
{
	uint64_t offset =
		plan->sites.count ? plan->sites.items[0].file_offset - mapping->offset : 0;

	return offset < mapping->end - mapping->start ? mapping->start + offset : 0;
}

/* A library that was closed and opened again is at a new address. */
static bool update_known(struct libraries *libraries, const struct mapping *mapping,
			 enum file_use use)
{
	array_for_each(file, &libraries->files) {
		size_t index = file - libraries->files.items;

		if (file->device != mapping->device || file->inode != mapping->inode ||
		    (index && file->plan->use != use))
			continue;

		uint64_t address = index ? first_site_in(mapping, file->plan) : 0;
		int64_t error = libraries->jvm->counts->files[index].error;

		if (address && (address != file->request.first_site_address || error == -ESTALE ||
				error == -EXDEV)) {
			file->request.first_site_address = address;
			libraries_submit(libraries, index);
		}
		return true;
	}
	return false;
}

static void add_library(struct libraries *libraries, const struct candidate *candidate,
			struct library_job *read)
{
	const struct mapping *mapping = &candidate->mapping;
	const char *name = candidate->use == USE_AS_ALLOCATOR
				   ? libraries_name_of(libraries, mapping->path)
				   : NULL;
	struct planned_file *plan =
		read->error ? NULL
			    : planned_files_get(libraries->plans, &read->plan, &read->job.path_fd);

	/* These two mean that it was unmapped meanwhile. */
	if (!plan && name && read->error != -ENOENT && read->error != -ESRCH &&
	    !take_value(libraries->told_unopened, true))
		report_uncounted(libraries, mapping->path, strerror(-read->error ?: ENOMEM));
	if (!plan)
		return;

	struct counted_file file = {
		.plan = plan,
		.sites = &plan->sites,
		.request = {.target.fd = plan->fd,
			    .first_site_address = first_site_in(mapping, plan),
			    .modified_ns = plan->modified_ns},
		.device = mapping->device,
		.inode = mapping->inode,
		.since_ns = candidate->since_ns,
	};
	bool is_wanted = file.request.first_site_address &&
			 (plan->sites.count || plan->sites.missed || plan->problem.text[0]);

	if (is_wanted && name && libraries->has_slow_probes &&
	    plan->sites.count > SLOW_SITE_LIMIT && !given_name_of(libraries, mapping->path)) {
		counted_jvm_gap(
			libraries->jvm, GAP_UNSUPPORTED, UNKNOWN,
			"with perf-event uprobes, %s has too many calls to be counted unless --allocator names it",
			mapping->path);
		file.sites = &no_sites;
	}
	if (is_wanted && libraries->files.count < MALLOC_FILES) {
		int error = append(libraries, file, mapping->path, name, &plan->problem);

		counted_jvm_check(libraries->jvm, error);
		if (!error)
			libraries_submit(libraries, libraries->files.count - 1);
		return;
	}
	if (is_wanted && !take_value(libraries->told_files, true))
		counted_jvm_gap(
			libraries->jvm, GAP_MAP_FULL, UNKNOWN,
			"the allocations of only %d libraries are counted, and not those of %s",
			MALLOC_FILES, mapping->path);
	planned_file_release(libraries->plans, plan);
}

static void on_library_read(struct helper_job *job, int error);

static void read_next_candidate(struct libraries *libraries)
{
	struct jvm_access access;

	while (libraries->candidates && !libraries->queue.jobs) {
		struct candidate *next = libraries->candidates;

		if (!tracer_access(libraries->jvm->identity, &access) ||
		    update_known(libraries, &next->mapping, next->use)) {
			drop_first_candidate(libraries);
			continue;
		}
		next->guess = planned_files_guess(libraries->plans, next->mapping.inode, next->use);

		struct helper_job *job = library_job_new(access.process, &next->mapping, next->use,
							 libraries->jvm->options->mode, next->guess,
							 on_library_read, libraries);

		if (job) {
			helper_submit(libraries->helpers, &libraries->queue, job);
		} else {
			counted_jvm_check(libraries->jvm, -ENOMEM);
			drop_first_candidate(libraries);
		}
	}
}

static void on_library_read(struct helper_job *job, int error)
{
	struct library_job *read = container_of(job, struct library_job, job);
	struct libraries *libraries = read->owner;

	libraries->has_unread |= error != 0;
	if (!error)
		add_library(libraries, libraries->candidates, read);
	else if (!take_value(libraries->told_unread, true))
		counted_jvm_gap(
			libraries->jvm, GAP_UNSUPPORTED, UNKNOWN,
			"the allocations of %s, and maybe of other libraries, are not counted until it can be read: %s",
			libraries->candidates->mapping.path, helper_describe_error(error));
	drop_first_candidate(libraries);
	read_next_candidate(libraries);
}

static void consider(struct libraries *libraries, const struct mapping *mapping, enum file_use use,
		     int64_t since_ns)
{
	struct candidate *candidate;

	if (update_known(libraries, mapping, use))
		return;
	/* The first may have been unmapped under its job, and then mapped again. */
	DL_FOREACH(libraries->candidates, candidate)
		if (candidate != libraries->candidates && candidate->use == use &&
		    candidate->mapping.start == mapping->start &&
		    candidate->mapping.end == mapping->end &&
		    mapping_same_file(&candidate->mapping, mapping))
			return;
	if (libraries->candidate_count == CANDIDATE_LIMIT) {
		if (!take_value(libraries->told_candidates, true))
			counted_jvm_gap(
				libraries->jvm, GAP_MAP_FULL, UNKNOWN,
				"too many libraries wait to be read, so the allocations of some are not counted");
		return;
	}
	candidate = malloc(sizeof(*candidate) + strlen(mapping->path) + 1);
	if (!candidate) {
		counted_jvm_check(libraries->jvm, -ENOMEM);
		return;
	}
	*candidate = (struct candidate){*mapping, use, since_ns};
	candidate->mapping.path = strcpy((char *)(candidate + 1), mapping->path);
	DL_APPEND(libraries->candidates, candidate);
	libraries->candidate_count++;
}

static bool is_left_out(const struct libraries *libraries, const char *path, const char *name)
{
	return libraries->has_slow_probes && libraries->jvm->options->mode == MALLOC_GOVERNED &&
	       name == jdk_library_package(path, libraries->files.items[0].path);
}

static void scan_maps(struct libraries *libraries, const struct maps *maps, const struct scan *scan)
{
	array_for_each(mapping, maps) {
		if (!mapping->executable || !mapping->inode || mapping->end <= scan->start ||
		    mapping->start >= scan->end)
			continue;

		const char *name = libraries_name_of(libraries, mapping->path);

		note_seen(libraries, mapping->path);
		if (name && !is_left_out(libraries, mapping->path, name))
			consider(libraries, mapping, USE_AS_ALLOCATOR, scan->since_ns);
		else if (name && !take_value(libraries->told_left_out, true))
			counted_jvm_gap(libraries->jvm, GAP_UNSUPPORTED, UNKNOWN,
					GAP_OF_SLOW_PROBES
					"a newly started JVM, and the JDK's own libraries");
		consider(libraries, mapping, USE_FOR_API, scan->since_ns);
	}
}

static void on_maps_read(struct helper_job *job, int error);

static void begin_scans(struct libraries *libraries)
{
	struct jvm_access access;

	if (libraries->maps_queue.jobs || !libraries->scans.count ||
	    !tracer_access(libraries->jvm->identity, &access))
		return;
	libraries->scans_begun = libraries->scans.count;
	read_maps(libraries, access.process, on_maps_read);
}

static void on_maps_read(struct helper_job *job, int error)
{
	struct maps_job *read = container_of(job, struct maps_job, job);
	struct libraries *libraries = read->owner;
	struct scan *scans = libraries->scans.items;
	size_t served = libraries->scans_begun;

	libraries->has_unread |= error != 0;
	if (error)
		report_unscanned(libraries, error);
	for (size_t i = 0; !error && i < served; i++)
		scan_maps(libraries, &read->maps, &scans[i]);
	libraries->scans.count -= served;
	memmove(scans, scans + served, libraries->scans.count * sizeof(*scans));
	read_next_candidate(libraries);
	begin_scans(libraries);
}

void libraries_scan(struct libraries *libraries, const struct library_load *load, int64_t since_ns)
{
	struct scan scan = {load ? load->start : 0, load ? load->end : UINT64_MAX, since_ns};
	struct jvm_access access;

	if (!libraries->jvm->counts || libraries->is_stopped ||
	    !tracer_access(libraries->jvm->identity, &access) || !access.may_probe)
		return;
	/* Beyond the limit, the last one that waits takes in every mapping. */
	if (libraries->scans.count > libraries->scans_begun + SCAN_LIMIT)
		scan = (struct scan){0, UINT64_MAX,
				     libraries->scans.items[--libraries->scans.count].since_ns};
	counted_jvm_check(libraries->jvm, array_push(&libraries->scans, scan));
	if (load)
		libraries->last_load = *load;
	begin_scans(libraries);
}

void libraries_retry(struct libraries *libraries)
{
	if (!libraries->queue.current && !libraries->maps_queue.current &&
	    take_value(libraries->has_unread, false))
		libraries_scan(libraries, NULL, libraries->jvm->since_ns);
}

int libraries_add_agent(struct libraries *libraries, const char *path, int64_t since_ns)
{
	size_t count = libraries->agent_paths.count;
	int error = path && count < AGENT_LIMIT ? path_list_add(&libraries->agent_paths, path) : 0;

	/* It was mapped before we knew what it is. */
	if (libraries->agent_paths.count > count)
		libraries_scan(libraries, NULL, since_ns);
	return error;
}
