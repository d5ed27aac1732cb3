/* `trace --brief`: a short sentence for each thing that a person cares about, as it happens. */
#pragma once

#include "output/style.h"
#include "summary/summary.h"
#include "util/clock.h"

/* Lines wait for their repeats, so the chain must be told this often that it is idle. */
#define BRIEF_TICK_NS (500 * NS_PER_MS)

/* It goes after the summary's stage and the rules', and writes to the stage of output/stream.h. */
int brief_stage_add(struct chain *chain, struct summary *summary, struct jvmsnoop_stage *stream,
		    struct text_style style);
