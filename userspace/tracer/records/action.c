/* The records of what agents do through their envs. */
#include "tracer/internal.h"

static struct agent_action action_of(const struct incoming *incoming)
{
	const struct action_payload *call = &incoming->record->action;
	struct agent_action action = {
		.env = call->env,
		.start_ns = incoming->time_ns - (incoming->record->boot_ns - call->start_boot_ns),
		.result = call->result,
		.count = 1,
	};

	if (call->site & SITE_ADD_CAPABILITIES) {
		action.kind = ACTION_ADD_CAPABILITIES;
		memcpy(action.capabilities, call->capabilities, sizeof(action.capabilities));
	} else if (call->site & SITE_SET_EVENT_MODE) {
		action.kind = call->argument == 1 ? ACTION_HOOK_ON : ACTION_HOOK_OFF;
	} else if (call->site & SITE_FORCE_GC) {
		action.kind = ACTION_FORCE_GC;
	} else {
		action.kind = call->site & SITE_RETRANSFORM ? ACTION_RETRANSFORM : ACTION_REDEFINE;
		action.count = MAX(call->argument, 0);
	}
	return action;
}

void action_record_handle(struct incoming *incoming)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_ACTION);

	if (incoming->record->kind == RECORD_FORCING_GC) {
		seen.kind = OBSERVED_FORCING_GC;
		seen.env.address = incoming->record->env;
	} else {
		seen.action = action_of(incoming);
		records_ask_for_tick(incoming->jvm);
	}
	jvm_observe(incoming->jvm, &seen);
}
