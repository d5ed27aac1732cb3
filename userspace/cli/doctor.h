/* Shared by the checks of the host and those of a JDK. */
#pragma once

#include <stdbool.h>

#include "util/path_list.h"

enum health {
	HEALTH_OK,
	HEALTH_LIMITED,
	HEALTH_MISSING,
};

struct doctor {
	enum health worst;
	bool has_printed;
};

void doctor_heading(struct doctor *doctor, const char *kind, const char *name);
/* `note` may be NULL. */
void doctor_report(struct doctor *doctor, enum health health, const char *feature,
		   const char *note);
/* Reports the feature as ok if it works, and else as `lacking`, with the note. Returns `works`. */
bool doctor_check(struct doctor *doctor, bool works, enum health lacking, const char *feature,
		  const char *note);

/* A running JVM, or else libjvm files. */
struct doctor_subject {
	struct doctor_jvm *jvm;
	struct path_list libjvms;
};

/* From a pid, a JDK's folder, or NULL for the installed JDKs. Logs its errors. */
int doctor_subject_find(struct doctor_subject *subject, const char *argument);
void doctor_subject_deinit(struct doctor_subject *subject);
void doctor_check_subject(struct doctor *doctor, struct doctor_subject *subject);
