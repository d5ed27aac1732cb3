/* A JVM's summary for the terminal: a table of its agents, then remarks and findings. */
#pragma once

#include "output/style.h"
#include "summary/summary.h"
#include "util/buffer.h"

/* With `is_report`, findings come with their advice, and the quiet rules are named too. */
void summary_text_append(struct buffer *out, const struct jvm_summary *jvm, bool is_report);
/* What there is to say that belongs to no JVM. */
void summary_text_append_end(struct buffer *out, const struct summary *summary, bool has_had_jvm);

/* A stage that writes every JVM's summary to the stage of output/stream.h when it is flushed. */
int summary_text_stage_add(struct chain *chain, const struct summary *summary,
			   struct jvmsnoop_stage *stream, struct text_style style);
