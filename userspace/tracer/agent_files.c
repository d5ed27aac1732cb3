/* Has each agent's file read on another thread, so that no hashing holds up the ring. */
#include <sys/eventfd.h>
#include <utlist.h>

#include "event/instrument.h"
#include "hotspot/agent_file.h"
#include "tracer/internal.h"
#include "util/clock.h"
#include "util/hash.h"

/* A JVM that attaches more than this many different files gets a gap for the rest. */
#define FILE_LIMIT 1024

struct file_job {
	struct job job;
	struct agent_file *file;
	int done_fd;
	bool is_read; /* set by the hashing thread */
	/* The model knows whose file it is once the startup has returned. */
	bool has_returned;
	/* A failed startup's record is freed, and a later startup has taken its address. */
	bool is_superseded;
	uint32_t thread;
	uint64_t frame, handle;
	struct file_job *prev, *next;
};

struct seen_file {
	uint64_t key;
	unsigned count;
	UT_hash_handle hh;
};

static void report_limit(struct jvm *jvm)
{
	const struct observation gap = {
		.kind = OBSERVED_GAP,
		.time_ns = clock_wall_ns(),
		.gap = {.reason = GAP_MAP_FULL,
			.duration_ns = UNKNOWN,
			.count = UNKNOWN,
			.detail = "too many agent files; further ones are not read",
			.spares_agents = true},
	};

	jvm_observe(jvm, &gap);
}

/* How often this key came before, or -1 if there is no room to tell. */
static int count_sighting(struct jvm *jvm, uint64_t key)
{
	struct seen_file *seen;

	HASH_FIND(hh, jvm->seen_files, &key, sizeof(key), seen);
	if (seen)
		return seen->count++;
	/* One entry past the limit is the note that it was reported. */
	seen = HASH_COUNT(jvm->seen_files) <= FILE_LIMIT ? calloc(1, sizeof(*seen)) : NULL;
	if (!seen)
		return -1;
	*seen = (struct seen_file){.key = key, .count = 1};
	HASH_ADD(hh, jvm->seen_files, key, sizeof(key), seen);
	if (!table_added(seen)) {
		free(seen);
		return -1;
	}
	if (HASH_COUNT(jvm->seen_files) <= FILE_LIMIT)
		return 0;
	report_limit(jvm);
	return -1;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return text ? hash_bytes(hash, text, strlen(text) + 1) : hash;
}

/* However often a native library is commanded, it is one file. */
static bool is_new_library(struct jvm *jvm, const struct library_ref *library)
{
	return count_sighting(jvm, hash_text(HASH_SEED, library->path ?: library->name)) == 0;
}

static void run_job(struct job *job)
{
	struct file_job *file_job = container_of(job, struct file_job, job);
	int done_fd = file_job->done_fd;

	agent_file_read(file_job->file);
	__atomic_store_n(&file_job->is_read, true, __ATOMIC_RELEASE);
	eventfd_write(done_fd, 1);
}

static void submit(struct jvm *jvm, struct agent_file *file, struct file_job details)
{
	struct file_job *job = malloc(sizeof(*job));

	if (!job) {
		agent_file_free(file);
		tracer_check(jvm->tracer, -ENOMEM);
		return;
	}
	*job = details;
	job->job.run = run_job;
	job->file = file;
	job->done_fd = jvm->tracer->hashed_fd;
	DL_APPEND(jvm->file_jobs, job);
	workers_submit(&jvm->tracer->hashers, &job->job);
}

static int major_of(const struct jvm *jvm)
{
	return jvm->libjvm ? jvm->libjvm->facts.major : 0;
}

static void open_observed(struct jvm *jvm, const struct observation *call, unsigned repeat)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	_cleanup_(maps_deinit) struct maps maps = {0};
	const struct agent_file_target target = {&jvm->process, &memory, &maps, major_of(jvm)};
	struct agent_file *file;

	/* If the JVM is gone, the file's state comes out as unknown. */
	if (memory_open(&jvm->process, &memory) == 0)
		maps_read(&jvm->process, &maps);

	int error = agent_file_open_observed(&target, &call->startup, call->time_ns, repeat, &file);

	tracer_check(jvm->tracer, error);
	if (!error)
		submit(jvm, file,
		       (struct file_job){.thread = call->thread,
					 .frame = call->frame,
					 .handle = call->startup.library.handle});
}

