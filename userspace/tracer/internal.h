/* The tracer's state, shared by its parts. */
#pragma once

#include "host/mmap_watch.h"
#include "hotspot/finder.h"
#include "hotspot/inspect/inspect.h"
#include "tracer/records/text.h"
#include "tracer/tracer.h"
#include "util/table.h"

/* One real inode that is, or is named, a libjvm. */
struct known_libjvm {
	struct real_inode inode;
	uint64_t stat_device, stat_inode; /* as it was first opened */
	int fd;
	int change_watch;
	char *path;
	struct libjvm_facts facts;
	uint64_t code_delta;		    /* an instruction's ELF address less its file offset */
	struct inspection_plan *inspection; /* NULL if it is no HotSpot that we can read */
	struct probe_plan plan;
	struct reason problem;	 /* why it cannot be probed; empty if it can */
	struct probe_set probes; /* on the inode, for every process */
	int64_t armed_ns, used_ns;
	int users;
	bool is_pinned, is_stale;
	struct known_libjvm *prev, *next;
};

/* What a thread has looked up, on its way to calling an agent. */
struct attempt;
struct known_library;
struct file_job;

/* A JVM that was found running, and whose past must be read from its memory. */
struct late_start {
	bool is_late, is_reported, is_unprobed;
	bool has_settled; /* no startup that began unseen can still be under way */
	int64_t found_ns;
	int64_t due_ns, retry_ns; /* monotonic; due_ns is 0 unless a look is due */
	struct address_list observed_records;
};

/* Until it is announced, a JVM is only a process that has mapped a libjvm. */
struct jvm {
	struct process_key key;
	struct jvm_identity identity;
	struct tracer *tracer;
	struct process process; /* dir_fd is -1 if it was gone before we looked */
	struct known_libjvm *libjvm;
	uint64_t load_bias;
	char *libjvm_path;
	struct probe_set probes; /* its own, where the inode is not armed */
	uint32_t image, exec_id, lost;
	int64_t last_record_ns;
	bool is_announced, is_described, is_shutting_down;
	bool awaits_tick;
	uint32_t
		starting_thread; /* the last to call an entry point, until anything returns on it */
	int launcher_looks;
	struct late_start late;
	struct attempt *attempts;
	struct known_library *libraries;
	struct file_job *file_jobs;
	struct seen_file *seen_files;
	bool has_ended; /* and `exit` waits for the file jobs */
	struct observation exit;
	UT_hash_handle hh;
	struct jvm *prev, *next;
};

#define ENDED_MEMORY 1024

struct tracer {
	struct tracer_options options;
	struct tracer_listener *listener;
	struct loop *loop;
	struct programs *programs;
	bool by_pid; /* only -p was given: no other process is touched */
	bool is_partial;
	int error; /* the first that ends the tracing */
	int64_t wall_offset_ns;

	struct ring_buffer *ring;
	struct buffer queue; /* records taken from the ring: a size_t, then the padded record */
	struct losses reported;

	struct known_libjvm *libjvms;
	struct jvm *running; /* by key */
	struct jvm *jvms;    /* those, and the ended that are not released yet */
	struct ended_jvm {
		struct process_key key;
		uint32_t image;
	} ended[ENDED_MEMORY];
	size_t ended_count;

	struct finder finder;
	struct mmap_watch *mmap_watch;
	struct mmap_listener mmap_listener;
	struct workers hashers;
	int changes_fd, hashed_fd;
	bool is_tick_due;
	struct loop_source on_tick, on_ring, on_hold, on_change, on_due, on_hashed;
};

/* tracer.c. The parts keep errors here, and each of the loop's functions ends by settling. */
void tracer_check(struct tracer *tracer, int error);
int tracer_settle(struct tracer *tracer);
void tracer_report_gap(struct tracer *tracer, enum gap_reason reason, int64_t count,
		       const char *detail);

/* libjvms.c */
int libjvms_init(struct tracer *tracer);
void libjvms_deinit(struct tracer *tracer);
struct known_libjvm *libjvm_lookup(struct tracer *tracer, const struct real_inode *inode);
/* Plans, and arms the inode if it may. `process`, for its debug files, may be NULL. */
struct known_libjvm *libjvm_adopt(struct tracer *tracer, int fd, const char *path,
				  const struct process *process);
/* The libjvm behind a mapping; or NULL, with the reason. */
struct known_libjvm *libjvm_of_mapping(struct tracer *tracer, const struct process *process,
				       const struct mapping *mapping, struct reason *reason);
void libjvm_release(struct tracer *tracer, struct known_libjvm *libjvm);

