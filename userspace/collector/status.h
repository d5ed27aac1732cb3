/* What `collect --listen` tells of the collector's present run. */
#pragma once

#include "collector/listener.h"
#include "collector/run.h"
#include "collector/upload/upload.h"

/* Zeroed, it is stopped. */
struct collector_status {
	struct listener listener;
	struct run *run;
	struct upload *upload; /* set it after the start; NULL without --upload */
};

/* Does nothing without --listen. Call it before privileges are dropped and threads started. */
int collector_status_start(struct collector_status *status,
			   const struct collector_settings *settings, struct run *run,
			   struct loop *loop);
/* For a reload: the child cannot be started without the privileges that were dropped. */
void collector_status_keep(const struct collector_settings *present,
			   struct collector_settings *next);
