/*
 * The one stage that folds events into each JVM's agents, bill and totals. It passes on every
 * event, and asks only for the types that it folds. Its memory is bounded.
 */
#pragma once

#include "event/extension.h"
#include "summary/jvm.h"

struct summary;

/* The chain owns it through its stage. Marks are kept only `with_timeline`. */
int summary_new(bool with_timeline, struct summary **ret);
struct jvmsnoop_stage *summary_stage(struct summary *summary);
/* Recorded findings of the rules that will run again are left out, so that none is there twice. */
void summary_skip_findings(struct summary *summary, bool (*will_run)(const char *rule));

/*
 * For a later stage's `end_jvm` and `flush`: the JVMs that this call finishes, linked through
 * `next_finished`. Those of `flush` last until the chain is freed, the others until the next call.
 */
struct jvm_summary *summary_finished(const struct summary *summary);
/* Calls the `end_jvm` of `judge` as if the JVM ended now, and then goes on as if it had not. */
int summary_preview(struct summary *summary, const char *jvm_id, struct jvmsnoop_stage *judge);
/* No JVM, but a holder of the gaps that concern none that was known. Its id is empty. */
struct jvm_summary *summary_strays(const struct summary *summary);

#define summary_for_each_finished(jvm, summary) \
	for (struct jvm_summary *jvm = summary_finished(summary); jvm; jvm = jvm->next_finished)
