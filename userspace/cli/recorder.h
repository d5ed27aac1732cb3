/* Gives each JVM that the tracer finds a model, and sends the models' events down a chain. */
#pragma once

#include "event/chain.h"
#include "event/emitter.h"
#include "tracer/tracer.h"

struct recorder {
	struct tracer_listener listener;
	struct chain *chain;
	struct emitter emitter;
};

void recorder_init(struct recorder *recorder, struct chain *chain);
void recorder_deinit(struct recorder *recorder);
