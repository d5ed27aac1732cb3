#include "tracer/names_job.h"

#include "util/text.h"

struct names_job {
	struct helper_job job;
	struct cgroup cgroup;
	struct jvm_names_reading reading;
	struct jvm *jvm;
};

static struct names_job *job_of(struct helper_job *job)
{
	return container_of(job, struct names_job, job);
}

static void run(struct helper_job *job)
{
	jvm_names_read(&job->process, &job_of(job)->cgroup, &job_of(job)->reading);
}

static void done(struct helper_job *job, int error)
{
	if (error)
		log_debug("not all names of process %d are read: %s", job->process.pid,
			  helper_describe_error(error));
	jvm_names_take(&job_of(job)->reading, &job_of(job)->jvm->names);
}

static void release(struct helper_job *job)
{
	cgroup_deinit(&job_of(job)->cgroup);
	free(job_of(job));
}

int names_job_submit(struct jvm *jvm)
{
	if (jvm->process.dir_fd < 0)
		return 0;
	cgroup_read(&jvm->process, &jvm->cgroup);

	struct names_job *job = calloc(1, sizeof(*job));

	if (!job || text_replace(&job->cgroup.path, jvm->cgroup.path) != 0) {
		free(job);
		return -ENOMEM;
	}
	job->cgroup.container = jvm->cgroup.container;
	job->jvm = jvm;
	helper_job_init(&job->job, &jvm->process, run, done, release);
	helper_submit(jvm->helpers, &jvm->naming, &job->job);
	return 0;
}
