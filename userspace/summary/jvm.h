/*
 * What is known of one JVM once its events are folded. The JVM owns all that it points to. Its
 * agents and findings are totals: they are made anew from the rest after each new event.
 * Strings are escaped, and cut if long. What is not known is NULL or UNKNOWN. Other numbers are
 * within 0 and SUMMARY_MAX_NUMBER, so that a sum or difference of two cannot overflow.
 */
#pragma once

#include <stdbool.h>

#include "event/chain.h"
#include "event/gap.h"
#include "summary/resident_series.h"
#include "util/table.h"
#include "util/unknown.h"

#define SUMMARY_MAX_NUMBER (INT64_MAX / 4)
#define SUMMARY_MAX_SAMPLES 32
#define SUMMARY_GC_WINDOW_S 600

/* Lists are linked through `next`, oldest first. */
#define list_for_each(item, first) for (__auto_type item = (first); item; item = item->next)

/* What an agent did and cost. Times are UNKNOWN until a call of that phase is seen. */
struct activity {
	int64_t entry_ns, init_ns, hook_ns;
	int64_t envs, live_envs;
	int64_t classes_changed; /* UNKNOWN without --transforms */
	int64_t classes_retransformed, forced_collections;
	int64_t unfinished_inits; /* VMInit callbacks not seen to return; `init_ns` has their time
				     so far */
	bool hooks_classes;
};

struct attacher {
	struct attacher *next;
	int64_t attach_id, pid, uid, login_uid;
	const char *operation, *command; /* `operation` is NULL until its event is seen */
	bool is_self;
};

struct agent_file {
	struct agent_file *next;
	int64_t agent_id, library_id;
	const char *path, *sha256, *state, *source, *version;
};

struct agent_library {
	struct agent_library *next;
	int64_t id, startups, unload_calls, unfinished_unloads;
	int64_t open_unloads;	  /* whose end was not seen */
	int64_t reported_unloads; /* with an event of their own, which comes at their end */
	const char *name, *path;
	bool is_unload_due; /* registered for Agent_OnUnload, and defines it */
	bool is_unload_unknown, is_unmapped;
	bool is_observed; /* none of its startups was read from memory */
};

/* Startups that went wrong in the same way. */
struct startup_failure_group {
	struct startup_failure_group *next;
	const char *outcome, *entry_point, *error;
	int64_t return_code, count, retained;
	const struct attacher *attacher;
};

/* A jar or native library that the JVM was asked to start, with all its startups and instances. */
struct agent {
	struct agent *next;
	const char *name, *path;
	const char *label;    /* short, and unlike that of any other agent of the JVM if possible */
	const char *evidence; /* the weakest: NULL if all was observed, "recovered" or "inferred" */
	bool is_java, is_dynamic, is_source_unknown;
	bool has_unseen_start;	    /* of an instance, so what it did at first is not known */
	bool is_loaded_from_inside; /* once at least, while running, with no attach operation */
	int64_t library_id;
	int64_t startups, commands; /* commands are UNKNOWN if startups went unobserved */
	int64_t open_startups;	    /* whose end was not seen; their time so far is counted */
	int64_t failed_loads;	    /* of a jar: each leaves an env, but is no instance */
	bool may_own_stray_env; /* it has startups that were not observed, and an env has no known
				   owner */
	int64_t instances, live_instances, dynamic_instances;
	int64_t most_instances; /* that lived at the same time */
	int64_t longest_startup_ns;
	int64_t live_bytes, allocated_bytes;
	int64_t unfreed_bytes; /* of the samples that the bursts of a search agree on */
	bool is_memory_partial;
	struct activity activity;
	struct startup_failure_group *failures;
	const struct attacher *attacher; /* of the first attach */
	const struct agent_file *file;
	const struct agent_library *library; /* NULL for Java agents, which share the JDK's */
};

struct agent_instance {
	UT_hash_handle hh;
	int64_t id, start_ns, end_ns, reported_duration_ns, transforms;
	struct agent *agent;
	const struct folded_agent *folded; /* what `agent` is found by */
	struct activity activity;
	bool is_dynamic, has_startup, has_open_startup;
	bool is_failed_load;  /* of a jar, none of whose code ran */
	bool is_initializing; /* by its own event, with no news of a call since */
};

