/* The stage that runs every rule on each JVM that the summary finishes. docs/rules.md has them. */
#pragma once

#include "event/schema.h"
#include "summary/summary.h"

/* It goes after the summary's stage. Each finding joins its JVM's, and is emitted. */
int rules_stage_add(struct chain *chain, struct summary *summary);

/* Adds each rule's finding to the JVM's totals, unless they have it. */
int rules_judge(struct jvm_summary *jvm);
/* Judges a JVM that is not finished, and emits the findings too. */
int rules_stage_emit(struct jvmsnoop_stage *stage, struct jvm_summary *jvm);
/* The event borrows from both. */
struct finding_event finding_as_event(const struct jvm_summary *jvm, const struct finding *finding);
