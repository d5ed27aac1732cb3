#include "tracer/finder_job.h"

struct finder_job {
	struct helper_job job;
	struct finder learned, *finder;
	int *error;
};

static struct finder_job *job_of(struct helper_job *job)
{
	return container_of(job, struct finder_job, job);
}

static void run(struct helper_job *job)
{
	_cleanup_(maps_deinit) struct maps maps = {0};

	if (maps_read(&job->process, &maps) == 0)
		finder_find(&job_of(job)->learned, &job->process, &maps);
}

static void done(struct helper_job *job, int error)
{
	*job_of(job)->error = error;
	if (!error)
		finder_learn(job_of(job)->finder, &job_of(job)->learned);
}

static void release(struct helper_job *job)
{
	finder_deinit(&job_of(job)->learned);
	free(job_of(job));
}

int finder_job_submit(struct helpers *helpers, struct helper_queue *queue, struct finder *finder,
		      const struct process *process, int *ret_error)
{
	struct finder_job *job = malloc(sizeof(*job));

	if (!job)
		return -ENOMEM;
	*job = (struct finder_job){.finder = finder, .error = ret_error};
	helper_job_init(&job->job, process, run, done, release);
	helper_submit(helpers, queue, &job->job);
	return 0;
}
