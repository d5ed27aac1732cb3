/*
 * For a Launcher-Agent-Class, `java -jar` hands its own jar to libinstrument with no startup.
 * libjvm shows only an env, so the jar is found in the Java command and checked by its manifest.
 */
#pragma once

#include "tracer/jvm.h"

/* Has a helper look. Once the JVM's queue has no more jobs, `*ret` is the jar's path or NULL. */
int launcher_jar_submit(struct jvm *jvm, char **ret);
