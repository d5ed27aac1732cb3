/* The stage: finds each event's JVM, and lets what waits out when it is due. */
#include "event/forward.h"
#include "output/brief_private.h"
#include "output/stream.h"

#define JUDGING_PERIOD_NS NS_PER_S
/* Judging may take one part in so many of our time. */
#define JUDGING_SHARE 100

static struct brief *brief_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct brief, stage);
}

static void jvm_free(struct brief_jvm *jvm)
{
	array_for_each(repeat, &jvm->repeats)
		sentence_deinit(&repeat->sentence);
	array_deinit(&jvm->repeats);
	brief_free_agents(jvm);
	brief_free_startups(jvm);
	free(jvm->gc.cause);
	array_deinit(&jvm->said_findings);
	buffer_deinit(&jvm->last_words);
	free(jvm);
}

/* Gaps that concern no one JVM have one with an empty id. */
static struct brief_jvm *obtain_jvm(struct brief *brief, const char *id, int64_t pid)
{
	struct brief_jvm *jvm;
	size_t size = strlen(id);

	HASH_FIND(hh, brief->jvms, id, size, jvm);
	if (jvm || !(jvm = calloc(1, sizeof(*jvm) + size + 1)))
		return jvm;
	jvm->brief = brief;
	jvm->pid = size ? pid : UNKNOWN;
	memcpy(jvm->id, id, size + 1);
	HASH_ADD_KEYPTR(hh, brief->jvms, jvm->id, size, jvm);
	if (!table_added(jvm))
		free(take_ptr(jvm));
	return jvm;
}

static void settle(struct brief_jvm *jvm, int64_t now_ns)
{
	brief_settle_startups(jvm, now_ns);
	brief_settle_gc(jvm, now_ns);
	brief_settle_classes(jvm, now_ns);
	brief_settle_repeats(jvm, now_ns);
}

static int brief_visit(struct jvmsnoop_stage *stage, enum event_id id,
		       const struct jvmsnoop_value *values)
{
	const struct jvmsnoop_type *type = &event_types[id];
	const char *jvm_id = value_as_string(values[event_field_index(type, "jvmId")]);
	struct brief_jvm *jvm =
		obtain_jvm(brief_of(stage), jvm_id ?: "",
			   value_as_integer(values[event_field_index(type, "pid")]));

	if (!jvm)
		return -ENOMEM;
	jvm->has_news = true;
	if (id == EVENT_jvm_exit)
		settle(jvm, BRIEF_END);
	if (id == EVENT_agent_startup)
		brief_take_startup(jvm, (const void *)values);
	else if (id == EVENT_agent_file)
		brief_take_startup_file(jvm, (const void *)values);
	else if (id == EVENT_attach)
		brief_take_attach(jvm, (const void *)values);
	brief_take_agent_event(jvm, id, values);
	brief_take_runtime_event(jvm, id, values);
	return 0;
}

static int brief_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		      struct jvmsnoop_sink **ret)
{
	/* Findings are read from the summary, which has them while the JVM runs too. */
	if (event_id_by_name(type->name) == EVENT_finding)
		return jvmsnoop_open(stage->next, type, ret);
	return bound_sink_open(stage, type, brief_visit, ret);
}

static int write_out(struct brief *brief)
{
	int error =
		brief->out.size || brief->out.failed ? stream_write(brief->stream, &brief->out) : 0;

	buffer_deinit(&brief->out);
	return error;
}

static void judge_all(struct brief *brief, int64_t now_ns)
{
	int64_t used_ns = -clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	for (struct brief_jvm *jvm = brief->jvms; jvm; jvm = jvm->hh.next)
		if (take_value(jvm->has_news, false) && !jvm->has_ended)
			brief_judge(jvm);
	used_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	brief->judging_ns = now_ns + MAX(JUDGING_PERIOD_NS, used_ns * JUDGING_SHARE);
}

static void tick(struct brief *brief, int64_t now_ns)
{
	struct brief_jvm *jvm, *next;

	brief->tick_ns = now_ns + BRIEF_TICK_NS / 2;
	HASH_ITER(hh, brief->jvms, jvm, next) {
		settle(jvm, now_ns);
		if (!jvm->has_ended || now_ns < jvm->forget_ns)
			continue;
		brief_say_last_findings(jvm);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the table. */
		HASH_DEL(brief->jvms, jvm);
		jvm_free(jvm);
	}
	if (now_ns >= brief->judging_ns)
		judge_all(brief, now_ns);
}

static int brief_idle(struct jvmsnoop_stage *stage)
{
	struct brief *brief = brief_of(stage);
	int64_t now_ns = clock_monotonic_ns();

	if (now_ns >= brief->tick_ns)
		tick(brief, now_ns);
	return write_out(brief);
}

static int brief_end_jvm(struct jvmsnoop_stage *stage, const char *jvm_id)
{
	struct brief *brief = brief_of(stage);
	struct brief_jvm *jvm;

	HASH_FIND_STR(brief->jvms, jvm_id, jvm);
	if (!jvm)
		return 0;
	settle(jvm, BRIEF_END);
	/* If the trace ends with this JVM, the summary says them and they need no line. */
	summary_for_each_finished(totals, brief->summary)
		brief_note_last_findings(jvm, totals);
	jvm->has_ended = true;
	jvm->forget_ns = clock_monotonic_ns() + BRIEF_PATIENCE_NS;
	return write_out(brief);
}

static int brief_flush(struct jvmsnoop_stage *stage)
{
	struct brief *brief = brief_of(stage);

	for (struct brief_jvm *jvm = brief->jvms; jvm; jvm = jvm->hh.next)
		settle(jvm, BRIEF_END);
	return write_out(brief);
}

static void brief_free(struct jvmsnoop_stage *stage)
{
	struct brief *brief = brief_of(stage);

	table_free_all(brief->jvms, jvm_free);
	buffer_deinit(&brief->out);
	free(brief);
}

int brief_stage_add(struct chain *chain, struct summary *summary, struct jvmsnoop_stage *stream,
		    struct text_style style)
{
	struct brief brief = {{.open = brief_open,
			       .idle = brief_idle,
			       .end_jvm = brief_end_jvm,
			       .flush = brief_flush,
			       .free = brief_free,
			       .flags = JVMSNOOP_STAGE_ORDERED},
			      stream,
			      summary,
			      style};

	return chain_add(chain, brief) ? 0 : -ENOMEM;
}
