/* A stage that keeps the top frames of each event's stack trace, and marks it as truncated. */
#pragma once

#include "event/extension.h"

int stack_depth_stage_new(uint32_t frames, struct jvmsnoop_stage **ret);
