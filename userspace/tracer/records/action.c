/* The records of what agents do through their envs. */
#include "tracer/internal.h"

static struct agent_action action_of(const struct incoming *incoming)
{
	const __u64 *words = incoming->record->words;
	int32_t argument = words[4];
	struct agent_action action = {
		.env = words[0],
		.start_ns = incoming->time_ns - (incoming->record->boot_ns - words[2]),
		.result = words[3],
		.count = 1,
	};

	if (words[1] & SITE_ADD_CAPABILITIES) {
		action.kind = ACTION_ADD_CAPABILITIES;
		memcpy(action.capabilities, &words[4], sizeof(action.capabilities));
	} else if (words[1] & SITE_SET_EVENT_MODE) {
		action.kind = argument == 1 ? ACTION_HOOK_ON : ACTION_HOOK_OFF;
	} else if (words[1] & SITE_FORCE_GC) {
		action.kind = ACTION_FORCE_GC;
	} else {
		action.kind = words[1] & SITE_RETRANSFORM ? ACTION_RETRANSFORM : ACTION_REDEFINE;
		action.count = MAX(argument, 0);
	}
	return action;
}

void action_record_handle(struct incoming *incoming)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_ACTION);

	if (incoming->record->kind == RECORD_FORCING_GC) {
		seen.kind = OBSERVED_FORCING_GC;
		seen.env.address = incoming->record->words[0];
	} else {
		seen.action = action_of(incoming);
		records_ask_for_tick(incoming->jvm);
	}
	jvm_observe(incoming->jvm, &seen);
}
