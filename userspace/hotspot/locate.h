/*
 * Finds HotSpot's functions in a libjvm: by symbol, or without symbols by what they use.
 * A rule that matches otherwise than on the builds it was made for finds nothing.
 */
#pragma once

#include "hotspot/libjvm.h"

enum landmark {
	LANDMARK_CREATE_VM,	/* JNI_CreateJavaVM */
	LANDMARK_LOAD_AGENTS,	/* those that call Agent_OnLoad or JVM_OnLoad */
	LANDMARK_ATTACH_AGENT,	/* the one that calls Agent_OnAttach */
	LANDMARK_UNLOAD_AGENTS, /* the one that calls Agent_OnUnload */
	LANDMARK_SHUTDOWN, /* the one that unloads all agents, entered even if there are none */
	LANDMARK_FIND_FUNCTION,	  /* os::find_agent_function */
	LANDMARK_FIND_BUILTIN,	  /* os::find_builtin_agent */
	LANDMARK_DLL_LOOKUP,	  /* os::dll_lookup */
	LANDMARK_DLL_LOAD,	  /* os::dll_load */
	LANDMARK_DLL_UNLOAD,	  /* os::dll_unload; JDK 8 and 11 have none */
	LANDMARK_POST_VM_INIT,	  /* JvmtiExport::post_vm_initialized */
	LANDMARK_JNI_GET_ENV,	  /* jni_GetEnv */
	LANDMARK_GET_JVMTI,	  /* JvmtiExport::get_jvmti_interface */
	LANDMARK_ENV_CONSTRUCTOR, /* JvmtiEnvBase::JvmtiEnvBase */
	LANDMARK_ENV_DISPOSE,	  /* JvmtiEnvBase::env_dispose */
	LANDMARK_LISTENER,	  /* the Attach Listener's thread */
	LANDMARK_NEXT_OPERATION,  /* AttachListener::dequeue */
	LANDMARK_READ_OPERATION,  /* the platform's dequeue, which accepts a client */
	/* JvmtiEnv's methods; without symbols, the JVMTI functions that call them. */
	LANDMARK_ADD_CAPABILITIES,
	LANDMARK_SET_EVENT_MODE,
	LANDMARK_RETRANSFORM,
	LANDMARK_REDEFINE,
	LANDMARK_FORCE_GC,
	/* The rest are found by symbol only. */
	LANDMARK_COMPLETE_OPERATION, /* AttachOperation::complete */
	LANDMARK_LOAD_REQUEST,	     /* JvmtiAgentList::load_agent, from JDK 21 */
	LANDMARK_GC_ID_MARK,	     /* GCIdMark::GCIdMark(), which takes the next id */
	LANDMARK_GC_START,	     /* GCTracer::report_gc_start */
	LANDMARK_GC_END,	     /* GCTracer::send_garbage_collection_event */
	LANDMARK_GC_CAUSE_NAME,	     /* GCCause::to_string */
	LANDMARK_POST_CLASS_HOOK,    /* those that call a ClassFileLoadHook */
	LANDMARK_COUNT,
};

/* Remembers what it has found, as rules build on each other. */
struct locator {
	struct libjvm *libjvm;
	bool ignore_symbols;
	uint64_t jvmti_table;
	struct address_list found[LANDMARK_COUNT];
	bool searched[LANDMARK_COUNT];
};

void locator_deinit(struct locator *locator);

bool locator_has_symbols(const struct locator *locator);
/* A variable or table; its address is 0 if it has no symbol. */
struct elf_symbol locate_data(const struct locator *locator, const char *name);
/* The starts of the functions; with symbols, the compiler's clones and cold parts too. */
const struct address_list *locate_all(struct locator *locator, enum landmark landmark);
/* The start of the function itself, or 0 unless there is exactly one. */
uint64_t locate_one(struct locator *locator, enum landmark landmark);
/* The ELF address of the JavaVM that agents are given, or 0. */
uint64_t locate_main_vm(struct locator *locator);
const char *landmark_name(enum landmark landmark);