/* A library or launcher agent with envs that no instance is known to own. */
struct env_holder {
	struct env_holder *next;
	const char *path;
	struct activity activity;
	bool is_anonymous; /* it has no path, or that of libinstrument, which serves any jar */
	bool is_uncertain; /* a startup that was not seen may have made its envs */
	const struct agent *agent; /* the one that was started from the same file, or NULL */
};

/* Two agents that changed the same classes. */
struct shared_classes {
	struct shared_classes *next;
	int64_t agent_ids[2], count;
	const char *example;
};

/* Full GCs with the same cause and culprit. */
struct full_gc_group {
	struct full_gc_group *next;
	const char *collector, *cause;
	int64_t agent_id, count, pause_ns, longest_pause_ns;
	const struct attacher *attacher;
};

/* Calls of System.gc() from one place. */
struct gc_caller {
	struct gc_caller *next;
	const char *frames;
	int64_t count;
};

struct memory_sample {
	int64_t time_ns, bytes;
};

/* The memory of one allocator or NMT tag over time. */
struct memory_series {
	struct memory_series *next;
	const char *name;
	const char *source; /* NULL for a named allocator; for a tag, probes, nmt or committed */
	int64_t agent_id, allocated_bytes;
	int64_t mapped_bytes; /* the part of the last sample that is not from malloc */
	bool is_partial;      /* counted for only part of the time */
	/* Live bytes, thinned evenly. The last is always the newest. */
	struct memory_sample samples[SUMMARY_MAX_SAMPLES];
	int sample_count;
	int64_t stride, reports;
};

/* OutOfMemoryErrors with the same message. */
struct memory_error {
	struct memory_error *next;
	const char *message, *frames; /* the latter of the first that has a stack */
	int64_t count, first_ns;
};

enum end_cause {
	END_UNKNOWN,
	END_EXIT,
	END_SIGNAL,
	END_CRASH,
	END_OOM_KILL,
	END_CAUSE_COUNT,
};

/* The numbers hold only once the JVM has exited. */
struct jvm_end {
	enum end_cause cause;
	enum {
		SHORTAGE_OF_UNKNOWN,
		SHORTAGE_OF_CGROUP,
		SHORTAGE_OF_HOST
	} scope;
	int64_t time_ns, killer_pid, killer_uid, resident_bytes, limit;
	const char *killer_command;
};

/* Gaps with the same reason and detail. */
struct gap_group {
	struct gap_group *next;
	enum gap_reason reason;
	const char *name, *detail; /* the reason, as the event spells it */
	int64_t count, lost, duration_ns;
	bool hides_agents;
};

enum mark_kind {
	MARK_STARTUP,
	MARK_COMMAND,
	MARK_FAILURE,
	MARK_INIT,
	MARK_ENV,
	MARK_UNLOAD,
	MARK_ATTACH,
	MARK_FULL_GC,
	MARK_GAP,
	MARK_KIND_COUNT,
};

/* Something to draw on a timeline. */
struct mark {
	struct mark *next;
	enum mark_kind kind;
	int64_t start_ns, end_ns; /* an env that is still live has no end */
	const char *text;
	/* Its lane is an agent's, a holder's, or else that of its kind. */
	const struct agent *agent;
	const struct env_holder *holder;
	/* What `agent` is found by. */
	const struct folded_agent *folded;
	int64_t agent_id, library_id;
};

/* The numbers behind a finding of growth: what it names first, and who allocated that. */
struct growth_evidence {
	const struct memory_series *owner; /* NULL if it is `area` that grew */
	enum resident_area area;
	struct memory_sample from, to;
	const struct site *site; /* NULL unless it explains much of the growth */
	double site_share;	 /* of the samples that stayed; 0 if all blocks were followed */
};

struct finding {
	struct finding *next;
	const char *rule, *severity, *summary, *advice, *site;
	int64_t count;
	const struct growth_evidence *growth; /* or NULL */
};

