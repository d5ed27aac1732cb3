/* The records of a JVM's arguments, of its collections and errors, and of what agents do to it. */
#include "tracer/records/incoming.h"

void runtime_on_description(struct incoming *incoming)
{
	_cleanup_(buffer_deinit) struct buffer arguments = {0}, flags = {0};
	struct jvm_description description = {0};
	struct record_text command;

	description.java_command = record_text_string(&incoming->texts, &command);
	description.arguments = record_text_list(&incoming->texts, &arguments);
	description.flags = record_text_list(&incoming->texts, &flags);
	jvm_describe(incoming->jvm, incoming->time_ns, description);
}

void runtime_on_action(struct incoming *incoming, const struct action_payload *call)
{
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
	incoming_observe(incoming, &(struct observation){OBSERVED_ACTION, .action = action});
}

void runtime_on_hook_return(struct incoming *incoming, const struct hook_return_payload *hook)
{
	struct record_text storage;
	const char *name = record_text_string(&incoming->texts, &storage);

	incoming_observe(incoming, &(struct observation){OBSERVED_HOOK_RETURN,
							 .hook = {hook->has_changed, name,
								  hook->old_size, hook->new_size}});
}

void runtime_on_gc_flags(struct incoming *incoming)
{
	const struct gc_flag_values *flags =
		(const void *)cursor_take(&incoming->texts, sizeof(*flags));
	struct observation seen = {OBSERVED_GC_CONFIGURATION, incoming->time_ns};

	if (!flags || !incoming->jvm->analysis)
		return;
	seen.gc_configuration = gc_configuration_of(&incoming->jvm->analysis->probes.gc, flags);
	jvm_observe(incoming->jvm, &seen);
}

void runtime_on_collection(struct incoming *incoming, const struct collection_payload *ended)
{
	struct collection collection = {
		.id = ended->id == NO_ID ? UNKNOWN : (int64_t)ended->id,
		.duration_ns = ended->duration_ns,
		.pauses_ns = ended->pauses_ns,
		.longest_pause_ns = ended->longest_pause_ns,
	};

	if (!incoming->jvm->analysis)
		return;
	if (!gc_is_plausible(ended)) {
		if (!take_value(incoming->jvm->has_odd_collections, true))
			jvm_report_minor_gap(
				incoming->jvm, GAP_UNSUPPORTED,
				"some " BLIND_TO_COLLECTIONS
				" are left out: their pauses do not add up, so this build keeps them in a layout that is not known");
		return;
	}
	gc_name_collection(&incoming->jvm->analysis->probes.gc, ended, &collection);
	incoming_observe(incoming,
			 &(struct observation){OBSERVED_COLLECTION, .collection = collection});
}

void runtime_on_note_lost(struct incoming *incoming)
{
	const struct gap gap = {
		GAP_MAP_FULL, UNKNOWN, 1,
		"too many calls into agents at once: the result of one is not known"};

	incoming_observe(incoming, &(struct observation){OBSERVED_GAP, .gap = gap});
}

void runtime_on_errors_omitted(struct incoming *incoming)
{
	const struct gap gap = {GAP_MAP_FULL, UNKNOWN, UNKNOWN,
				"too many OutOfMemoryErrors: only one a minute is recorded",
				.spares_agents = true};

	incoming_observe(incoming, &(struct observation){OBSERVED_GAP, .gap = gap});
}
