#include "event/chain.h"

#include <stdlib.h>
#include <string.h>

#include "util/log.h"

#define tell_each_stage(chain, function, ...)                                                     \
	({                                                                                        \
		int first_error = 0;                                                              \
		for (struct jvmsnoop_stage *stage = (chain)->first; stage; stage = stage->next) { \
			int error = stage->function ? stage->function(stage, ##__VA_ARGS__) : 0;  \
			first_error = first_error ?: error;                                       \
		}                                                                                 \
		first_error;                                                                      \
	})

struct jvmsnoop_stage *chain_last(const struct chain *chain)
{
	struct jvmsnoop_stage *last = chain->first;

	while (last && last->next)
		last = last->next;
	return last;
}

void chain_append(struct chain *chain, struct jvmsnoop_stage *stage)
{
	stage->next = NULL;
	*(chain->first ? &chain_last(chain)->next : &chain->first) = stage;
}

void *chain_add_copy(struct chain *chain, const void *stage, size_t size)
{
	void *copy = malloc(size);

	if (copy)
		chain_append(chain, memcpy(copy, stage, size));
	else
		log_message("out of memory");
	return copy;
}

void stage_free(struct jvmsnoop_stage *stage)
{
	free(stage);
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
