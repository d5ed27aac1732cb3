/* Sentences on the JVM itself: who it is, its Full GCs and errors, what we miss, and its end. */
#include "event/collection.h"
#include "output/brief_private.h"
#include "output/clients.h"
#include "summary/culprit.h"
#include "util/text.h"

#define SYSTEM_GC "System.gc()"

static void introduce(struct brief_jvm *jvm, int64_t time_ns)
{
	const struct jvm_summary *totals = summary_find(jvm->brief->summary, jvm->id);
	_sentence_ sentence = {TONE_HEADING};

	if (!totals || take_value(jvm->is_introduced, true))
		return;
	sentence_add(&sentence, "Watching ");
	sentence_add_name(&sentence, totals->main && !text_equals(totals->main, "***")
					     ? totals->main
					     : "a JVM");
	if (totals->version) {
		sentence_add(&sentence, " on Java ");
		sentence_add_text(&sentence, totals->version);
	}
	if (totals->pod_name || totals->container_name) {
		sentence_add(&sentence, totals->pod_name ? ", in pod " : ", in container ");
		sentence_add_name(&sentence, totals->pod_name ?: totals->container_name);
	} else if (totals->container_id) {
		sentence_add(&sentence, ", in container %.12s", totals->container_id);
	}
	brief_say(jvm, time_ns, &sentence);
}

static void add_caller(struct sentence *sentence, const char *lead, struct jvmsnoop_value trace)
{
	_cleanup_(stack_trace_freep) struct stack_trace *stack = NULL;
	_cleanup_(buffer_deinit) struct buffer frames = {0};

	if (stack_trace_from_value(trace, &stack) != 0 || !stack)
		return;
	culprit_append_caller(&frames, stack);
	if (frames.size == 0)
		return;
	sentence_add(sentence, "%s", lead);
	sentence_add_frames(sentence, buffer_string(&frames) ?: "");
}

static void say_gc(struct brief_jvm *jvm, struct jvmsnoop_value trace)
{
	struct brief_gc *gc = &jvm->gc;
	int64_t count = take_value(gc->count, 0);
	const char *agent =
		gc->agent_id > 0 ? brief_agent_name(jvm, gc->agent_id) ?: "an agent" : NULL;
	struct repeat *repeat =
		count ? brief_repeat(jvm, brief_key(gc->cause, agent), gc->time_ns, gc->pause_ns)
		      : NULL;

	if (!repeat)
		return;

	struct sentence *sentence = &repeat->sentence;

	repeat->count += count - 1;
	sentence->tone = TONE_WARNING;
	if (repeat->count > 1)
		sentence_add(sentence, "%" PRId64 "%s Full GCs", repeat->count,
			     repeat->wait_ns ? " more" : "");
	else
		sentence_add(sentence, "A Full GC");
	sentence_add(sentence, " paused the JVM");
	if (repeat->sum != UNKNOWN)
		sentence_add(sentence, " for %s%s", format_span(repeat->sum).text,
			     repeat->count > 1 ? " in all" : "");
	if (agent || gc->cause) {
		sentence_add(sentence, agent ? ", forced by " : ": ");
		sentence_add_name(sentence, agent ?: gc->cause);
	}
	add_caller(sentence, repeat->count > 1 ? ", the last at " : " at ", trace);
	brief_say_repeat(jvm, repeat);
}

void brief_settle_gc(struct brief_jvm *jvm, int64_t now_ns)
{
	if (jvm->gc.due_ns <= now_ns)
		say_gc(jvm, value_string(NULL));
}

