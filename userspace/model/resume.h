/*
 * What a collector needs of the model: it stores agents while they live, and after a restart it
 * gives the stored events back, so that a JVM's agents keep their ids and their history.
 */
#pragma once

#include "model/model.h"

/* Sends `snapshots` the libraries, and each live agent that is new or changed since the last call.
 */
int model_list_changes(struct model *model, struct emitter *snapshots, int64_t time_ns);

/* In this order, on a model that has observed nothing but its process. They emit nothing. */
int model_resume_library(struct model *model, const struct agent_library_event *event);
/* `agent` is the event of the instance whose identity the env is, and of this type; or NULL. */
int model_resume_env(struct model *model, const struct env_create_event *event, enum event_id type,
		     const struct jvmsnoop_value *agent);
/* From here on, what was resumed may be out of date, and new ids follow these. */
void model_resume_end(struct model *model, int64_t last_agent_id, int64_t last_attach_id);

/*
 * Before the first OBSERVED_RECOVERY is observed: finds in it what was resumed, so that only the
 * rest counts as new. Only if it `is_whole` does it show that an env is gone.
 */
int model_resume_match(struct model *model, const struct observation *recovery, bool is_whole,
		       int64_t unwatched_since_ns);
