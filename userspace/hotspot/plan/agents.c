/*
 * The sites that show agents. An agent is called microseconds after its library is opened, too
 * soon to probe the library, so all of them are in libjvm: on its calls, and just after them.
 */
#include "hotspot/plan/planner.h"

/* Agent_OnLoad, JVM_OnLoad, Agent_OnAttach and Agent_OnUnload. */
#define ENTRY_POINT_COUNT 4

static int plan_entry_points(struct planner *planner, struct reason *reason)
{
	static const enum hotspot_function callers[] = {HOTSPOT_LOAD_AGENTS, HOTSPOT_ATTACH_AGENT,
							HOTSPOT_UNLOAD_AGENTS};
	uint64_t lookup = locate_one(&planner->locator, HOTSPOT_DLL_LOOKUP);
	int calls = 0;

	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		if (!planner_add_calls(planner, callers[i], 0, SITE_ENTRY_CALL, SITE_AGENT_RETURN))
			return planner_not_found(reason, callers[i]);
	array_for_each(site, &planner->plan->sites)
		calls += site->program == PROGRAM_AGENTS && site->kinds & SITE_ENTRY_CALL;
	if (calls < ENTRY_POINT_COUNT)
		planner_note_blind_spot(planner, "the calls of some entry points");
	if (!planner_add_entry(planner, HOTSPOT_FIND_FUNCTION, SITE_FIND_FUNCTION))
		return planner_not_found(reason, HOTSPOT_FIND_FUNCTION);
	if (!lookup || !planner_add_calls(planner, HOTSPOT_FIND_FUNCTION, lookup, SITE_LOOKUP,
					  SITE_LOOKUP_RETURN))
		return planner_not_found(reason, HOTSPOT_DLL_LOOKUP);
	/* Compilers copy find_agent_function into this one. Where not, the sites above serve. */
	if (planner_add_calls(planner, HOTSPOT_FIND_BUILTIN, lookup, SITE_LOOKUP,
			      SITE_LOOKUP_RETURN))
		planner_add_entry(planner, HOTSPOT_FIND_BUILTIN, SITE_FIND_BUILTIN);
	if (!planner_add_calls(planner, HOTSPOT_POST_VM_INIT, 0, SITE_INIT_CALL, SITE_AGENT_RETURN))
		planner_note_blind_spot(planner, "VMInit callbacks and premain");
	return 0;
}

static void plan_libraries(struct planner *planner)
{
	struct locator *locator = &planner->locator;
	uint64_t unload = locate_one(locator, HOTSPOT_DLL_UNLOAD);

	if (!planner_add_all_returns(planner, HOTSPOT_ATTACH_AGENT, SITE_ATTACH_END))
		planner_note_blind_spot(planner, "when a failed attach ends");
	if (!planner_add_all_returns(planner, HOTSPOT_DLL_LOAD, SITE_LOAD_RETURN) ||
	    !planner_add_entry(planner, HOTSPOT_DLL_LOAD, SITE_LOAD))
		planner_note_blind_spot(planner, "why a library was not loaded");

	bool closes = unload && planner_add_calls(planner, HOTSPOT_ATTACH_AGENT, unload, SITE_CLOSE,
						  SITE_CLOSE_RETURN);

	if (!closes && release_has(locator->libjvm->facts.major, RELEASE_CLOSES_LIBRARIES))
		planner_note_blind_spot(planner, "libraries being closed");
}

static int plan_envs(struct planner *planner, struct reason *reason)
{
	struct locator *locator = &planner->locator;
	struct function get_env;

	/* JNI's GetEnv is too hot to probe; its bounds let us skip its frame. */
	if (function_bounds(locator->libjvm->elf, locate_one(locator, HOTSPOT_JNI_GET_ENV),
			    &get_env) != 0)
		return planner_not_found(reason, HOTSPOT_JNI_GET_ENV);
	planner->plan->layout.get_env_start = get_env.start;
	planner->plan->layout.get_env_end = get_env.end;
	/* Without its caller, the JVM's own env could be taken for an agent's. */
	if (!planner_add_entry(planner, HOTSPOT_GET_JVMTI, SITE_GET_JVMTI))
		return planner_not_found(reason, HOTSPOT_GET_JVMTI);
	if (!planner_add_entry(planner, HOTSPOT_ENV_CONSTRUCTOR, SITE_ENV_CREATE))
		return planner_not_found(reason, HOTSPOT_ENV_CONSTRUCTOR);
	if (!planner_add_entry(planner, HOTSPOT_ENV_DISPOSE, SITE_ENV_DISPOSE))
		return planner_not_found(reason, HOTSPOT_ENV_DISPOSE);
	return 0;
}

/* Where JvmtiAgent::name() exists, the field that it loads checks our row for this release. */
static int plan_agent_node(struct planner *planner, struct reason *reason)
{
	_cleanup_(function_deinit) struct function getter = {0};
	struct libjvm *libjvm = planner->locator.libjvm;
	const struct agent_layout *node = &libjvm->facts.release->agent;
	struct elf_symbol symbol;

	planner->plan->layout.agent_name = node->name;
	planner->plan->layout.agent_options = node->options;
	if (elf_file_symbol(libjvm->elf, "_ZNK10JvmtiAgent4nameEv", &symbol) != 0 ||
	    function_decode(libjvm->elf, symbol.address, &getter) != 0)
		return 0;
	array_for_each(instruction, &getter.instructions)
		if (instruction->kind == INSTRUCTION_LOAD &&
		    instruction->displacement == node->name)
			return 0;
	return reason_set(reason, -EPROTO, "JDK %d keeps its agents in a layout that is not known",
			  libjvm->facts.major);
}

int plan_agents(struct planner *planner, struct reason *reason)
{
	planner->plan->layout.main_vm = locate_main_vm(&planner->locator);
	if (!planner->plan->layout.main_vm)
		return reason_set(reason, -ENOENT, "its JavaVM was not found");
	plan_libraries(planner);
	return plan_agent_node(planner, reason)
		       ?: plan_entry_points(planner, reason) ?: plan_envs(planner, reason);
}
