#include "memory/count/jvm.h"

#include <stdarg.h>

#include "util/clock.h"

void counted_jvm_check(struct counted_jvm *jvm, int error)
{
	if (!jvm->error && error == -ENOMEM)
		log_message("out of memory; tracing stops here");
	jvm->error = jvm->error ?: error;
}

void counted_jvm_gap(struct counted_jvm *jvm, enum gap_reason reason, int64_t count,
		     const char *format, ...)
{
	char detail[PATH_MAX];
	const struct gap gap = {reason, UNKNOWN, count, detail, .spares_agents = true};
	const struct observation seen = {OBSERVED_GAP, clock_wall_ns(), .gap = gap};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	counted_jvm_check(jvm, jvm->listener->observe(jvm->identity, &seen));
}
