/* Phrases about a JVM's summary that the terminal, the findings and the page have in common. */
#pragma once

#include "summary/jvm.h"
#include "util/buffer.h"

#define NO_EXIT_RECORDED "no exit recorded"

/* "JVM 4242" */
void describe_jvm(struct buffer *out, const struct jvm_summary *jvm);
/* "App, Java 21.0.2, container 3f2a9c1b04de, inner pid 1, exited with 0" */
void describe_jvm_facts(struct buffer *out, const struct jvm_summary *jvm);
/* "killed by SIGSEGV" */
void describe_jvm_end(struct buffer *out, const struct jvm_summary *jvm);
/* "2 agents", "No agents", or "Could not tell ..." */
void describe_agent_count(struct buffer *out, const struct jvm_summary *jvm);
/* The names of those with an env but no startup, as from System.load. Returns how many there are.
 */
int64_t describe_unlisted_agents(struct buffer *out, const struct jvm_summary *jvm);
/* "pid 77, uid 0, login uid 1000 (jattach 4242 load x)" */
void describe_attacher(struct buffer *out, const struct attacher *attacher);
/* "Agent_OnAttach returned -1 without disposing its JVMTI env, 3 times" */
void describe_failure(struct buffer *out, const struct startup_failure_group *failure);
/* "events came faster than they were read (ring-overflow, 12 lost)" */
void describe_gap(struct buffer *out, const struct gap_group *gap);

/* Where the request to load it came from: "attach", "command-line", a variable's name. */
const char *describe_source(const struct agent *agent);
/* When it took its envs: "outside Agent_OnLoad and Agent_OnAttach", if that is certain. */
const char *describe_holder_origin(const struct env_holder *holder);
/* False for one that was only ever asked for, and failed. */
bool agent_has_run(const struct agent *agent);
