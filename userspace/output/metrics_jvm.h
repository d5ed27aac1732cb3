/* The series of one JVM. */
#pragma once

#include "output/exposition.h"
#include "summary/jvm.h"

/* What the series need and a summary does not keep. */
struct jvm_extras {
	char *cgroup, *pod_uid;
	int64_t loads;
	double malloc_coverage; /* negative until probes have reported */
	bool is_unsupported;	/* it is not watched in full, and will not be */
	bool has_unmended_gap;	/* no inspection has made up for the last one */
};

/* Returns how many agents, libraries, tags and allocators were left out for the limits. */
int64_t metrics_expose_jvm(struct exposition *page, const struct jvm_summary *jvm,
			   const struct jvm_extras *extras);
