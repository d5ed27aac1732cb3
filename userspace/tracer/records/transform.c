/* The records of class file hooks. */
#include "tracer/internal.h"

void transform_record_handle(struct incoming *incoming)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_HOOK_RETURN);
	const struct hook_return_payload *hook = &incoming->record->hook_return;
	struct record_text name;

	if (incoming->record->kind == RECORD_HOOK_CALL) {
		seen.kind = OBSERVED_HOOK_CALL;
		seen.env.address = incoming->record->env;
	} else {
		seen.hook.changed = hook->has_changed;
		seen.hook.old_size = hook->old_size;
		seen.hook.new_size = hook->new_size;
		seen.hook.class_name = record_text_string(&incoming->texts, &name);
	}
	records_ask_for_tick(incoming->jvm);
	jvm_observe(incoming->jvm, &seen);
}