static void take_collection(struct brief_jvm *jvm, const struct garbage_collection_event *event)
{
	/* CMS in the foreground counts only two of its phases as pauses, but stops the world for
	 * all. */
	bool is_cms = text_equals(value_as_string(event->name), "ConcurrentMarkSweep");
	int64_t attach_id = value_as_integer(event->attachId);
	struct brief_gc *gc = &jvm->gc;

	if (collection_kind_of(event) != COLLECTION_FULL)
		return;
	if (attach_id <= 0 || attach_id != gc->attach_id)
		brief_settle_gc(jvm, BRIEF_END);
	gc->pause_ns = summary_sum(gc->count ? gc->pause_ns : UNKNOWN,
				   value_as_integer(is_cms ? event->duration : event->sumOfPauses));
	gc->count++;
	gc->time_ns = brief_end_of(event);
	gc->due_ns = clock_monotonic_ns() + BRIEF_PATIENCE_NS;
	gc->gc_id = value_as_integer(event->gcId);
	gc->agent_id = value_as_integer(event->agentId);
	gc->attach_id = attach_id;
	brief_keep(jvm, &gc->cause, value_as_string(event->cause));
	/* Only these two are followed by an event that says who asked. */
	if (attach_id <= 0 && !text_equals(gc->cause, SYSTEM_GC))
		brief_settle_gc(jvm, BRIEF_END);
}

static void take_gc_request(struct brief_jvm *jvm, const struct gc_request_event *event)
{
	if (event->gcId.kind && event->gcId.integer == jvm->gc.gc_id)
		say_gc(jvm, event->stackTrace);
}

static void take_error(struct brief_jvm *jvm, const struct out_of_memory_event *event)
{
	const char *message = value_as_string(event->message);

	brief_settle_gc(jvm, BRIEF_END);

	struct repeat *repeat =
		brief_repeat(jvm, brief_key("error", message), value_as_integer(event->startTime),
			     value_as_integer(event->omitted));

	if (!repeat)
		return;

	struct sentence *sentence = &repeat->sentence;

	sentence->tone = TONE_FAILURE;
	sentence_add(sentence, "OutOfMemoryError");
	if (message) {
		sentence_add(sentence, ": ");
		sentence_add_text(sentence, message);
	}
	add_caller(sentence, ", at ", event->stackTrace);
	/* Those that had no event may be of any kind. */
	if (repeat->sum > 0)
		sentence_add(sentence, ", after %" PRId64 " others",
			     summary_sum(repeat->sum, repeat->count - 1));
	else if (repeat->count > 1)
		sentence_add(sentence, " (the last of %" PRId64 " more)", repeat->count);
	brief_say_repeat(jvm, repeat);
}

static void say_late_start(struct brief_jvm *jvm, const struct gap *gap, int64_t time_ns)
{
	_sentence_ sentence = {gap->is_recovered ? TONE_PLAIN : TONE_WARNING};

	if (gap->duration_ns > 0)
		sentence_add(&sentence, "It started %s ago", format_span(gap->duration_ns).text);
	else
		sentence_add(&sentence, "It was running already");
	if (gap->is_recovered) {
		sentence_add(&sentence, "; what is known of that time is read from its memory");
	} else {
		sentence_add(&sentence, ", and agents may be missing: ");
		sentence_add_text(&sentence, gap->detail ?: "its memory could not be read");
	}
	brief_say(jvm, time_ns, &sentence);
}

static void take_gap(struct brief_jvm *jvm, const struct gap_event *event)
{
	const struct gap gap = gap_from_event(event);

	jvm->has_missed_startups |= !gap.spares_agents;
	if (gap.reason == GAP_LATE_START && gap.scope == GAP_OF_ONE_JVM) {
		say_late_start(jvm, &gap, brief_end_of(event));
		return;
	}
	/* A detail that this JVM never gives is left to the summary. */
	if (gap.reason == GAP_UNSUPPORTED && gap.spares_agents)
		return;

	struct repeat *repeat =
		brief_repeat(jvm, brief_key(gap_reason_name(gap.reason), gap.detail),
			     brief_end_of(event), gap.count);

	if (!repeat)
		return;

	struct sentence *sentence = &repeat->sentence;

	sentence->tone = TONE_WARNING;
	if (repeat->count > 1)
		sentence_add(sentence, "%" PRId64 " more gaps", repeat->count);
	else
		sentence_add(sentence, "Gap");
	if (gap.reason == GAP_RING_OVERFLOW && repeat->sum > 0) {
		sentence_add(sentence,
			     ": %" PRId64
			     " event%s lost, as the kernel's buffer was full; raise --ring-size",
			     repeat->sum, repeat->sum == 1 ? " was" : "s were");
	} else {
		sentence_add(sentence, ": ");
		sentence_add_text(sentence, gap.detail ?: gap_reason_name(gap.reason));
	}
	brief_say_repeat(jvm, repeat);
}

