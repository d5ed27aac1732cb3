#include "cli/recorder.h"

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
	return model_observe(jvm->context, observation);
}

static int release(struct tracer_listener *listener, struct jvm_identity *jvm, bool has_ended)
{
	struct recorder *recorder = container_of(listener, struct recorder, listener);

	if (!jvm->context)
		return 0;

	int error = has_ended ? chain_end_jvm(recorder->chain, jvm->id)
			      : model_finish(jvm->context, clock_wall_ns());

	model_free(take_ptr(jvm->context));
	return error;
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
	emitter_deinit(&recorder->emitter);
}
