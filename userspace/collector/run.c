#include "collector/run.h"

#include "collector/findings.h"
#include "collector/json_log.h"
#include "rules/rules.h"
#include "store/chunk_file.h"

/* Appends the stage that a constructor has just made, unless that failed. */
static int append(struct chain *chain, int error, struct jvmsnoop_stage **stage)
{
	if (error)
		return log_error(error, "cannot set up the collector: %s", strerror(-error));
	chain_append(chain, *stage);
	return 0;
}

static int build_chain(struct run *run, const struct collector_settings *settings,
		       struct loop *loop)
{

	struct chain *chain = &run->chain;
	struct jvmsnoop_stage *stage = NULL;
	int error = append(chain, redact_stage_new(settings->redact, &stage), &stage);

	if (error)
		return error;
	if (summary_new(false, &run->summary))
		return log_error(-ENOMEM, "out of memory");
	chain_append(chain, summary_stage(run->summary));
	error = append(chain, rules_stage_new(run->summary, &run->rules), &run->rules);
	error = error ?: append(chain, findings_stage_new(STDERR_FILENO, &stage), &stage);

	error = error ?: json_log_stage_new(settings->output, &run->json_log);
	if (error)
		return error;
	chain_append(chain, run->json_log);
	error = store_new(&run->repository, &settings->limits, loop, &run->source, &run->store);
	stage = error ? NULL : store_stage(run->store);
	return append(chain, error, &stage);
}

int run_open(struct run *run, const struct collector_settings *settings, struct loop *loop)
{
	*run = RUN_NONE;

	int error = repository_open_to_write(settings->repository, &run->repository);

	error = error ?: build_chain(run, settings, loop);
	if (!error)
		watched_jvms_init(run);
	return error ?: repository_repair(&run->repository);
}

int run_start(struct run *run, const struct collector_settings *settings, struct loop *loop)
{
	const struct live_targets targets = {&settings->targets, .hold_channel = -1};

	return watched_jvms_recall(run)
		       ?: live_source_start(&run->live, &settings->tracing, targets, &run->listener,
					    loop);
}

int run_finish(struct run *run)
{
	int error = live_source_finish(&run->live);

	return run->store ? chain_flush(&run->chain) ?: error : error;
}

void run_deinit(struct run *run)
{
	live_source_deinit(&run->live);
	watched_jvms_deinit(run);
	chain_deinit(&run->chain);
	repository_deinit(&run->repository);
	*run = RUN_NONE;
}
