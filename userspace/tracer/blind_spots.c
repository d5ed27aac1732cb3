/* Says what a JVM's libjvm does not let us see. */
#include "tracer/internal.h"
#include "util/clock.h"

#define PREFACE "in this libjvm, jvmsnoop cannot see "

void blind_spots_report(struct jvm *jvm)
{
	const struct observation stripped = {
		OBSERVED_GAP,
		clock_wall_ns(),
		.gap = {GAP_UNSUPPORTED, UNKNOWN, UNKNOWN,
			PREFACE BLIND_WITHOUT_SYMBOLS
			": it has no symbols; install its debug package",
			.spares_agents = true},
	};

	array_for_each(blind_spot, &jvm->libjvm->plan.blind_spots) {
		if (text_equals(*blind_spot, BLIND_WITHOUT_SYMBOLS))
			jvm_observe(jvm, &stripped);
		else
			jvm_report_unsupported(jvm, PREFACE "%s", *blind_spot);
	}
}
