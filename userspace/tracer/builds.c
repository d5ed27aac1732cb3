#include "tracer/builds.h"

#include "util/file.h"

#define BUILD_LIMIT 32

struct check_job {
	struct helper_job job;
	struct build_check *check;
	struct libjvm_build *build;
	int path_fd;
	bool agrees;
	char path[];
};

void build_list_deinit(struct build_list *list)
{
	array_for_each(build, list)
		libjvm_build_put(*build);
	array_deinit(list);
}

static void remove_at(struct build_list *builds, struct libjvm_build **slot)
{
	if (!slot)
		return;
	libjvm_build_put(*slot);
	builds->count--;
	for (; slot < builds->items + builds->count; slot++)
		slot[0] = slot[1];
}

void builds_remember(struct build_list *builds, struct libjvm_build *build)
{
	if (!build)
		return;
	remove_at(builds, array_find(known, builds, libjvm_build_equals(*known, build)));
	if (builds->count == BUILD_LIMIT)
		remove_at(builds, builds->items);
	if (array_push(builds, build) != 0)
		libjvm_build_put(build);
}

void builds_forget(struct build_list *builds, const struct libjvm_build *build)
{
	remove_at(builds, array_find(known, builds, *known == build));
}

int builds_select(const struct build_list *builds, uint64_t file_size, struct build_list *list)
{
	for (size_t i = builds->count; i-- > 0;) {
		if (builds->items[i]->file_size != file_size)
			continue;
		if (array_push(list, builds->items[i]) != 0)
			return -ENOMEM;
		builds->items[i]->users++;
	}
	return 0;
}

static void run_check(struct helper_job *base)
{
	struct check_job *job = container_of(base, struct check_job, job);
	_cleanup_(libjvm_analysis_deinit) struct libjvm_analysis analysis = {0};
	_cleanup_close_ int fd = file_reopen_regular(job->path_fd);
	const struct analysis_request request = {fd, job->path, job->build->analysis.parts,
						 .process = &base->process};
	struct reason ignored;

	job->agrees = fd >= 0 && libjvm_analyse(&analysis, &request, -1, &ignored) == 0 &&
		      libjvm_analysis_equals(&analysis, &job->build->analysis);
}

static void on_checked(struct helper_job *base, int error)
{
	struct check_job *job = container_of(base, struct check_job, job);

	job->check->done(job->check, job->build,
			 error	       ? helper_describe_error(error)
			 : job->agrees ? NULL
				       : "it looked like a copy of another libjvm, but differs");
}

static void check_free(struct helper_job *base)
{
	struct check_job *job = container_of(base, struct check_job, job);

	libjvm_build_put(job->build);
	free(job);
}

int build_check_submit(struct build_check *check, struct helpers *helpers,
		       struct libjvm_build *build, const struct process *process, int path_fd,
		       const char *path)
{
	struct check_job *job = malloc(sizeof(*job) + strlen(path) + 1);

	if (!job)
		return -ENOMEM;
	*job = (struct check_job){.check = check, .build = build};
	build->users++;
	memcpy(job->path, path, strlen(path) + 1);
	helper_job_init(&job->job, process, run_check, on_checked, check_free);
	job->path_fd = helper_job_keep_fd(&job->job, path_fd);
	helper_submit(helpers, &check->queue, &job->job);
	return 0;
}