static void add_signal(struct sentence *sentence, int64_t signal)
{
	const char *name = signal > 0 && signal < 65 ? sigabbrev_np((int)signal) : NULL;

	if (name)
		sentence_add(sentence, "SIG%s", name);
	else
		sentence_add(sentence, "signal %" PRId64, signal);
}

static void add_killer(struct sentence *sentence, const struct jvm_exit_event *event)
{
	_cleanup_(buffer_deinit) struct buffer program = {0}, user = {0};
	const char *command = value_as_string(event->killerCommand);

	if (event->killerPid.integer == value_as_integer(event->pid)) {
		sentence_add(sentence, " from itself");
		return;
	}
	if (command && *command && !text_equals(command, "***"))
		client_append_command(&program, command);
	client_append_user(&user, value_as_integer(event->killerUid), UNKNOWN);
	sentence_add(sentence, " from ");
	sentence_add_name(sentence, program.size ? buffer_string(&program) ?: "" : "a process");
	sentence_add(sentence, " (pid %" PRId64 "%s%s)", event->killerPid.integer,
		     user.size ? ", " : "", buffer_string(&user) ?: "");
}

static void add_oom_kill(struct sentence *sentence, const struct jvm_exit_event *event)
{
	const char *scope = value_as_string(event->oomScope);

	sentence_add(sentence, "Killed by the kernel for lack of memory");
	if (text_equals(scope, "host"))
		sentence_add(sentence, ": the host ran out");
	else if (event->limit.kind)
		sentence_add(sentence, ": its cgroup reached the limit of %s",
			     format_bytes(event->limit.integer).text);
	else if (scope)
		sentence_add(sentence, ": its cgroup reached its limit");
}

static void take_exit(struct brief_jvm *jvm, const struct jvm_exit_event *event)
{
	enum end_cause cause = end_cause_by_name(value_as_string(event->cause));
	_sentence_ sentence = {value_as_integer(event->exitCode) == 0 ? TONE_PLAIN : TONE_FAILURE};

	if (cause == END_OOM_KILL) {
		add_oom_kill(&sentence, event);
	} else if (event->signal.kind) {
		sentence_add(&sentence,
			     cause == END_CRASH ? "Crashed, and ended with " : "Killed by ");
		add_signal(&sentence, event->signal.integer);
	} else if (event->exitCode.kind) {
		sentence_add(&sentence, "%s with status %" PRId64,
			     cause == END_CRASH ? "Crashed, and exited" : "Exited",
			     event->exitCode.integer);
		if (event->killerPid.kind)
			sentence_add(&sentence, ", after a signal");
	} else {
		sentence.tone = cause == END_CRASH ? TONE_FAILURE : TONE_PLAIN;
		sentence_add(&sentence,
			     cause == END_CRASH
				     ? "Crashed"
				     : "Ended, or ran another program; its status is not known");
	}
	if (cause != END_OOM_KILL && event->killerPid.kind &&
	    (event->signal.kind || event->exitCode.kind))
		add_killer(&sentence, event);
	brief_say(jvm, value_as_integer(event->startTime), &sentence);
}

void brief_take_runtime_event(struct brief_jvm *jvm, enum event_id id, const void *event)
{
	switch (id) {
	case EVENT_jvm_information:
		introduce(jvm, value_as_integer(
				       ((const struct jvm_information_event *)event)->startTime));
		break;
	case EVENT_garbage_collection:
		take_collection(jvm, event);
		break;
	case EVENT_gc_request:
		take_gc_request(jvm, event);
		break;
	case EVENT_out_of_memory:
		take_error(jvm, event);
		break;
	case EVENT_gap:
		take_gap(jvm, event);
		break;
	case EVENT_jvm_exit:
		take_exit(jvm, event);
		break;
	default:
		break;
	}
}
