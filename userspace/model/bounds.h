/* The most that one JVM can make the model keep. docs/agent-model.md says what happens beyond. */
#pragma once

#define MODEL_MAX_THREAD_CALLS 64
#define MODEL_MAX_CALLS 1024
#define MODEL_MAX_LIBRARIES 4096
#define MODEL_MAX_ENVS 131072
#define MODEL_MAX_INSTANCES 262144
#define MODEL_MAX_NODES 262144
#define MODEL_MAX_HOOK_CALLS 1024
#define MODEL_MAX_ACTION_SUMS 256
/* Of one kind and env; further ones are summed, until there is a pause. */
#define MODEL_SINGLE_ACTIONS 10
#define MODEL_ACTION_PAUSE_NS 10000000000LL
/* Bytes of names, paths and options, over the instances whose event is still to come. */
#define MODEL_MAX_INSTANCE_TEXT (32 << 20)
