/* The sites that show the steps of a JVM's own life. */
#include "hotspot/plan/planner.h"

int plan_process(struct planner *planner, struct reason *reason)
{
	struct locator *locator = &planner->locator;
	const struct argument_statics *statics = &locator->libjvm->facts.arguments;
	struct libjvm_layout *layout = &planner->plan->layout;
	uint64_t post_vm_init = locate_one(locator, HOTSPOT_POST_VM_INIT);

	layout->args = statics->args;
	layout->arg_count = statics->arg_count;
	layout->flags = statics->flags;
	layout->flag_count = statics->flag_count;
	layout->java_command = statics->java_command;

	if (!planner_add_entry(planner, locate_one(locator, HOTSPOT_CREATE_VM), SITE_CREATE_VM))
		return reason_set(reason, -ENOENT, "%s was not found in it",
				  hotspot_function_name(HOTSPOT_CREATE_VM));
	/* An agent may end the JVM before it is initialized, so whichever comes first counts. */
	planner_add_entry(planner, locate_one(locator, HOTSPOT_FIND_FUNCTION),
			  SITE_ARGUMENTS_PARSED);
	planner_add_entry(planner, locate_one(locator, HOTSPOT_FIND_BUILTIN),
			  SITE_ARGUMENTS_PARSED);
	planner_add_entry(planner, post_vm_init, SITE_ARGUMENTS_PARSED);
	planner_add_returns(planner, post_vm_init, SITE_INITIALIZED);
	if (!planner_add_entry(planner, locate_one(locator, HOTSPOT_SHUTDOWN), SITE_SHUTDOWN))
		planner_note_blind_spot(planner, "whether a shutdown was orderly");
	return 0;
}
