/* The libjvm files that are armed or in use, by real inode. The catalogue has their analyses. */
#pragma once

#include "hotspot/catalogue.h"
#include "tracer/jvm.h"

struct known_libjvm {
	struct real_inode inode;
	struct file_identity file; /* as it was first opened */
	struct catalogue *catalogue;
	struct catalogue_entry *entry;
	char *path;
	int change_watch;
	struct reason problem;	 /* why it cannot be probed; empty if it can */
	struct probe_set probes; /* on the inode, for every process */
	int64_t armed_ns, used_ns;
	struct jvm *jvms; /* those that run it */
	bool is_pinned, is_overwritten;
	struct known_libjvm *prev, *next;
};

struct libjvms {
	struct programs *programs;
	bool arms_inodes; /* if not, no process is touched but the JVMs that get their own probes */
	int changes_fd;	  /* call libjvms_read_changes() when it can be read */
	struct catalogue catalogue;
	struct known_libjvm *known;
};

/* Disarms each file that was overwritten, and says so of its JVMs. */
void libjvms_read_changes(struct libjvms *libjvms);
struct known_libjvm *libjvms_find(struct libjvms *libjvms, const struct real_inode *inode);
/* Analyses, and arms the inode if it may. `process`, for its debug files, may be NULL. */
struct known_libjvm *libjvms_add(struct libjvms *libjvms, int fd, const char *path,
				 const struct process *process);
/* The libjvm behind a mapping; or NULL, with the reason. */
struct known_libjvm *libjvms_add_mapped(struct libjvms *libjvms, const struct process *process,
					const struct mapping *mapping, struct reason *reason);
/* Adds a file that is never evicted. One that cannot be armed is reported if a JVM ever runs it. */
void libjvms_pin(struct libjvms *libjvms, const char *path);

/* For a JVM that has none yet. `libjvm` may be NULL. */
void libjvms_assign(struct jvm *jvm, struct known_libjvm *libjvm);
void libjvms_unassign(struct libjvms *libjvms, struct jvm *jvm);
/* Gives a JVM probes of its own. */
int libjvms_arm_jvm(struct libjvms *libjvms, struct jvm *jvm);
void libjvms_disarm_all(struct libjvms *libjvms);
void libjvms_deinit(struct libjvms *libjvms);
