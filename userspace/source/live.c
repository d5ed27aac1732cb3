#include "source/live.h"

#include "model/model.h"
#include "tracer/kernel.h"
#include "util/clock.h"
#include "util/progress.h"

static int observe(struct tracer_listener *listener, struct jvm_identity *jvm,
		   const struct observation *observation)
{
	struct live_source *source = container_of(listener, struct live_source, listener);

	if (!jvm)
		return emit_gap(&source->emitter, &observation->gap, observation->time_ns, UNKNOWN,
				NULL);
	if (!jvm->context) {
		struct model *model;
		int error = model_new(jvm->pid, jvm->id, &source->emitter, &model);

		if (error)
			return error;
		jvm->context = model;
		if (resident_watch_add(source->resident, jvm) != 0)
			return -ENOMEM;
	}
	if (observation->kind == OBSERVED_EXIT)
		resident_watch_remove(source->resident, jvm);

	int error = source->memory ? malloc_counter_observe(source->memory, jvm, observation) : 0;

	return model_observe(jvm->context, observation) ?: error;
}

static int release(struct tracer_listener *listener, struct jvm_identity *jvm, bool has_ended)
{
	struct live_source *source = container_of(listener, struct live_source, listener);

	if (!jvm->context)
		return 0;
	resident_watch_remove(source->resident, jvm);

	int memory_error = source->memory ? malloc_counter_release(source->memory, jvm) : 0;
	int error = has_ended ? chain_end_jvm(source->chain, jvm->id)
			      : model_finish(jvm->context, clock_wall_ns());

	model_free(take_ptr(jvm->context));
	return error ?: memory_error;
}

static int idle(struct tracer_listener *listener)
{
	return chain_idle(container_of(listener, struct live_source, listener)->chain);
}

void live_source_init(struct live_source *source, struct chain *chain)
{
	*source = (struct live_source){.listener = {observe, release, idle}, .chain = chain};
	emitter_init(&source->emitter, chain->first);
}

/* Perf-event uprobes come and go one by one, which takes seconds. */
static bool has_slow_probes(const struct tracing_options *options)
{
	struct reason ignored;

	return options->uprobes == UPROBES_PERF ||
	       kernel_feature_check(FEATURE_UPROBE_MULTI, &ignored) != 0;
}

void live_source_deinit(struct live_source *source)
{
	_cleanup_(progress_end) struct progress progress = {0};

	if (source->shows_progress)
		progress_begin(&progress, "removing probes", 0);
	resident_watch_free(take_ptr(source->resident));
	malloc_counter_free(take_ptr(source->memory));
	tracer_free(take_ptr(source->tracer));
	emitter_deinit(&source->emitter);
}

static int memory_observe(const struct jvm_identity *jvm, const struct observation *observation)
{
	return model_observe(jvm->context, observation);
}

static int memory_report(struct malloc_listener *listener, pid_t pid,
			 const struct malloc_report *report)
{
	struct live_source *source = container_of(listener, struct live_source, memory_listener);

	return source->show_memory ? source->show_memory(source, pid, report) : 0;
}

static int memory_idle(struct malloc_listener *listener)
{
	return chain_idle(container_of(listener, struct live_source, memory_listener)->chain);
}

static int64_t agent_of_env(const struct jvm_identity *jvm, uint64_t address)
{
	return model_agent_of_env(jvm->context, address);
}

static int64_t agent_of_library(const struct jvm_identity *jvm, const char *path)
{
	return model_agent_of_library(jvm->context, path);
}

static int count_memory(struct live_source *source, const struct malloc_options *options,
			struct loop *loop)
{
	if (options->mode == MALLOC_OFF)
		return 0;
	if (options->mode != MALLOC_GOVERNED)
		log_message(
			"warning: --malloc %s has no budget: at %s us per allocation, code can run %s of times slower",
			options->mode == MALLOC_LIVE ? "live" : "exact",
			options->mode == MALLOC_LIVE ? "about 10" : "1 to 5",
			options->mode == MALLOC_LIVE ? "hundreds" : "tens");
	source->memory_listener = (struct malloc_listener){
		memory_observe, memory_report, memory_idle, agent_of_env, agent_of_library};
	return malloc_counter_new(options, &source->options.programs, loop,
				  &source->memory_listener, &source->memory);
}

int live_source_start(struct live_source *source, const struct tracing_options *options,
		      struct live_targets targets, struct tracer_listener *listener,
		      struct loop *loop)
{
	_cleanup_(progress_end) struct progress progress = {0};

	source->shows_progress = isatty(STDERR_FILENO) && has_slow_probes(options);
	if (source->shows_progress) {
		progress_enable_unless_piped();
		progress_begin(&progress, "placing probes", 0);
	}
	source->options = (struct tracer_options){
		.programs = {targets.targets, targets.follow_forks, options->uprobes,
			     options->ring_size, options->transforms},
		.libjvms = &options->libjvms,
		.hold_channel = targets.hold_channel,
	};

	int error = count_memory(source, &options->malloc, loop) ?: resident_watch_new(loop, listener, &source->resident) ?: tracer_new(&source->options, loop, listener, &source->tracer);

	error = error ?: tracer_await_ready(source->tracer, loop);
	return error || !source->memory ? error : malloc_counter_sync(source->memory);
}

int live_source_finish(struct live_source *source)
{
	_cleanup_(progress_end) struct progress progress = {0};

	if (source->shows_progress)
		progress_begin(&progress, "removing probes", 0);
	/* First, so that all the probes go side by side. */
	if (source->memory)
		malloc_counter_stop(source->memory);

	int error = source->tracer ? resident_watch_finish(source->resident) : 0;

	error = (source->tracer ? tracer_finish(source->tracer) : 0) ?: error;

	emitter_deinit(&source->emitter);
	return error;
}