/* jvms.c */
struct jvm *jvm_find(const struct tracer *tracer, const struct process_key *key);
struct jvm *jvm_add(struct tracer *tracer, const struct process_key *key);
bool jvm_was_seen(const struct tracer *tracer, pid_t pid);
void jvm_set_libjvm(struct jvm *jvm, struct known_libjvm *libjvm);
/* `ns_pid` and `uid` serve if the process is gone. */
void jvm_announce(struct jvm *jvm, int64_t time_ns, int64_t ns_pid, int64_t uid);
void jvm_observe(struct jvm *jvm, const struct observation *observation);
void jvm_describe(struct jvm *jvm, int64_t time_ns, struct jvm_description description);
/* Something is not watched in this JVM, from now on or at all. */
void jvm_report_unsupported(struct jvm *jvm, const char *format, ...) _printf_(2);
/* The path of the file at `address`: the one that BPF walked, if whole, or that in the maps. */
char *jvm_resolve_path(struct jvm *jvm, const struct walked_path *walked, uint64_t address);
/* `wait_status` is UNKNOWN after an exec too. The JVM may be freed. */
void jvm_end(struct jvm *jvm, int64_t time_ns, int64_t wait_status);
void jvm_release_if_over(struct jvm *jvm);
/* Forgets a JVM; one that was announced must have been released. */
void jvm_free(struct jvm *jvm);

/* records.c */
int records_init(struct tracer *tracer);
void records_deinit(struct tracer *tracer);
/* Moves the ring's records to the queue, where records_next_queued() walks them from NULL. */
void records_fetch(struct tracer *tracer);
const struct record *records_next_queued(const struct tracer *tracer,
					 const struct record *previous);
/* Fetches and handles them all. Any JVM may end and be freed. */
void records_handle(struct tracer *tracer);

/* The JVM will get an OBSERVED_TICK within a few seconds. */
void records_ask_for_tick(struct jvm *jvm);

/* A record on its way to becoming observations. */
struct incoming {
	struct jvm *jvm;
	const struct record *record;
	struct cursor texts;
	int64_t time_ns;
};

/* An observation with the record's time, thread and frame. */
struct observation incoming_observation(const struct incoming *incoming,
					enum observation_kind kind);

/* The files *_records.c each take the kinds of one BPF program. */
void process_record_announce(struct incoming *incoming);
void process_record_handle(struct incoming *incoming);
void agent_record_handle(struct incoming *incoming);
void attach_record_handle(struct incoming *incoming);
void action_record_handle(struct incoming *incoming);
void gc_record_handle(struct incoming *incoming);
void transform_record_handle(struct incoming *incoming);
/* For a JVM whose start was not seen. */
void gc_configuration_recover(struct jvm *jvm, const struct memory *memory, int64_t time_ns);
/* From what BPF saw of the thread's name. */
bool is_off_listener(const struct jvm *jvm, bool is_named_listener);
/* Reports the attempts that the JVM's end has cut short. */
void attempts_conclude(struct jvm *jvm, int64_t time_ns);
void attempts_forget(struct jvm *jvm);

/* blind_spots.c, for a JVM with a libjvm. */
void blind_spots_report(struct jvm *jvm);

/* launcher_jar.c: the path of the JVM's own jar, if that names a launcher agent. Free it. */
char *launcher_jar_find(struct jvm *jvm);

/* libraries.c: a library keeps the path that it was first given, however it is seen later. */
const char *library_path(struct jvm *jvm, uint64_t handle, const char *loader_name,
			 const struct walked_path *walked, uint64_t address);
void library_remember(struct jvm *jvm, uint64_t handle, const char *path);
void library_forget(struct jvm *jvm, uint64_t handle);
void libraries_forget(struct jvm *jvm);

/* discovery.c */
int discovery_init(struct tracer *tracer);
void discovery_deinit(struct tracer *tracer);

/* late_start.c */
int late_start_init(struct tracer *tracer);
/* Looks at a process that has mapped a libjvm, or will soon, which probes may not have seen. */
void late_start_consider(struct tracer *tracer, const struct process *process);
void late_start_on_record(struct incoming *incoming);
/* Says that the JVM's start was not seen, unless it was. */
void late_start_report(struct jvm *jvm, const char *detail);

/* agent_files.c */
int agent_files_init(struct tracer *tracer);
void agent_files_on_call(struct jvm *jvm, const struct observation *call);
void agent_files_on_return(struct jvm *jvm, uint32_t thread, uint64_t frame);
void agent_files_on_recovery(struct jvm *jvm, const struct inspection_target *target,
			     const struct recovered_state *state);
/* Delivers what has been read; with `all`, also for startups that have not returned. */
void agent_files_deliver(struct jvm *jvm, bool all);
void agent_files_forget(struct jvm *jvm);
