/* A stage that declines each event type that none of its patterns names. */
#pragma once

#include "event/extension.h"

/*
 * `patterns` holds globs between commas, each for a whole name or its part after the last dot.
 * At the flush, those that matched no type are logged. -EINVAL if one is empty.
 */
int filter_stage_new(const char *patterns, struct jvmsnoop_stage **ret);
