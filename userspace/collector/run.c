#include "collector/run.h"

#include "collector/feed.h"
#include "collector/findings.h"
#include "collector/listen.h"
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

static int build_chain(struct collect_run *run, const struct collect_options *options,
		       struct loop *loop)
{
	const bool *is_listing = &run->source.is_listing;
	struct chain *chain = &run->chain;
	struct jvmsnoop_stage *stage = NULL;
	int error = append(chain, redact_stage_new(options->redact, &stage), &stage);

	if (error)
		return error;
	if (summary_new(false, &run->summary))
		return log_error(-ENOMEM, "out of memory");
	chain_append(chain, summary_stage(run->summary));
	error = append(chain, rules_stage_new(run->summary, &run->rules), &run->rules);
	error = error
			?: append(chain, findings_stage_new(STDERR_FILENO, is_listing, &stage),
				  &stage);
	error = error ?: collect_listener_join(run, options);
	error = error ?: feed_stage_new(options->output, is_listing, &run->feed);
	if (error)
		return error;
	chain_append(chain, run->feed);
	error = store_new(&run->repository, &options->limits, loop, &run->source, &run->store);
	stage = error ? NULL : store_stage(run->store);
	return append(chain, error, &stage);
}

int collect_run_open(struct collect_run *run, const struct collect_options *options,
		     struct loop *loop)
{
	*run = COLLECT_RUN_NONE;
	collect_jvms_init(run);

	int error = repository_open_to_write(options->repository, &run->repository);

	error = error ?: build_chain(run, options, loop);
	if (!error)
		recorder_init(&run->recorder, &run->chain);
	return error ?: repository_repair(&run->repository);
}

int collect_run_start(struct collect_run *run, const struct collect_options *options,
		      struct loop *loop)
{
	const struct tracing_options *tracing = &options->tracing;
	const struct tracer_options tracer = {
		.programs = {.targets = &options->targets,
			     .uprobes = tracing->uprobes,
			     .ring_size = tracing->ring_size,
			     .transforms = tracing->transforms},
		.libjvms = &tracing->libjvms,
		.hold_channel = -1,
	};

	int error = collect_jvms_recall(run)
			    ?: recorder_count_memory(&run->recorder, &tracing->malloc,
						     &tracer.programs, loop);

	error = error ?: tracer_new(&tracer, loop, &run->listener, &run->tracer);
	return error ?: recorder_sync(&run->recorder);
}

int collect_run_finish(struct collect_run *run)
{
	recorder_stop(&run->recorder);

	int error = run->tracer ? tracer_finish(run->tracer) : 0;

	if (!run->store)
		return error;
	recorder_deinit(&run->recorder);
	return chain_flush(&run->chain) ?: error;
}

void collect_run_deinit(struct collect_run *run)
{
	tracer_free(run->tracer);
	recorder_deinit(&run->recorder);
	collect_jvms_deinit(run);
	chain_deinit(&run->chain);
	repository_deinit(&run->repository);
	*run = COLLECT_RUN_NONE;
}
