#include "rules/rules.h"

#include "event/emitter.h"
#include "rules/rule.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#define LIST_RULE(id) &id##_rule,
static const struct rule *const rules[] = {RULES(LIST_RULE)};

struct rules_stage {
	struct jvmsnoop_stage stage;
	const struct summary *summary;
	struct emitter emitter;
};

static void verdict_deinit(struct verdict *verdict)
{
	buffer_deinit(&verdict->text);
	buffer_deinit(&verdict->ignored);
}

static void judge(const struct rule *rule, const struct jvm_summary *jvm, struct verdict *verdict)
{
	const struct doubt *doubt = jvm_summary_doubt(jvm);
	bool has_gap = jvm_summary_blind_gap(jvm) || jvm->is_overfull;

	if (rule->needs & NEEDS_OUR_EVENTS && jvm->is_foreign) {
		verdict_doubt(verdict, "a JVM's own recording lacks the events for this",
			      "Record the JVM with jvmsnoop trace or jvmsnoop collect.");
		buffer_append_char(&verdict->text, '.');
		return;
	}
	rule->judge(jvm, verdict);
	if (doubt && (rule->needs & NEEDS_ALL_AGENTS || (rule->needs & NEEDS_NO_GAP && has_gap)))
		verdict_doubt(verdict, doubt->reason, doubt->next_step);
	list_for_each(holder, jvm->holders)
		if (holder->is_uncertain && rule->needs & NEEDS_ALL_AGENTS)
			verdict_doubt(verdict, "an agent may have been loaded unseen",
				      WATCH_FROM_START);
	if (verdict->cases > MAX_DESCRIBED_CASES)
		buffer_printf(&verdict->text, "; and %" PRId64 " more",
			      verdict->cases - MAX_DESCRIBED_CASES);
	if (verdict->text.size == 0) {
		buffer_append_string(&verdict->text, rule->quiet);
		if (rule->needs & (NEEDS_NO_GAP | NEEDS_ALL_AGENTS) && jvm_summary_is_late(jvm))
			buffer_append_string(&verdict->text, ", in the time that it was watched");
	}
	buffer_append_char(&verdict->text, '.');
}

struct finding_event finding_as_event(const struct jvm_summary *jvm, const struct finding *finding)
{
	return (struct finding_event){
		.startTime = value_time(jvm->last_ns),
		.pid = value_integer(jvm->pid),
		.jvmId = value_string(*jvm->id ? jvm->id : NULL),
		.rule = value_string(finding->rule),
		.severity = value_string(finding->severity),
		.count = value_integer(finding->count),
		.summary = value_string(finding->summary),
		.advice = value_string(finding->advice),
		.site = value_string(finding->site),
	};
}

static const char *advice_of(const struct rule *rule, const struct verdict *verdict)
{
	if (verdict->severity == SEVERITY_NA)
		return verdict->next_step ?: rule->next_step;
	return verdict->severity == SEVERITY_OK ? NULL : verdict->advice ?: rule->advice;
}

static int run_rule(const struct rule *rule, struct jvm_summary *jvm)
{
	static const char *const severities[] = {[SEVERITY_OK] = "ok",
						 [SEVERITY_NA] = "na",
						 [SEVERITY_INFO] = "info",
						 [SEVERITY_WARNING] = "warning"};
	_cleanup_(verdict_deinit) struct verdict verdict = {0};

	judge(rule, jvm, &verdict);

	struct finding finding = {
		.rule = rule->name,
		.severity = severities[verdict.severity],
		.summary = buffer_string(&verdict.text),
		.advice = advice_of(rule, &verdict),
		.site = verdict.site,
		.growth = verdict.growth.to.bytes > 0 ? &verdict.growth : NULL,
		.count = verdict.severity == SEVERITY_NA ? UNKNOWN : verdict.count,
	};

	return jvm_summary_add_finding(jvm, &finding);
}

int rules_judge(struct jvm_summary *jvm)
{
	int error = 0;

	if (take_value(jvm->is_judged, true))
		return 0;
	for (size_t i = 0; !error && i < ARRAY_SIZE(rules); i++)
		error = run_rule(rules[i], jvm);
	return error;
}

static bool is_our_rule(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (text_equals(name, rules[i]->name))
			return true;
	return false;
}

int rules_stage_emit(struct jvmsnoop_stage *base, struct jvm_summary *jvm)
{
	struct emitter *emitter = &container_of(base, struct rules_stage, stage)->emitter;
	int first_error = rules_judge(jvm);

	emitter->stage = base->next;
	list_for_each(finding, jvm->findings) {
		int error = is_our_rule(finding->rule)
				    ? emitter_send(emitter, EVENT_finding,
						   finding_as_event(jvm, finding).values)
				    : 0;

		first_error = first_error ?: error;
	}
	return first_error;
}

static int rules_end_jvm(struct jvmsnoop_stage *base, const char *jvm_id)
{
	int first_error = 0;

	summary_for_each_finished(jvm, container_of(base, struct rules_stage, stage)->summary) {
		int error = rules_stage_emit(base, jvm);

		first_error = first_error ?: error;
	}
	return first_error;
}

static int rules_flush(struct jvmsnoop_stage *base)
{
	struct rules_stage *stage = container_of(base, struct rules_stage, stage);
	struct jvm_summary *outside = summary_outside_jvms(stage->summary);
	int error = outside->gaps ? run_rule(&coverage_gap_rule, outside) : 0;

	return rules_end_jvm(base, NULL) ?: error;
}

static void rules_free(struct jvmsnoop_stage *base)
{
	struct rules_stage *stage = container_of(base, struct rules_stage, stage);

	emitter_deinit(&stage->emitter);
	free(stage);
}

int rules_stage_add(struct chain *chain, struct summary *summary)
{
	struct rules_stage stage = {
		{.end_jvm = rules_end_jvm, .flush = rules_flush, .free = rules_free}, summary};

	summary_skip_findings(summary, is_our_rule);
	return chain_add(chain, stage) ? 0 : -ENOMEM;
}
