/* The JVM's own record of each startup, by which recoveries and file facts refer to it. */
#include "model/internal.h"

struct record *records_find(const struct model *model, uint64_t address)
{
	struct record *record;

	HASH_FIND(hh, model->records, &address, sizeof(address), record);
	return record;
}

static struct record *record_add(struct model *model, uint64_t address)
{
	struct record *record;

	if (!model_within(model, BOUND_RECORDS, HASH_COUNT(model->records) < MODEL_MAX_RECORDS) ||
	    !(record = model_allocate(model, sizeof(*record))))
		return NULL;
	record->address = address;
	HASH_ADD(hh, model->records, address, sizeof(address), record);
	if (table_added(record))
		return record;
	free(record);
	model_fail(model, -ENOMEM);
	return NULL;
}

struct record *records_reset(struct model *model, uint64_t address, struct library *library)
{
	struct record *record;

	if (!address)
		return NULL;
	record = records_find(model, address) ?: record_add(model, address);
	if (record)
		*record = (struct record){.address = address,
					  .state = RECORD_KEPT,
					  .library = library,
					  .hh = record->hh};
	return record;
}

void records_observe_file(struct model *model, const struct agent_file_facts *file)
{
	const struct record *record = records_find(model, file->record);

	model_emit(model, agent_file, model->now_ns,
		   .agentId = value_agent_id(record ? record->instance : NULL),
		   .libraryId = value_library_id(record ? record->library : NULL),
		   .path = value_string(file->path), .sha256 = value_string(file->sha256),
		   .fileState = value_string(file->state), .source = value_string(file->source),
		   .title = value_string(file->title), .version = value_string(file->version),
		   .agentClass = value_string(file->agent_class));
}
