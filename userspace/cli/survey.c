#include "cli/survey.h"

#include "cli/command.h"
#include "hotspot/finder.h"
#include "hotspot/fork.h"
#include "util/file.h"
#include "util/progress.h"
#include "util/stop.h"
#include "util/text.h"

#define NAME_LIMIT 64

int survey_print(const struct buffer *text)
{
	int error = text->failed ? -ENOMEM : stop_write_all(STDOUT_FILENO, text->data, text->size);

	if (error && error != -EPIPE)
		log_message("cannot write the list: %s", strerror(-error));
	return error ? -ECANCELED : 0;
}

bool survey_admits_fork(const struct process *process, bool is_named)
{
	if (is_named)
		log_message("warning: process %d is not a JVM: " FORK_OF_A_JVM, process->pid);
	return is_named;
}

/* Of another user's process, the name is all that we may see. */
static bool is_named_java(const struct process *process)
{
	_cleanup_(buffer_deinit) struct buffer name = {0};

	return file_read_at(process->dir_fd, "comm", NAME_LIMIT, &name) == 0 &&
	       text_equals(name.data, "java\n");
}

static int skip(struct survey *survey, pid_t pid, int error)
{
	if (pid_list_has(&survey->targets.pids, pid)) {
		survey->missing++;
		finder_log_not_found(pid, error == -ENOENT ? 0 : error);
	} else {
		survey->closed_to_us += error != -ESRCH && error != -ENOENT;
	}
	return 0;
}

static int visit(struct survey *survey, pid_t pid)
{
	_cleanup_(process_deinit) struct process process = PROCESS_NONE;
	bool is_named = pid_list_has(&survey->targets.pids, pid);
	int error = process_open(pid, &process);

	if (error)
		return skip(survey, pid, error);
	if (!targets_match(&survey->targets, &process))
		return 0;
	error = survey->visit(survey, &process, is_named);
	if (!error || error == -ECANCELED)
		return error;
	if (error == -ENOMEM)
		return log_error(error, "out of memory");
	if (error == -ENOENT || error == -ESRCH || (!is_named && !is_named_java(&process)))
		return skip(survey, pid, error);
	return survey->show_unreadable(survey, &process, error);
}

int survey_run(struct survey *survey)
{
	_cleanup_array_ struct pid_list others = {0};
	const struct targets *targets = &survey->targets;
	int error = targets->pids.count && !targets->included.count ? 0 : process_list(&others);

	if (error)
		log_message("cannot list the processes in /proc: %s", strerror(-error));

	PROGRESS_STEP(progress, "reading processes", targets->pids.count + others.count);

	array_for_each(pid, &targets->pids) {
		error = error ?: visit(survey, *pid);
		progress.done++;
	}
	array_for_each(pid, &others) {
		if (!error && !pid_list_has(&targets->pids, *pid))
			error = visit(survey, *pid);
		progress.done++;
	}
	return error || (survey->missing && !survey->shown) ? EXIT_FAILED : 0;
}

int survey_finish(const struct survey *survey)
{
	if (survey->closed_to_us)
		log_message("could not tell whether %zu more %s%s", survey->closed_to_us,
			    survey->closed_to_us == 1 ? "process is a JVM" : "processes are JVMs",
			    geteuid() != 0 ? "; run as root" : "");
	return survey->incomplete || survey->missing ? EXIT_PARTIAL : EXIT_DONE;
}
