/* The stage that runs every rule on each JVM that the summary finishes. docs/rules.md has them. */
#pragma once

#include "event/schema.h"
#include "summary/summary.h"

/* It goes after the summary's stage. Each finding joins its JVM's, and is emitted. */
int rules_stage_new(struct summary *summary, struct jvmsnoop_stage **ret);

/* The event borrows from both. */
struct finding_event finding_as_event(const struct jvm_summary *jvm, const struct finding *finding);
