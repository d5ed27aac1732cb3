/*
 * Learns of libjvms that are not armed yet, and of JVMs that started before theirs was: from a
 * held command, from the kernel's report of each new mapping, and by one scan of /proc.
 */
#pragma once

#include "host/mmap_watch.h"
#include "tracer/records/dispatch.h"

struct discovery {
	const struct program_options *options;
	struct programs *programs;
	struct libjvms *libjvms;
	struct jvm_table *jvms;
	struct dispatcher *dispatcher;
	struct mmap_watch *mmap_watch;
	struct mmap_listener mmap_listener;
	struct loop_source on_hold;
};

/* Logs its errors. `hold_channel` is that of a held command, or negative. */
int discovery_start(struct discovery *discovery, struct loop *loop, int hold_channel);
void discovery_stop(struct discovery *discovery);
