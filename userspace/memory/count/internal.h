/* The counter's state, shared by its parts. Times are monotonic. */
#pragma once

#include "host/maps.h"
#include "host/mmap_watch.h"
#include "memory/budget/watchdog.h"
#include "memory/count/counter.h"
#include "memory/count/files.h"
#include "util/path_list.h"

/* A JVM's file that is counted. Its index is that in the counts, where libjvm's is 0. */
struct counted_file {
	struct planned_file *plan;
	char *path;
	char *name; /* of its allocator; NULL if its own calls are not counted */
	uint64_t device, inode, first_site_address;
	int64_t since_ns;
	int told_error;
};

/* A live env, and the library that took it. */
struct counted_env {
	uint64_t address;
	char *library;
};

/* The owner of a sum that an env has claimed. */
struct env_owner {
	char *name, *path;
	int64_t agent_id;
};

struct past_row {
	enum malloc_source source;
	char *name;
	int64_t live_bytes;
};

struct counted_jvm {
	const struct jvm_identity *identity;
	int64_t since_ns, due_ns, retry_ns; /* due_ns is 0 once it is counted, or cannot be */
	struct jvm_counts *counts;	    /* NULL until it is probed */
	ARRAY(struct counted_file) files;
	struct path_list agent_paths;
	ARRAY(struct counted_env) envs;
	struct env_owner owners[MALLOC_KEYS];
	ARRAY(struct past_row) past;
	struct nmt_counter nmt[MALLOC_TAGS];
	int64_t nmt_wall_ns; /* when those were read; 0 never */
	int64_t resident_wall_ns, first_resident_bytes, resident_growth_bytes, unaccounted_bytes;
	int64_t told_blocks, told_nmt_wall_ns;
	bool told_keys, told_files, told_unopened, told_left_out, is_reported;
	struct counted_jvm *prev, *next;
};

struct malloc_counter {
	const struct malloc_options *options;
	struct program_options programs;
	struct malloc_listener *listener;
	struct loop *loop;
	int error;	/* the first that ends the tracing */
	int load_error; /* why no JVM can be probed */
	int64_t stopped_ns;

	struct malloc_program program;
	struct malloc_watchdog watchdog;
	int restarts; /* in quick succession */
	int64_t restarted_ns;
	bool is_taken[MALLOC_JVMS];
	uint32_t last_ledger, last_serial;
	struct planned_files plans;
	struct counted_jvm *jvms;

	struct mmap_watch *mmap_watch;
	struct mmap_listener mmap_listener;
	struct loop_source on_timer, on_watchdog;
	int64_t beat_ns, report_ns;
};

/* malloc_counter.c */
void counter_check(struct malloc_counter *counter, int error);
void counter_gap(struct malloc_counter *counter, const struct counted_jvm *jvm,
		 enum gap_reason reason, int64_t count, const char *format, ...) _printf_(5);

/* malloc_libraries.c */
int libraries_add_libjvm(struct malloc_counter *counter, struct counted_jvm *jvm,
			 const struct jvm_access *access);
/* Counts the mapped libraries that are not yet, as of `since_ns`; with an address, only that one.
 */
void libraries_scan(struct malloc_counter *counter, struct counted_jvm *jvm, uint64_t address,
		    int64_t since_ns);
void libraries_submit(struct malloc_counter *counter, struct counted_jvm *jvm, size_t index);
/* The name of a library's allocator, or NULL if it is none. */
const char *libraries_name_of(const struct malloc_counter *counter, const struct counted_jvm *jvm,
			      const char *path);

/* malloc_report.c */
/* Reads what is lost with the process: NMT's counters and its resident size. */
void report_sample(const struct malloc_counter *counter, struct counted_jvm *jvm);
/* Names the owner of each sum that an env has claimed. */
void report_name_envs(struct malloc_counter *counter, struct counted_jvm *jvm);
void report_send(struct malloc_counter *counter, struct counted_jvm *jvm, int64_t wall_ns,
		 bool is_final);
