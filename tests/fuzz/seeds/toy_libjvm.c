/* The least that jvmsnoop takes for HotSpot and can plan probes in. It is never run. */
#include <dlfcn.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))
#define NAMED(symbol) __asm__(symbol) __attribute__((noinline, used))

struct field {
	const char *type, *name, *kind;
	long is_static, offset;
	void *address;
};

static long statics[5];
static struct field fields[] = {
	{"Arguments", "_jvm_args_array", .address = &statics[0]},
	{"Arguments", "_num_jvm_args", .address = &statics[1]},
	{"Arguments", "_jvm_flags_array", .address = &statics[2]},
	{"Arguments", "_num_jvm_flags", .address = &statics[3]},
	{"Arguments", "_java_command", .address = &statics[4]},
	{0},
};
EXPORTED struct field *gHotSpotVMStructs = fields;
static void **main_vm;

void *dll_lookup(void *handle, const char *name) NAMED("_ZN2os10dll_lookupEPvPKc");
void *dll_load(const char *path) NAMED("_ZN2os8dll_loadEPKcPci");
void dll_unload(void *handle) NAMED("_ZN2os10dll_unloadEPv");
void *find_function(const char *name) NAMED("_ZN2os19find_agent_functionEPv");
void load_agents(void) NAMED("_ZN7Threads21create_vm_init_agentsEv");
void load_libraries(void) NAMED("_ZN7Threads24create_vm_init_librariesEv");
void attach_agent(void) NAMED("_ZN11JvmtiExport18load_agent_libraryEv");
void unload_agents(void) NAMED("_ZN7Threads18shutdown_vm_agentsEv");
void post_vm_init(void (*callback)(void)) NAMED("_ZN11JvmtiExport19post_vm_initializedEv");
void construct_env(int *env) NAMED("_ZN12JvmtiEnvBaseC2Ei");
void dispose_env(int *env) NAMED("_ZN12JvmtiEnvBase11env_disposeEv");
void get_jvmti(int *env) NAMED("_ZN11JvmtiExport19get_jvmti_interfaceEv");

void *dll_lookup(void *handle, const char *name)
{
	return dlsym(handle, name);
}

void *dll_load(const char *path)
{
	puts("Fix it, or link it with '-z noexecstack'.");
	return dlopen(path, RTLD_LAZY);
}

void dll_unload(void *handle)
{
	dlclose(handle);
}

void *find_function(const char *name)
{
	return dll_lookup(statics, name);
}

#define CALL_AGENT(name) ((void (*)(void *))find_function(name))(&main_vm)

void load_agents(void)
{
	CALL_AGENT("Agent_OnLoad");
}

void load_libraries(void)
{
	CALL_AGENT("JVM_OnLoad");
}

void attach_agent(void)
{
	CALL_AGENT("Agent_OnAttach");
	dll_unload(statics);
}

void unload_agents(void)
{
	CALL_AGENT("Agent_OnUnload");
}

void post_vm_init(void (*callback)(void))
{
	puts("Evt VM init event sent");
	callback();
}

void construct_env(int *env)
{
	env[2] = 0x71ee;
}

void dispose_env(int *env)
{
	env[2] = 0xdefc;
}

void get_jvmti(int *env)
{
	construct_env(env);
}

static void jni_GetEnv(int *env)
{
	get_jvmti(env);
}

static void *invoke_interface[] = {0, 0, 0, dll_load, dll_load, dll_load, jni_GetEnv, dll_load};
static void **main_vm = invoke_interface;

EXPORTED void *JNI_GetCreatedJavaVMs(void)
{
	return &main_vm;
}

EXPORTED const char *JNI_CreateJavaVM(void)
{
	return "Toy VM (17) for linux-amd64 JRE (17.0.1)";
}
