/* Prints what doctor finds, and keeps the worst of it. */
#include <stdio.h>

#include "cli/doctor.h"
#include "util/cleanup.h"
#include "util/text.h"

void doctor_heading(struct doctor *doctor, const char *kind, const char *name)
{
	_cleanup_(buffer_deinit) struct buffer safe = {0};

	text_append_escaped(&safe, name, strlen(name));
	printf("%s%s %s\n", take_value(doctor->has_printed, true) ? "\n" : "", kind,
	       buffer_string(&safe) ?: "");
}

void doctor_report(struct doctor *doctor, enum health health, const char *feature, const char *note)
{
	static const char *const words[] = {
		[HEALTH_OK] = "ok",
		[HEALTH_LIMITED] = "limited",
		[HEALTH_MISSING] = "missing",
	};
	_cleanup_(buffer_deinit) struct buffer safe = {0};

	if (note)
		text_append_escaped(&safe, note, strlen(note));
	printf("  %-8s %s%s%s\n", words[health], feature, note ? ": " : "",
	       buffer_string(&safe) ?: "");
	doctor->worst = MAX(doctor->worst, health);
}

bool doctor_check(struct doctor *doctor, bool works, enum health lacking, const char *feature,
		  const char *note)
{
	doctor_report(doctor, works ? HEALTH_OK : lacking, feature, works ? NULL : note);
	return works;
}