struct jvm_summary {
	UT_hash_handle hh;
	struct jvm_summary *next_finished;
	const char *id;
	const char *input; /* the recording that it was last seen in; NULL if watched live */
	bool is_foreign;   /* known from a JVM's own recording, which says little of agents */
	bool has_agent_events;
	bool is_explicit_gc_concurrent;
	bool has_concurrent_collector;	/* by the names of its collections */
	enum agent_events agent_events; /* in the last chunk of a JVM's own recording */
	int64_t pid, ns_pid, start_ns;
	const char *host, *cgroup, *container_id, *pod_uid, *version, *main;
	const char *pod_name, *pod_namespace, *container_name, *image, *service;
	int64_t first_ns, last_ns; /* of its events */

	bool has_exited, is_orderly;
	int64_t exit_code, signal;
	struct jvm_end death;

	struct agent *agents;
	struct agent_instance *instances; /* by id */
	int64_t most_java_instances, most_native_instances;
	struct agent_library *libraries;
	struct agent_file *files;
	struct env_holder *holders;
	bool has_unreported_call; /* one into an agent has no event: it is open, or was earlier */
	int64_t unowned_unfinished_inits; /* of envs without an instance */
	struct attacher *attachers;
	int64_t attaches, loads;    /* attach operations, and those that load an agent */
	int64_t loads_with_startup; /* of the latter */
	bool has_actions, has_transforms, has_uncompared_classes;
	struct shared_classes *shared_classes;

	const char *old_collector;
	int64_t collections, old_collections;
	int64_t old_cycles, explicit_cycles, maybe_full_gcs; /* as in enum collection_kind */
	int64_t worst_window_pause_ns; /* of the Full GCs in SUMMARY_GC_WINDOW_S */
	struct full_gc_group *full_gcs;
	struct gc_caller *gc_callers;
	int64_t gc_requests; /* with those whose caller is not known */
	struct memory_series *memory;
	struct resident_series *resident; /* NULL, or with a sample at least */
	const struct site_report *sites;  /* or NULL; see summary/sites.h */
	struct memory_error *memory_errors;
	int64_t omitted_errors;
	double tag_coverage; /* the share of the time that probes counted; negative if none did */

	struct gap_group *gaps;
	/* It was watched late, or events were lost, and its memory was not read whole since. */
	bool has_unknown_past, has_unmended_gap;
	bool is_unsupported; /* its agents cannot be watched in full */
	bool is_overfull;    /* there was more than a summary keeps, so counts may be too low */

	struct mark *marks; /* newest first */
	int64_t marks_left_out;
	struct finding *findings;
	bool is_judged; /* the rules have added theirs */
};

/* The first gap that could hide what happened while it was watched, or NULL. */
const struct gap_group *jvm_summary_blind_gap(const struct jvm_summary *jvm);
/* Whether all envs that live now are known, with or without their owners. */
bool jvm_summary_counts_live_envs(const struct jvm_summary *jvm);
/* Whether all agents that live now are listed. If not, there is a doubt too. */
bool jvm_summary_lists_live_agents(const struct jvm_summary *jvm);
/* Whether it ran before it was watched. */
bool jvm_summary_is_late(const struct jvm_summary *jvm);
/* Whether it only says that the default mode counts fewer allocations on this kernel. */
bool gap_is_of_slow_probes(const struct gap_group *gap);
/* Whether this holder is neither unknown nor just an agent with a further env. */
bool holder_is_unlisted_agent(const struct env_holder *holder);

struct doubt {
	const char *reason;    /* as the end of a sentence */
	const char *next_step; /* a sentence on how to find out */
};

#define WATCH_FROM_START \
	"Watch it from its start, with jvmsnoop trace -- COMMAND or a running jvmsnoop collect."
#define WATCH_UNTIL_RETURN "Watch for longer, until the call has returned."

/* Why an agent, live or gone, may be missing; NULL if none is. */
const struct doubt *jvm_summary_doubt(const struct jvm_summary *jvm);
/* The agent of an instance, or NULL. */
struct agent *jvm_summary_agent_of(const struct jvm_summary *jvm, int64_t agent_id);
/* Copies its summary; the other strings must outlast the JVM. Returns 0 or -ENOMEM. */
int jvm_summary_add_finding(struct jvm_summary *jvm, const struct finding *finding);

/* As JvmExit spells it, or "unknown". */
const char *end_cause_name(enum end_cause cause);
enum end_cause end_cause_by_name(const char *name);
/* Adds what is known: UNKNOWN only if both are. */
int64_t summary_sum(int64_t a, int64_t b);
