#include "source/live.h"

#include "model/model.h"
#include "util/clock.h"

static int observe(struct tracer_listener *listener, struct jvm_identity *jvm,
		   const struct observation *observation)
{
	struct recorder *recorder = container_of(listener, struct recorder, listener);

	if (!jvm)
		return model_emit_host_gap(&recorder->emitter, observation);
	if (!jvm->context) {
		struct model *model;
		int error = model_new(jvm->pid, jvm->id, &recorder->emitter, &model);

		if (error)
			return error;
		jvm->context = model;
	}

	int error =
		recorder->memory ? malloc_counter_observe(recorder->memory, jvm, observation) : 0;

	return model_observe(jvm->context, observation) ?: error;
}

static int release(struct tracer_listener *listener, struct jvm_identity *jvm, bool has_ended)
{
	struct recorder *recorder = container_of(listener, struct recorder, listener);

	if (!jvm->context)
		return 0;

	int memory_error = recorder->memory ? malloc_counter_release(recorder->memory, jvm) : 0;
	int error = has_ended ? chain_end_jvm(recorder->chain, jvm->id)
			      : model_finish(jvm->context, clock_wall_ns());

	model_free(take_ptr(jvm->context));
	return error ?: memory_error;
}

static int idle(struct tracer_listener *listener)
{
	return chain_idle(container_of(listener, struct recorder, listener)->chain);
}

void recorder_init(struct recorder *recorder, struct chain *chain)
{
	*recorder = (struct recorder){.listener = {observe, release, idle}, .chain = chain};
	emitter_init(&recorder->emitter, chain->first);
}

void recorder_deinit(struct recorder *recorder)
{
	malloc_counter_free(take_ptr(recorder->memory));
	emitter_deinit(&recorder->emitter);
}

#define ROW_FIELDS(jvm, row)                                                          \
	.startTime = value_time((row)->time_ns), .pid = value_integer((jvm)->pid),    \
	.jvmId = value_string((jvm)->id), .allocations = value_integer((row)->calls), \
	.allocatedBytes = value_integer((row)->bytes),                                \
	.liveCount = value_integer((row)->live_count),                                \
	.liveBytes = value_integer((row)->live_bytes),                                \
	.untracked = value_integer((row)->untracked), .coverage = value_real((row)->coverage)

static int emit_row(struct emitter *emitter, const struct jvm_identity *jvm,
		    const struct malloc_row *row)
{
	if (row->source == SOURCE_ALLOCATOR)
		return emit(emitter, named_allocator, ROW_FIELDS(jvm, row),
			    .name = value_string(row->name), .path = value_string(row->path),
			    .agentId = value_integer(row->agent_id));
	return emit(emitter, malloc_tag, ROW_FIELDS(jvm, row), .tag = value_string(row->name),
		    .source = value_string(row->source == SOURCE_NMT ? "nmt" : "probes"));
}

static int memory_report(struct malloc_listener *listener, const struct jvm_identity *jvm,
			 const struct malloc_report *report)
{
	struct recorder *recorder = container_of(listener, struct recorder, memory_listener);
	int error = 0;

	for (size_t i = 0; !error && i < report->count; i++)
		if (!report->rows[i].is_repeated)
			error = emit_row(&recorder->emitter, jvm, &report->rows[i]);
	return error || !recorder->show_memory ? error
					       : recorder->show_memory(recorder, jvm->pid, report);
}

/* Not through the model, which would take it for a loss of what it knows about agents. */
static int memory_gap(struct malloc_listener *listener, const struct jvm_identity *jvm,
		      enum gap_reason reason, int64_t count, const char *detail)
{
	struct recorder *recorder = container_of(listener, struct recorder, memory_listener);

	return emit(&recorder->emitter, gap, .startTime = value_time(clock_wall_ns()),
		    .pid = value_integer(jvm->pid), .jvmId = value_string(jvm->id),
		    .reason = value_string(reason == GAP_MAP_FULL ? "map-full" : "unsupported"),
		    .count = value_integer(count), .detail = value_string(detail),
		    .sparesAgents = value_boolean(true));
}

static int memory_idle(struct malloc_listener *listener)
{
	return chain_idle(container_of(listener, struct recorder, memory_listener)->chain);
}

static int64_t agent_of_env(const struct jvm_identity *jvm, uint64_t address)
{
	return model_agent_of_env(jvm->context, address);
}

static int64_t agent_of_library(const struct jvm_identity *jvm, const char *path)
{
	return model_agent_of_library(jvm->context, path);
}

int recorder_count_memory(struct recorder *recorder, const struct malloc_options *options,
			  const struct program_options *programs, struct loop *loop)
{
	if (options->mode == MALLOC_OFF)
		return 0;
	if (options->mode != MALLOC_GOVERNED)
		log_message(
			"warning: --malloc %s has no budget; each allocation costs %s microseconds, so code that does little else runs %s of times slower",
			options->mode == MALLOC_LIVE ? "live" : "exact",
			options->mode == MALLOC_LIVE ? "about 10" : "1 to 5",
			options->mode == MALLOC_LIVE ? "hundreds" : "tens");
	recorder->memory_listener = (struct malloc_listener){memory_report, memory_gap, memory_idle,
							     agent_of_env, agent_of_library};
	return malloc_counter_new(options, programs, loop, &recorder->memory_listener,
				  &recorder->memory);
}

int recorder_sync(struct recorder *recorder)
{
	return recorder->memory ? malloc_counter_sync(recorder->memory) : 0;
}

void recorder_stop(struct recorder *recorder)
{
	if (recorder->memory)
		malloc_counter_stop(recorder->memory);
}
