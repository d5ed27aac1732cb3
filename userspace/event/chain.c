#include "event/chain.h"

#define tell_each_stage(chain, function, ...)                                                     \
	({                                                                                        \
		int first_error = 0;                                                              \
		for (struct jvmsnoop_stage *stage = (chain)->first; stage; stage = stage->next) { \
			int error = stage->function ? stage->function(stage, ##__VA_ARGS__) : 0;  \
			first_error = first_error ?: error;                                       \
		}                                                                                 \
		first_error;                                                                      \
	})

void chain_append(struct chain *chain, struct jvmsnoop_stage *stage)
{
	struct jvmsnoop_stage **link = &chain->first;

	while (*link)
		link = &(*link)->next;
	stage->next = NULL;
	*link = stage;
}

void chain_deinit(struct chain *chain)
{
	/* From the first on, as a stage may still hold sinks of those after it. */
	while (chain->first) {
		struct jvmsnoop_stage *stage = chain->first;

		chain->first = stage->next;
		if (stage->free)
			stage->free(stage);
	}
}

int chain_idle(struct chain *chain)
{
	return tell_each_stage(chain, idle);
}

int chain_end_chunk(struct chain *chain)
{
	return tell_each_stage(chain, end_chunk);
}

int chain_end_jvm(struct chain *chain, const char *jvm_id)
{
	return tell_each_stage(chain, end_jvm, jvm_id);
}

int chain_begin_input(struct chain *chain, const char *name)
{
	return tell_each_stage(chain, begin_input, name);
}

int chain_end_input(struct chain *chain, const char *damage)
{
	return tell_each_stage(chain, end_input, damage);
}

int chain_flush(struct chain *chain)
{
	return tell_each_stage(chain, flush);
}
