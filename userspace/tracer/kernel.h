/* What this kernel and these privileges allow. Distributions backport, so each is tried. */
#pragma once

#include "util/log.h"

enum kernel_feature {
	/* Tracing needs these. */
	FEATURE_ARCHITECTURE,
	FEATURE_PRIVILEGES,
	FEATURE_NAMESPACES,
	FEATURE_BTF,
	FEATURE_BPF,
	/* And one of these. */
	FEATURE_UPROBE_MULTI,
	FEATURE_UPROBE_PERF,
	FEATURE_COUNT,
};

#define FEATURE_LAST_REQUIRED FEATURE_BPF

const char *kernel_feature_name(enum kernel_feature feature);
/* Returns 0, or -errno with the cause and the remedy. */
int kernel_feature_check(enum kernel_feature feature, struct reason *reason);
