/* Loads a stage from a shared object. The object stays loaded until the process ends. */
#pragma once

#include "event/chain.h"

/* `argument` is FILE.so or FILE.so=OPTIONS, and must outlast the stage. Logs its own errors. */
int extension_stage_add(struct chain *chain, const char *argument);
