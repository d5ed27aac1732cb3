/* What the collector's own process costs, under the names that Prometheus's clients use. */
#pragma once

#include <stdint.h>

#include "output/exposition.h"

void process_metrics_expose(struct exposition *page, int64_t started_ns);
