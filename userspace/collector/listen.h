/* What `collect --listen` tells of the collector's present run. */
#pragma once

#include "collector/listener.h"
#include "collector/run.h"
#include "collector/upload/upload.h"

/* Zeroed, it is stopped. */
struct collect_listener {
	struct listener listener;
	struct collect_run *run;
	struct upload *upload; /* set it after the start; NULL without --upload */
};

/* Does nothing without --listen. Call it before privileges are dropped and threads started. */
int collect_listener_start(struct collect_listener *listener, const struct collect_options *options,
			   struct collect_run *run, struct loop *loop);
/* Appends the stage that the run's metrics come from, after its summary. Logs its errors. */
int collect_listener_join(struct collect_run *run, const struct collect_options *options);
/* For a reload: the child cannot be started without the privileges that were dropped. */
void collect_listener_keep(const struct collect_options *present, struct collect_options *next);
