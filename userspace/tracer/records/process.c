/* The records of a JVM's own life. */
#include "tracer/internal.h"

void process_record_announce(struct incoming *incoming)
{
	const struct record *record = incoming->record;
	struct jvm *jvm = incoming->jvm;
	struct walked_path walked;

	if (!jvm->libjvm)
		jvm_set_libjvm(jvm, jvm->tracer->programs->owners[record->set % PROBE_SET_LIMIT]);
	if (record->kind != RECORD_CREATE_VM) {
		jvm_announce(jvm, incoming->time_ns, UNKNOWN, UNKNOWN);
		return;
	}
	record_text_path(&incoming->texts, &walked);
	if (!jvm->libjvm_path)
		jvm->libjvm_path = jvm_resolve_path(jvm, &walked, record->create_vm.code_address);
	jvm->load_bias = record->create_vm.load_bias;
	jvm_announce(jvm, incoming->time_ns, record->create_vm.ns_pid, record->create_vm.uid);
}

static void on_description(struct incoming *incoming)
{
	_cleanup_(buffer_deinit) struct buffer arguments = {0}, flags = {0};
	struct jvm_description description = {0};
	struct record_text command;

	description.java_command = record_text_string(&incoming->texts, &command);
	description.arguments = record_text_list(&incoming->texts, &arguments);
	description.flags = record_text_list(&incoming->texts, &flags);
	jvm_describe(incoming->jvm, incoming->time_ns, description);
}

void process_record_handle(struct incoming *incoming)
{
	if (incoming->record->kind == RECORD_DESCRIPTION) {
		on_description(incoming);
	} else if (incoming->record->kind == RECORD_SHUTDOWN) {
		struct observation shutdown = incoming_observation(incoming, OBSERVED_SHUTDOWN);

		incoming->jvm->is_shutting_down = true;
		jvm_observe(incoming->jvm, &shutdown);
	}
}
