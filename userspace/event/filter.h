/* A stage that declines each event type that none of its patterns names. */
#pragma once

#include "event/chain.h"

/*
 * `patterns` holds globs between commas, each for a whole name or its part after the last dot.
 * At the flush, those that matched no type are logged. An empty one is -EINVAL, and not logged.
 */
int filter_stage_add(struct chain *chain, const char *patterns);
