/* Prints a summary's living JVMs, and what was lost, as metrics. docs/metrics.md lists them. */
#pragma once

#include "output/exposition.h"
#include "summary/summary.h"

#define METRICS_MAX_JVMS 500
/* Of one JVM. Libraries that hold envs have the limit of agents, and tags that of allocators. */
#define METRICS_MAX_AGENTS 32
#define METRICS_MAX_ALLOCATORS 64

int metrics_expose(struct summary *summary, struct exposition *page);
