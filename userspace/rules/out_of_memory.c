#include "rules/rule.h"

static void judge(const struct jvm_summary *jvm, struct verdict *verdict)
{
	list_for_each(error, jvm->memory_errors) {
		struct buffer *out = verdict_case(verdict, SEVERITY_WARNING, error->count);

		buffer_append_string(out, "OutOfMemoryError");
		if (error->message)
			buffer_printf(out, ": %s", error->message);
		if (error->count > 1)
			buffer_printf(out, ", %" PRId64 " times, first", error->count);
		buffer_printf(out, " at %.19s", format_time(error->first_ns).text);
		if (error->frames)
			buffer_printf(out, ", in %s", error->frames);
	}
	if (jvm->omitted_errors > 0)
		verdict_add(verdict, SEVERITY_WARNING, jvm->omitted_errors,
			    "%" PRId64 " more that were only counted", jvm->omitted_errors);
	if (cannot_watch(jvm, "OutOfMemoryError"))
		verdict_cannot_tell(verdict, "its errors could not be watched");
	/* The releases that wrote no breakdown did not watch for these errors either. */
	if (!jvm->resident)
		verdict_cannot_tell(verdict,
				    "the recording does not show that its memory was watched");
	if (jvm->is_unsupported)
		verdict_cannot_tell(verdict, "it could not be watched in full");
}

const struct rule out_of_memory_rule = {
	.name = "out-of-memory",
	.needs = NEEDS_OUR_EVENTS | NEEDS_NO_GAP,
	.judge = judge,
	.next_step =
		"Search the JVM's log for OutOfMemoryError; jvmsnoop doctor says what can be watched.",
	.quiet = "No OutOfMemoryError of the heap or of metaspace was seen",
	.advice = "The JVM reached a limit of its own, such as -Xmx or "
		  "-XX:MaxMetaspaceSize, and the thread that got the error may have "
		  "died. -XX:+HeapDumpOnOutOfMemoryError shows what holds the memory.",
};
