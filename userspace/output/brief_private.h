/*
 * What the parts of the brief text share. One sentence often takes several events, such as a
 * startup and then the attach that asked for it; the first waits a moment for the others.
 */
#pragma once

#include <inttypes.h>

#include "event/schema.h"
#include "output/brief.h"
#include "output/sentence.h"
#include "util/array.h"
#include "util/format.h"

#define BRIEF_PATIENCE_NS NS_PER_S
/* As `now_ns`, it makes everything due. */
#define BRIEF_END INT64_MAX

/* Things of one kind. The first gets a line at once, and those that follow soon share one. */
struct repeat {
	uint64_t key;
	int64_t count, sum; /* of those that have no line yet */
	int64_t time_ns, due_ns, wait_ns;
	struct sentence sentence;
};

enum class_change {
	CLASSES_CHANGED,
	CLASSES_RETRANSFORMED,
	CLASSES_REDEFINED,
	CLASS_CHANGE_COUNT,
};

struct brief_agent {
	int64_t id;
	char *name; /* NULL while it starts, or until its file is known if it was there before us */
	bool is_recovered;
	struct class_count {
		int64_t unsaid, total, time_ns, due_ns;
		char *example;
	} classes[CLASS_CHANGE_COUNT];
};

struct brief_startup {
	int64_t time_ns, due_ns, agent_id, library_id, attach_id, return_code;
	char *name, *options, *outcome, *error;
	bool is_java, is_dynamic, is_retained;
	bool is_first; /* it is what loaded its library, or is from the JVM's start */
};

struct brief_gc {
	int64_t count; /* 0 if none waits */
	int64_t time_ns, due_ns, gc_id, agent_id, attach_id, pause_ns;
	char *cause;
};

struct brief_jvm {
	UT_hash_handle hh;
	struct brief *brief;
	int64_t pid;
	bool is_introduced, has_news, has_missed_startups, has_ended;
	int64_t forget_ns, last_library_id;
	ARRAY(struct repeat) repeats;
	ARRAY(struct brief_agent) agents;
	ARRAY(struct brief_startup) startups;
	struct brief_gc gc;
	ARRAY(uint64_t) said_findings;
	int64_t said_growth;
	bool has_said_leak;
	/* Its warnings, each ended by a NUL, for a trace that goes on after its end. */
	struct buffer last_words;
	int64_t last_words_ns;
	char id[];
};

struct brief {
	struct jvmsnoop_stage stage, *stream;
	struct summary *summary;
	struct text_style style;
	struct brief_jvm *jvms;
	struct buffer out; /* its `failed` also stands for any other lack of memory */
	int64_t tick_ns, judging_ns;
	int64_t shown_ns; /* the time that the latest line begins with */
};

/* When an event with a duration ended. */
#define brief_end_of(event) \
	summary_sum(value_as_integer((event)->startTime), value_as_integer((event)->duration))

/* brief_lines.c */
/* Whole, on further lines if need be: to cut a finding could cut off its doubts. */
void brief_say_warning(struct brief_jvm *jvm, int64_t time_ns, const char *text);
void brief_say(struct brief_jvm *jvm, int64_t time_ns, const struct sentence *sentence);
/*
 * Counts one more of a kind, and adds `amount` to its sum. Give the result a sentence, which tells
 * of them all if `count` is above 1, and then call brief_say_repeat(). NULL without memory.
 */
struct repeat *brief_repeat(struct brief_jvm *jvm, uint64_t key, int64_t time_ns, int64_t amount);
void brief_say_repeat(struct brief_jvm *jvm, struct repeat *repeat);
/* Both in one, for a sentence that serves for several with their count after it. Takes it. */
void brief_say_counted(struct brief_jvm *jvm, uint64_t key, int64_t time_ns,
		       struct sentence *sentence);
void brief_settle_repeats(struct brief_jvm *jvm, int64_t now_ns);
uint64_t brief_key(const char *kind, const char *name);
/* text_replace() that notes a failure. */
void brief_keep(struct brief_jvm *jvm, char **slot, const char *text);

/* brief_agents.c */
/* NULL if it is not known. */
const char *brief_agent_name(const struct brief_jvm *jvm, int64_t id);
void brief_take_agent_event(struct brief_jvm *jvm, enum event_id id, const void *event);
void brief_settle_classes(struct brief_jvm *jvm, int64_t now_ns);
void brief_free_agents(struct brief_jvm *jvm);

/* brief_startups.c */
const char *brief_startup_name(const struct agent_startup_event *event);
void brief_take_startup(struct brief_jvm *jvm, const struct agent_startup_event *event);
void brief_take_startup_file(struct brief_jvm *jvm, const struct agent_file_event *event);
void brief_take_attach(struct brief_jvm *jvm, const struct attach_event *event);
void brief_settle_startups(struct brief_jvm *jvm, int64_t now_ns);
void brief_free_startups(struct brief_jvm *jvm);

/* brief_runtime.c */
void brief_take_runtime_event(struct brief_jvm *jvm, enum event_id id, const void *event);
void brief_settle_gc(struct brief_jvm *jvm, int64_t now_ns);

/* brief_findings.c */
void brief_judge(struct brief_jvm *jvm);
void brief_note_last_findings(struct brief_jvm *jvm, const struct jvm_summary *totals);
void brief_say_last_findings(struct brief_jvm *jvm);