void agent_files_on_call(struct jvm *jvm, const struct observation *call)
{
	const struct startup_request *startup = &call->startup;
	bool is_java = library_is_instrument(startup->library.name, startup->library.path);
	struct file_job *job;

	DL_FOREACH(jvm->file_jobs, job)
		job->is_superseded |= job->file->record == startup->record;
	if (!is_java && !is_new_library(jvm, &startup->library))
		return;

	int repeat = count_sighting(
		jvm, ~hash_text(hash_text(HASH_SEED, startup->library.name), startup->options));

	if (repeat >= 0 && repeat < FILE_LIMIT)
		open_observed(jvm, call, repeat);
	else if (repeat == FILE_LIMIT)
		report_limit(jvm);
}

void agent_files_on_return(struct jvm *jvm, uint32_t thread, uint64_t frame)
{
	struct file_job *job;

	DL_FOREACH(jvm->file_jobs, job)
		job->has_returned |= job->thread == thread && job->frame == frame;
	agent_files_deliver(jvm, false);
}

void agent_files_on_recovery(struct jvm *jvm, const struct inspection_target *inspected,
			     const struct recovered_state *state)
{
	const struct agent_file_target target = {&jvm->process, inspected->memory, inspected->maps,
						 major_of(jvm)};

	for (size_t i = 0; i < state->startup_count; i++) {
		const struct recovered_startup *startup = &state->startups[i];
		struct agent_file *file;

		if (startup->jar ? count_sighting(jvm, startup->record) != 0
				 : !is_new_library(jvm, &startup->library))
			continue;

		int error = agent_file_open_recovered(&target, state, i, &file);

		tracer_check(jvm->tracer, error);
		if (!error)
			submit(jvm, file,
			       (struct file_job){.has_returned = true,
						 .handle = startup->library.handle});
	}
}

static void deliver(struct jvm *jvm, const struct file_job *job)
{
	const struct agent_file *file = job->file;
	int64_t time_ns = jvm->has_ended ? jvm->exit.time_ns : clock_wall_ns();

	if (!job->is_superseded)
		jvm_observe(jvm, &(struct observation){OBSERVED_AGENT_FILE, time_ns,
						       .file = agent_file_facts(file)});
	if (file->unload != UNLOAD_FUNCTION_UNKNOWN)
		jvm_observe(jvm, &(struct observation){
					 OBSERVED_UNLOAD_FUNCTION, time_ns,
					 .unload = {{.handle = job->handle, .path = file->path},
						    file->unload == UNLOAD_FUNCTION_DEFINED}});
}

static void drop_job(struct jvm *jvm, struct file_job *job)
{
	DL_DELETE(jvm->file_jobs, job);
	agent_file_free(job->file);
	free(job);
}

void agent_files_deliver(struct jvm *jvm, bool all)
{
	struct file_job *job, *next;

	DL_FOREACH_SAFE(jvm->file_jobs, job, next) {
		if ((all || job->has_returned) &&
		    __atomic_load_n(&job->is_read, __ATOMIC_ACQUIRE)) {
			deliver(jvm, job);
			drop_job(jvm, job);
		}
	}
}

/* No job of this JVM may still be running. */
void agent_files_forget(struct jvm *jvm)
{
	while (jvm->file_jobs)
		drop_job(jvm, jvm->file_jobs);
	table_free_all(jvm->seen_files, free);
}

static int on_hashed(struct loop_source *source)
{
	struct tracer *tracer = container_of(source, struct tracer, on_hashed);
	struct jvm *jvm, *next;
	eventfd_t count;

	eventfd_read(tracer->hashed_fd, &count);
	DL_FOREACH_SAFE(tracer->jvms, jvm, next) {
		agent_files_deliver(jvm, jvm->has_ended);
		jvm_release_if_over(jvm);
	}
	return tracer_settle(tracer);
}

int agent_files_init(struct tracer *tracer)
{
	tracer->hashed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (tracer->hashed_fd < 0)
		return -errno;
	return loop_add(tracer->loop, &tracer->on_hashed, tracer->hashed_fd, on_hashed);
}
