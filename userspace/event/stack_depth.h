/* A stage that keeps the top frames of each event's stack trace, and sets its `truncated`. */
#pragma once

#include "event/chain.h"

int stack_depth_stage_add(struct chain *chain, uint32_t frames);
