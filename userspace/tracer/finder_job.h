/* Has a helper open the large files that a process maps, to tell a finder which are HotSpot. */
#pragma once

#include "host/helper.h"
#include "hotspot/finder.h"

/* The finder has learned it, or `*ret_error` is set, once the queue has no more jobs. */
int finder_job_submit(struct helpers *helpers, struct helper_queue *queue, struct finder *finder,
		      const struct process *process, int *ret_error);
