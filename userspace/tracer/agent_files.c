#include "tracer/agent_files.h"

#include <sys/eventfd.h>
#include <utlist.h>

#include "event/instrument.h"
#include "hotspot/agent_file.h"
#include "util/clock.h"
#include "util/hash.h"

/* A JVM that attaches more than this many different files gets a gap for the rest. */
#define FILE_LIMIT 1024

struct file_job {
	struct job job;
	struct agent_file *file;
	int done_fd;
	bool is_read; /* set by the thread that reads it */
	/* The model knows whose file it is once the startup has returned. */
	bool has_returned;
	/* A failed startup's node is freed, and a later startup has taken its address. */
	bool is_superseded;
	uint32_t thread;
	uint64_t frame, handle;
	struct file_job *prev, *next;
};

struct seen_file {
	uint64_t key;
	unsigned count;
};

static void report_limit(struct agent_files *files)
{
	jvm_report_minor_gap(files->jvm, GAP_MAP_FULL,
			     "too many agent files; further ones are not read");
}

/* How often this key came before, or -1 if there is no room to tell. */
static int count_earlier(struct agent_files *files, uint64_t key)
{
	array_for_each(seen, &files->seen)
		if (seen->key == key)
			return seen->count++;
	/* One entry past the limit is the note that it was reported. */
	if (files->seen.count > FILE_LIMIT ||
	    array_push(&files->seen, ((struct seen_file){key, 1})) != 0)
		return -1;
	if (files->seen.count <= FILE_LIMIT)
		return 0;
	report_limit(files);
	return -1;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strlen(text) + 1) : hash;
}

/* However often a native library is commanded, it is one file. */
static bool is_new_library(struct agent_files *files, const struct library_ref *library)
{
	return count_earlier(files, hash_text(HASH_SEED, library->path ?: library->name)) == 0;
}

static void run_job(struct job *job)
{
	struct file_job *file_job = container_of(job, struct file_job, job);
	int done_fd = file_job->done_fd;

	agent_file_read(file_job->file);
	__atomic_store_n(&file_job->is_read, true, __ATOMIC_RELEASE);
	eventfd_write(done_fd, 1);
}

/* Takes over the file, which is NULL if there was no memory to open it. */
static void submit(struct agent_files *files, struct file_job details)
{
	struct file_job *job = details.file ? malloc(sizeof(*job)) : NULL;

	if (!job) {
		agent_file_free(details.file);
		reporter_check(files->jvm->reporter, -ENOMEM);
		return;
	}
	*job = details;
	job->job.run = run_job;
	job->done_fd = files->readers->done_fd;
	DL_APPEND(files->jobs, job);
	workers_submit(&files->readers->workers, &job->job);
}

/* Reads the process and its files, and changes nothing of ours. */
static int open_called_file(const struct process *process, int major,
			    const struct observation *call, unsigned repeat,
			    struct agent_file **ret)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	_cleanup_(maps_deinit) struct maps maps = {0};
	const struct agent_file_target target = {process, &memory, &maps, major};

	/* If the JVM is gone, the file's state comes out as unknown. */
	if (memory_open(process, &memory) == 0)
		maps_read(process, &maps);
	return agent_file_open_observed(&target, &call->startup, call->time_ns, repeat, ret);
}

void agent_files_on_call(struct agent_files *files, const struct observation *call)
{
	const struct startup_request *startup = &call->startup;
	const char *path = startup->library.path;
	bool is_java = library_is_instrument(path ? NULL : startup->library.name, path);
	struct file_job *job;

	DL_FOREACH(files->jobs, job)
		job->is_superseded |= job->file->node == startup->node;
	if (!is_java && !is_new_library(files, &startup->library))
		return;

	int repeat = count_earlier(
		files, ~hash_text(hash_text(HASH_SEED, startup->library.name), startup->options));

	if (repeat == FILE_LIMIT)
		report_limit(files);
	if (repeat < 0 || repeat >= FILE_LIMIT)
		return;

	const struct libjvm_analysis *analysis = files->jvm->analysis;
	struct file_job details = {
		.thread = call->thread, .frame = call->frame, .handle = startup->library.handle};

	open_called_file(&files->jvm->process, analysis ? analysis->facts.major : 0, call, repeat,
			 &details.file);
	submit(files, details);
}

void agent_files_on_return(struct agent_files *files, uint32_t thread, uint64_t frame)
{
	struct file_job *job;

	DL_FOREACH(files->jobs, job)
		job->has_returned |= job->thread == thread && job->frame == frame;
	agent_files_deliver(files, false);
}

void agent_files_on_recovery(struct agent_files *files, const struct inspection_target *inspected,
			     const struct recovered_state *state)
{
	const struct agent_file_target target = {&files->jvm->process, inspected->memory,
						 inspected->maps,
						 files->jvm->analysis->facts.major};

	for (size_t i = 0; i < state->startup_count; i++) {
		const struct recovered_startup *startup = &state->startups[i];
		struct file_job details = {.has_returned = true, .handle = startup->library.handle};

		if (startup->jar ? count_earlier(files, startup->node) != 0
				 : !is_new_library(files, &startup->library))
			continue;
		agent_file_open_recovered(&target, state, i, &details.file);
		submit(files, details);
	}
}

static void deliver(struct jvm *jvm, const struct file_job *job)
{
	const struct agent_file *file = job->file;
	int64_t time_ns = jvm->end_ns ?: clock_wall_ns();

	if (!job->is_superseded)
		jvm_observe(jvm, &(struct observation){OBSERVED_AGENT_FILE, time_ns,
						       .file = agent_file_facts(file)});
	if (file->unload != UNLOAD_FUNCTION_UNKNOWN)
		jvm_observe(jvm, &(struct observation){
					 OBSERVED_UNLOAD_FUNCTION, time_ns,
					 .unload = {{.handle = job->handle, .path = file->path},
						    file->unload == UNLOAD_FUNCTION_DEFINED}});
}

static void drop_job(struct agent_files *files, struct file_job *job)
{
	DL_DELETE(files->jobs, job);
	agent_file_free(job->file);
	free(job);
}

void agent_files_deliver(struct agent_files *files, bool all)
{
	struct file_job *job, *next;

	DL_FOREACH_SAFE(files->jobs, job, next) {
		if ((all || job->has_returned) &&
		    __atomic_load_n(&job->is_read, __ATOMIC_ACQUIRE)) {
			deliver(files->jvm, job);
			drop_job(files, job);
		}
	}
}

void agent_files_deinit(struct agent_files *files)
{
	while (files->jobs)
		drop_job(files, files->jobs);
	array_deinit(&files->seen);
}
