#include "tracer/agent_file_jobs.h"

#include <fcntl.h>

#include "util/file.h"

/* Of one JVM. Sparse files cost it nothing, and would keep us hashing for hours. */
#define HASHED_BYTES_LIMIT (1LL << 30)

struct file_job {
	struct helper_job job;
	struct agent_file_jobs *jobs;
	struct agent_file *file, **ret;

	struct agent_request *request; /* to open */
	int major;

	int path_fd; /* to read, into `read`: that is the helper's, and `file` stays ours */
	struct agent_file read;
};

static struct file_job *job_of(struct helper_job *job)
{
	return container_of(job, struct file_job, job);
}

static void release(struct helper_job *base)
{
	struct file_job *job = job_of(base);

	agent_request_free(job->request);
	agent_file_free(job->file);
	manifest_deinit(&job->read.manifest);
	free(job);
}

static void report_unread(struct agent_file_jobs *jobs, const struct agent_file *file, int error)
{
	struct reason detail;

	reason_format(&detail, "%.160s is not read: %s", file->path ?: "an agent's file",
		      helper_describe_error(error));
	if (!take_value(jobs->has_reported_stall, true))
		jvm_report_minor_gap(jobs->jvm, GAP_UNSUPPORTED, detail.text);
}

static void run_read(struct helper_job *base)
{
	struct file_job *job = job_of(base);

	job->read.fd = file_reopen_regular(job->path_fd);
	agent_file_read(&job->read);
}

static void on_read(struct helper_job *base, int error)
{
	struct file_job *job = job_of(base);
	struct agent_file *file = *job->ret = take_ptr(job->file);

	if (error) {
		report_unread(job->jobs, file, error);
		return;
	}
	memcpy(file->sha256, job->read.sha256, sizeof(file->sha256));
	file->manifest = take_value(job->read.manifest, (struct manifest){0});
	file->unload = job->read.unload;
}

static bool may_hash(struct agent_file_jobs *jobs, int64_t size)
{
	bool was_within = jobs->hashed_bytes <= HASHED_BYTES_LIMIT;

	if (size <= AGENT_FILE_LIMIT)
		jobs->hashed_bytes += size;
	if (was_within && jobs->hashed_bytes > HASHED_BYTES_LIMIT)
		jvm_report_minor_gap(
			jobs->jvm, GAP_MAP_FULL,
			"its agents' files have over 1 GiB; further ones are not hashed");
	return jobs->hashed_bytes <= HASHED_BYTES_LIMIT;
}

static int submit_read(struct file_job *opened)
{
	struct agent_file_jobs *jobs = opened->jobs;
	struct file_job *job = malloc(sizeof(*job));

	if (!job)
		return -ENOMEM;
	*job = (struct file_job){.jobs = jobs, .file = take_ptr(opened->file), .ret = opened->ret};
	job->read = (struct agent_file){.is_jar = job->file->is_jar,
					.status = job->file->status,
					.skips_hash = !may_hash(jobs, job->file->status.st_size)};
	helper_job_init(&job->job, NULL, run_read, on_read, release);
	job->job.process.uid = jobs->jvm->process.uid;
	job->path_fd = helper_job_keep_fd(&job->job, opened->job.path_fd);
	helper_submit(jobs->jvm->helpers, &jobs->reading, &job->job);
	return 0;
}

static void run_open(struct helper_job *base)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	_cleanup_(maps_deinit) struct maps maps = {0};
	struct file_job *job = job_of(base);
	const struct agent_file_target target = {&base->process, &memory, &maps, job->major};

	/* If the JVM is gone, the file's state comes out as unknown. */
	if (memory_open(&base->process, &memory) == 0)
		maps_read(&base->process, &maps);
	if (agent_file_open(&target, job->request, &job->file) != 0 || job->file->fd < 0)
		return;
	base->path_fd = open(file_path_of_fd(job->file->fd).text, O_PATH | O_CLOEXEC);
	closep(&job->file->fd);
}

static void on_opened(struct helper_job *base, int error)
{
	struct file_job *job = job_of(base);
	struct reporter *reporter = job->jobs->jvm->reporter;
	const struct agent_file_target nowhere = {&PROCESS_NONE, .maps = &(struct maps){0}};

	if (error) {
		reporter_check(reporter, agent_file_open(&nowhere, job->request, job->ret));
		if (*job->ret)
			report_unread(job->jobs, *job->ret, error);
	} else if (job->file && base->path_fd < 0) {
		*job->ret = take_ptr(job->file);
	} else {
		reporter_check(reporter, job->file ? submit_read(job) : -ENOMEM);
	}
}

int agent_file_jobs_submit(struct agent_file_jobs *jobs, struct agent_request *request,
			   struct agent_file **ret)
{
	struct file_job *job = request ? malloc(sizeof(*job)) : NULL;
	struct jvm *jvm = jobs->jvm;

	if (!job) {
		agent_request_free(request);
		return -ENOMEM;
	}
	*job = (struct file_job){.jobs = jobs,
				 .ret = ret,
				 .request = request,
				 .major = jvm->analysis ? jvm->analysis->facts.major : 0};
	helper_job_init(&job->job, &jvm->process, run_open, on_opened, release);
	helper_submit(jvm->helpers, &jobs->opening, &job->job);
	return 0;
}

void agent_file_jobs_cancel(struct agent_file_jobs *jobs)
{
	helper_queue_cancel(jobs->jvm->helpers, &jobs->opening);
	helper_queue_cancel(jobs->jvm->helpers, &jobs->reading);
}
