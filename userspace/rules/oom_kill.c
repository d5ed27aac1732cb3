#include <signal.h>

#include "rules/rule.h"
#include "summary/describe_resident.h"
#include "util/cleanup.h"

static void describe_memory(struct buffer *out, const struct jvm_summary *jvm)
{
	_cleanup_(buffer_deinit) struct buffer grown = {0};
	const struct resident_memory *memory = &jvm->resident->last;

	buffer_append_string(out, ". The last memory reading, ");
	describe_breakdown_age(out, jvm);
	buffer_printf(out, ", had %s", format_bytes(memory->total).text);
	if (memory->rows[ROW_JAVA_HEAP] != UNKNOWN)
		buffer_printf(out, ", with %s of Java heap",
			      format_bytes(memory->rows[ROW_JAVA_HEAP]).text);
	if (describe_what_grew(&grown, jvm->resident))
		buffer_printf(out, ". What grew: %s", buffer_string(&grown) ?: "");
	else if (jvm->resident->count > 1)
		buffer_append_string(out, ". No part had grown until then");
}

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	if (jvm->death.cause == END_OOM_KILL) {
		struct buffer *out = verdict_case(verdict, SEVERITY_WARNING, 1);

		describe_death(out, jvm);
		if (jvm->resident)
			describe_memory(out, jvm);
		if (jvm->death.scope == SHORTAGE_OF_HOST)
			verdict->advice =
				"The kernel chooses a large process, which need not be the "
				"one that grew. Its log lists them all.";
	} else if (jvm->has_exited && jvm->death.cause == END_UNKNOWN &&
		   (jvm->signal == SIGKILL ||
		    (jvm->signal == UNKNOWN && jvm->exit_code == UNKNOWN))) {
		verdict_cannot_tell(verdict, "the cause of its end was not recorded");
	}
}

const struct rule oom_kill_rule = {
	.name = "oom-kill",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.next_step =
		"The kernel's log (journalctl -k) names each process that it killed for lack of memory.",
	.quiet = "No kill for lack of memory was recorded",
	.advice = "The limit counts all the memory of the cgroup's processes, and -Xmx "
		  "limits only the heap. If a part outside the heap grew, limit or fix "
		  "that; otherwise lower -Xmx or raise the limit.",
};
