/* The sites that show what agents do through their envs. */
#include "hotspot/plan/planner.h"

#define CAPABILITIES_SIZE 16
#define FORWARDER_LIMIT 16

/*
 * JvmtiEnv::AddCapabilities only jumps on, with the addresses of the env's capabilities and of
 * the prohibited ones that follow them. Returns the offset of the first, or 0 for other code.
 */
static uint32_t forwarded_offset(struct elf_file *file, uint64_t start)
{
	_cleanup_(function_deinit) struct function function = {0};
	int32_t lowest = INT32_MAX, highest = 0;
	bool jumps = false;

	if (function_decode(file, start, &function) != 0 ||
	    function.instructions.count > FORWARDER_LIMIT)
		return 0;
	array_for_each(instruction, &function.instructions) {
		jumps |= instruction->kind == INSTRUCTION_JUMP;
		if (instruction->displacement > 0) {
			lowest = MIN(lowest, instruction->displacement);
			highest = MAX(highest, instruction->displacement);
		}
	}
	return jumps && highest - lowest == CAPABILITIES_SIZE ? lowest : 0;
}

static uint32_t find_capabilities(struct locator *locator)
{
	_cleanup_array_ struct address_list callees = {0};
	struct elf_file *file = locator->libjvm->elf;
	uint64_t start = locate_one(locator, HOTSPOT_ADD_CAPABILITIES);
	uint32_t offset = forwarded_offset(file, start);

	if (!offset && function_callees(file, start, &callees) == 0)
		array_for_each(callee, &callees)
			offset = offset ?: forwarded_offset(file, *callee);
	return offset;
}

static bool plan_action(struct planner *planner, enum hotspot_function which, enum action_site site)
{
	return planner_add_exits(planner, which, SITE_ACTION_RETURN) &&
	       planner_add_entry(planner, which, site);
}

int plan_actions(struct planner *planner, struct reason *reason)
{
	struct libjvm_layout *layout = &planner->plan->layout;

	layout->env_capabilities = find_capabilities(&planner->locator);

	bool is_whole = layout->env_capabilities &&
			plan_action(planner, HOTSPOT_ADD_CAPABILITIES, SITE_ADD_CAPABILITIES);

	is_whole &= plan_action(planner, HOTSPOT_SET_EVENT_MODE, SITE_SET_EVENT_MODE);
	is_whole &= plan_action(planner, HOTSPOT_RETRANSFORM, SITE_RETRANSFORM);
	is_whole &= plan_action(planner, HOTSPOT_REDEFINE, SITE_REDEFINE);
	is_whole &= plan_action(planner, HOTSPOT_FORCE_GC, SITE_FORCE_GC);
	if (!is_whole)
		planner_note_blind_spot(planner, "some JVMTI calls of agents");
	return 0;
}
