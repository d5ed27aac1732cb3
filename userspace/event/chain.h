/* Owns a line of stages, and tells each in turn of what concerns them all. Zeroed, it is empty. */
#pragma once

#include "event/extension.h"

struct chain {
	struct jvmsnoop_stage *first;
};

/* The chain owns the stage from here on. */
void chain_append(struct chain *chain, struct jvmsnoop_stage *stage);
/* Sinks opened by the source must be closed first. */
void chain_deinit(struct chain *chain);

/* Each reaches every stage, even after one has failed, and returns the first error. */
int chain_idle(struct chain *chain);
int chain_end_chunk(struct chain *chain);
int chain_end_jvm(struct chain *chain, const char *jvm_id);
int chain_begin_input(struct chain *chain, const char *name);
int chain_end_input(struct chain *chain, const char *damage);
int chain_flush(struct chain *chain);
