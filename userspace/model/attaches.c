/* The operation that the Attach Listener is serving. Its event follows those of what it caused. */
#include "model/internal.h"
#include "util/text.h"

void attaches_deinit(struct model *model)
{
	free(model->attach.name);
	free(model->attach.arguments);
	free(model->attach.client_command);
	free(model->attach.client_parents);
	model->attach = (struct open_attach){0};
}

void attaches_end(struct model *model, int64_t end_ns, int64_t result)
{
	const struct open_attach *open = &model->attach;

	if (end_ns != UNKNOWN)
		model->may_miss_attach = false;
	if (!open->id)
		return;
	collections_end_requests(model, open->thread, ~0U);
	model_emit(model, attach, open->start_ns,
		   .duration = value_span(end_ns == UNKNOWN ? UNKNOWN
							    : model_elapsed(model, open->start_ns)),
		   .attachId = value_integer(open->id), .operation = value_string(open->name),
		   .arguments = value_string(open->arguments), .result = value_integer(result),
		   .clientPid = value_integer(open->client_pid),
		   .clientUid = value_integer(open->client_uid),
		   .clientLoginUid = value_integer(open->client_login_uid),
		   .clientCommand = value_string(open->client_command),
		   .clientParents = value_string(open->client_parents),
		   .self = value_boolean(open->is_self));
	attaches_deinit(model);
}

void attaches_observe_begin(struct model *model, const struct observation *observation)
{
	const struct attach_operation *operation = &observation->operation;
	struct open_attach *open = &model->attach;

	attaches_end(model, UNKNOWN, UNKNOWN);
	model->may_miss_attach = false;
	*open = (struct open_attach){
		.id = ++model->last_attach_id,
		.start_ns = observation->time_ns,
		.thread = observation->thread,
		.client_pid = operation->client_pid,
		.client_uid = operation->client_uid,
		.client_login_uid = operation->client_login_uid,
		.is_self = operation->is_self,
	};
	model_fail(model, text_replace(&open->name, operation->name));
	model_fail(model, text_replace(&open->arguments, operation->arguments));
	model_fail(model, text_replace(&open->client_command, operation->client_command));
	model_fail(model, text_replace(&open->client_parents, operation->client_parents));
	if (operation->triggers)
		collections_begin_request(model,
					  (struct gc_request){.triggers = operation->triggers,
							      .thread = open->thread,
							      .attach_id = open->id});
}

int64_t attaches_id_on(const struct model *model, uint32_t thread)
{
	return model->attach.thread == thread ? model->attach.id : 0;
}
