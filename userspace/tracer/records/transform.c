/* The records of class file hooks. */
#include "tracer/internal.h"

void transform_record_handle(struct incoming *incoming)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_HOOK_RETURN);
	const __u64 *words = incoming->record->words;
	struct record_text name;

	if (incoming->record->kind == RECORD_HOOK_CALL) {
		seen.kind = OBSERVED_HOOK_CALL;
		seen.env.address = words[0];
	} else {
		seen.hook.changed = words[0];
		seen.hook.old_size = words[1];
		seen.hook.new_size = words[2];
		seen.hook.class_name = record_text_string(&incoming->texts, &name);
	}
	records_ask_for_tick(incoming->jvm);
	jvm_observe(incoming->jvm, &seen);
}
