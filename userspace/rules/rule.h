/* A rule judges one finished JVM. Each has a file, and a line in RULES. */
#pragma once

#include <inttypes.h>

#include "event/instrument.h"
#include "summary/describe.h"
#include "util/format.h"
#include "util/log.h"

/* In the order of their findings. */
/* clang-format off */
#define RULES(R) \
	R(full_gc) R(multiple_agents) R(dynamic_agent) R(duplicate_agent) R(env_leak) \
	R(failed_startup) R(unloaded_with_live_env) R(repeated_unload) R(missed_unload) \
	R(unfinished_call) R(agent_file_changed) R(slow_agent) R(transformer_conflict) \
	R(oom_kill) R(out_of_memory) R(native_growth) R(memory_limit) R(malloc_retention) \
	R(coverage_gap)
/* clang-format on */

#define MAX_DESCRIBED_CASES 6
#define NO_BREAKDOWN "the recording has no reading of its resident memory"
#define READ_MEMORY "jvmsnoop memory PID reads it now, and jvmsnoop trace -p PID records it."
#define WATCH_UNTIL_END "Watch it until it ends, with jvmsnoop trace or jvmsnoop collect."

enum severity {
	SEVERITY_OK,
	SEVERITY_NA,
	SEVERITY_INFO,
	SEVERITY_WARNING,
};

/* It starts as ok. */
struct verdict {
	enum severity severity;
	int64_t count, cases;
	struct buffer text, ignored;
	const char *advice;    /* where the rule's own does not fit what was found */
	const char *next_step; /* likewise, for `na` */
	const char *site;
	struct growth_evidence growth; /* of a warning */
};

/* Without this, a rule that finds nothing says `na` and not `ok`. */
enum rule_needs {
	NEEDS_NO_GAP = 1 << 0,
	NEEDS_OUR_EVENTS = 1 << 1, /* a JVM's own recording never has what it looks for */
	NEEDS_ALL_AGENTS = 1 << 2,
};

struct rule {
	const char *name;
	unsigned needs;
	void (*judge)(const struct jvm_summary *jvm, struct verdict *verdict);
	const char *quiet; /* the summary if it finds nothing, and says nothing itself */
	const char *advice;
	const char *next_step; /* how to find out, if it cannot tell */
};

#define DECLARE_RULE(id) extern const struct rule id##_rule;
RULES(DECLARE_RULE)
#undef DECLARE_RULE

/* Whether memory left open how many instances its envs make, and which startups made them. */
bool has_inferred_instance(const struct jvm_summary *jvm, const struct agent *agent);
#define NOT_IN_MEMORY "the JVM's memory does not show how many agents run from one library"

/* Its own, and those that its library took outside any startup. */
int64_t live_envs_of_file(const struct jvm_summary *jvm, const struct agent *agent);

const char *label_of_library(const struct jvm_summary *jvm, const struct agent_library *library);

/* Why the last breakdown of resident memory may be out of date, or NULL. */
const char *doubt_last_breakdown(const struct jvm_summary *jvm);

/* Whether a gap says that something with these words in its detail cannot be watched. */
bool cannot_watch(const struct jvm_summary *jvm, const char *words);

/* Adds `count` to what was found. Returns where to describe it; only the first few are kept. */
struct buffer *verdict_case(struct verdict *verdict, enum severity severity, int64_t count);
#define verdict_add(verdict, severity, count, ...) \
	buffer_printf(verdict_case(verdict, severity, count), __VA_ARGS__)
/* Says `na`, with the reason, unless something was found. */
void verdict_cannot_tell(struct verdict *verdict, const char *reason);
/* Likewise, where the rule's own next step does not fit. */
void verdict_doubt(struct verdict *verdict, const char *reason, const char *next_step);
