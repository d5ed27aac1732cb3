/* Which of a JVM's libraries are counted, and handing their sites to the watchdog. */
#pragma once

#include "host/helper.h"
#include "malloc/library_load.h"
#include "memory/budget/watchdog.h"
#include "memory/count/files.h"
#include "memory/count/jvm.h"
#include "util/path_list.h"

struct counted_file {
	struct planned_file *plan; /* NULL for the libjvm */
	const struct malloc_sites *sites;
	struct watchdog_request request;
	char *path;
	char *name; /* of its allocator; NULL if its own calls are not counted */
	uint64_t device, inode;
	int64_t since_ns, armed_before_ns; /* coverage leaves out the time until since_ns */
	int told_error;
};

/* A mapped library that waits to be read. */
struct candidate {
	struct mapping mapping; /* its path lies behind the candidate */
	enum file_use use;
	int64_t since_ns;
	struct planned_file *guess; /* kept while its job runs, which may rely on that */
	struct candidate *prev, *next;
};

/* The arguments of a libraries_scan() that waits for the memory map. */
struct scan {
	uint64_t start, end; /* of the addresses that it is about */
	int64_t since_ns;
};

struct libraries {
	struct counted_jvm *jvm;
	struct planned_files *plans;
	struct malloc_watchdog *watchdog;
	struct helpers *helpers;
	struct helper_queue queue;    /* has one job at most, as each holds descriptors */
	struct candidate *candidates; /* the job is for the first */
	int candidate_count;
	struct helper_queue maps_queue; /* has one job at most */
	ARRAY(struct scan) scans;
	struct library_load last_load; /* the next job waits for it, unless it is zeroed */
	size_t scans_begun; /* that job serves only so many, as the others came after it */
	struct reason libjvm_failure; /* of its analysis, if set */
	bool has_unread, is_stopped, has_slow_probes;
	struct catalogue *catalogue;
	struct catalogue_entry *libjvm;
	ARRAY(struct counted_file) files; /* as in the JVM's counts; the libjvm is first */
	struct path_list agent_paths;
	struct path_list seen_paths; /* of all that were mapped, if there is an --allocator */
	bool has_unseen_paths;
	bool told_files, told_unopened, told_left_out, told_candidates, told_unread,
		told_unanalysed, told_unscanned;
};

void libraries_release(struct libraries *libraries);
/* Drops what waits to be read, and reads nothing more. */
void libraries_stop(struct libraries *libraries);
/* Makes it the first file, when helpers have analysed it and found its mapping. */
void libraries_add_libjvm(struct libraries *libraries, const struct jvm_access *access);
/* Whether a helper is analysing this libjvm for them. */
bool libraries_are_analysing(const struct libraries *libraries,
			     const struct catalogue_entry *libjvm);
int libraries_add_agent(struct libraries *libraries, const char *path, int64_t since_ns);
/* Has the new mapped libraries read and added, as of `since_ns`; with `load`, only that one. */
void libraries_scan(struct libraries *libraries, const struct library_load *load, int64_t since_ns);
/* Scans again if a job has failed, unless it still hangs. */
void libraries_retry(struct libraries *libraries);
void libraries_submit(struct libraries *libraries, size_t index);
/* Coverage is measured from now on. */
void libraries_restart_coverage(struct libraries *libraries);
/* Gives a gap for each file that the watchdog has newly failed to arm. */
void libraries_report_errors(struct libraries *libraries);
/* Names the globs of --allocator that no library has matched, and the libraries. Else nothing. */
void libraries_describe_unmatched(const struct libraries *libraries, struct buffer *out);
const char *libraries_describe_arming_error(int error);
/* The name of a library's allocator, or NULL if it is not counted. */
const char *libraries_name_of(const struct libraries *libraries, const char *path);
