/* Each startup's node in the JVM's agent list, by which recoveries and file facts refer to it. */
#include "model/internal.h"

struct node *nodes_find(const struct model *model, uint64_t address)
{
	return table_find(model->nodes, address);
}

static struct node *node_add(struct model *model, uint64_t address)
{
	if (!model_within(model, BOUND_NODES, HASH_COUNT(model->nodes) < MODEL_MAX_NODES))
		return NULL;
	return model_allocated(model,
			       table_add_copy(model->nodes, address, (struct node){address}));
}

struct node *nodes_reset(struct model *model, uint64_t address, struct library *library)
{
	struct node *node;

	if (!address)
		return NULL;
	node = nodes_find(model, address) ?: node_add(model, address);
	if (node)
		*node = (struct node){
			.address = address, .state = NODE_KEPT, .library = library, .hh = node->hh};
	return node;
}

void nodes_observe_file(struct model *model, const struct agent_file_facts *file)
{
	const struct node *node = nodes_find(model, file->node);

	model_emit(model, agent_file, model->now_ns,
		   .agentId = value_agent_id(node ? node->instance : NULL),
		   .libraryId = value_library_id(node ? node->library : NULL),
		   .path = value_string(file->path), .sha256 = value_string(file->sha256),
		   .fileState = value_string(file->state), .source = value_string(file->source),
		   .title = value_string(file->title), .version = value_string(file->version),
		   .agentClass = value_string(file->agent_class));
}
