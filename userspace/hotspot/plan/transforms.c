/* The sites around the calls of agents' class file hooks. */
#include "hotspot/plan/planner.h"

int plan_transforms(struct planner *planner, struct reason *reason)
{
	int calls = 0;

	array_for_each(function, locate_all(&planner->locator, HOTSPOT_POST_CLASS_HOOK))
		calls += planner_add_calls(planner, *function, 0, SITE_HOOK_CALL, SITE_HOOK_RETURN);
	if (!calls)
		planner_note_missing_symbol(planner, "class transforms");
	return 0;
}
