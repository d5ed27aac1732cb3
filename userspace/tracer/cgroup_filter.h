/* Tells bpf/probes/cgroups.bpf.c the paths of the included and the excluded cgroups. */
#pragma once

#include "host/targets.h"
#include "record.h"

struct probes_bpf;

/* Before the programs are loaded. */
int cgroup_filter_configure(struct probes_bpf *skeleton, const struct targets *targets);
/* After the tracepoints are attached, so that a cgroup is either found here or seen being made. */
int cgroup_filter_fill(struct probes_bpf *skeleton, const struct targets *targets);
