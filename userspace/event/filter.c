#include "event/filter.h"

#include <fnmatch.h>
#include <stdatomic.h>
#include <string.h>

#include "util/array.h"
#include "util/log.h"

struct pattern {
	const char *glob;
	atomic_bool matched;
};

struct filter {
	struct jvmsnoop_stage stage;
	char *text;
	ARRAY(struct pattern) patterns;
};

static struct filter *filter_of(struct jvmsnoop_stage *stage)
{
	return container_of(stage, struct filter, stage);
}

static int filter_open(struct jvmsnoop_stage *stage, const struct jvmsnoop_type *type,
		       struct jvmsnoop_sink **ret)
{
	const char *dot = strrchr(type->name, '.');
	bool wanted = false;

	array_for_each(pattern, &filter_of(stage)->patterns) {
		if (fnmatch(pattern->glob, type->name, 0) == 0 ||
		    (dot && fnmatch(pattern->glob, dot + 1, 0) == 0)) {
			pattern->matched = true;
			wanted = true;
		}
	}
	return jvmsnoop_open(wanted ? stage->next : NULL, type, ret);
}

static int filter_flush(struct jvmsnoop_stage *stage)
{
	array_for_each(pattern, &filter_of(stage)->patterns)
		if (!pattern->matched)
			log_message("no event type matches '%s'", pattern->glob);
	return 0;
}

static void filter_free(struct jvmsnoop_stage *stage)
{
	struct filter *filter = filter_of(stage);

	array_deinit(&filter->patterns);
	free(filter->text);
	free(filter);
}

int filter_stage_add(struct chain *chain, const char *patterns)
{
	struct filter initial = {{.open = filter_open, .flush = filter_flush, .free = filter_free}};
	struct filter *filter = chain_add(chain, initial);

	if (!filter)
		return -ENOMEM;
	filter->text = strdup(patterns);

	int error = filter->text ? 0 : -ENOMEM;

	for (char *rest = filter->text; !error && rest;) {
		const char *glob = strsep(&rest, ",");

		glob += strspn(glob, " ");
		error = *glob ? array_push(&filter->patterns, (struct pattern){glob}) : -EINVAL;
	}
	return error == -ENOMEM ? log_error(error, "out of memory") : error;
}
