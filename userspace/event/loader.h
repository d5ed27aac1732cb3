/* Loads a stage from a shared object. The object stays loaded until the process ends. */
#pragma once

#include "event/extension.h"

/* `argument` is FILE.so or FILE.so=OPTIONS, and must outlast the stage. Logs its own errors. */
int extension_load(const char *argument, struct jvmsnoop_stage **ret);
