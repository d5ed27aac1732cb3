/* Has each agent's file read on another thread, so that no hashing holds up the ring. */
#pragma once

#include "hotspot/inspect/inspect.h"
#include "tracer/jvm.h"

struct file_readers {
	struct workers workers;
	int done_fd; /* an eventfd that counts the files that have been read */
};

/* Those of one JVM. */
struct agent_files {
	struct jvm *jvm;
	struct file_readers *readers;
	struct file_job *jobs; /* NULL once all are delivered */
	ARRAY(struct seen_file) seen;
};

void agent_files_on_call(struct agent_files *files, const struct observation *call);
void agent_files_on_return(struct agent_files *files, uint32_t thread, uint64_t frame);
void agent_files_on_recovery(struct agent_files *files, const struct inspection_target *inspected,
			     const struct recovered_state *state);
/* Delivers what has been read; with `all`, also for startups that have not returned. */
void agent_files_deliver(struct agent_files *files, bool all);
/* None of its files may still be being read. */
void agent_files_deinit(struct agent_files *files);
