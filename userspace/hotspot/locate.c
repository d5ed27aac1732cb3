#include "hotspot/locate.h"

#include <string.h>

#include "binary/function.h"

/* What JvmtiEnvBase keeps in its `_magic` field. */
#define ENV_MAGIC_LIVE 0x71ee
#define ENV_MAGIC_DISPOSED 0xdefc

/* JNIInvokeInterface has three reserved slots, then five functions. */
#define INVOKE_RESERVED_SLOTS 3
#define INVOKE_SLOTS 8
#define INVOKE_GET_ENV_SLOT 6

/* Positions in the JVMTI function table, from 1 as in its specification. */
enum jvmti_position {
	JVMTI_SET_EVENT_MODE = 2,
	JVMTI_REDEFINE = 87,
	JVMTI_FORCE_GC = 108,
	JVMTI_ADD_CAPABILITIES = 142,
	JVMTI_RETRANSFORM = 152,
};

/* Bounds the walks along calls. */
#define REACH_LIMIT 128

struct landmark_rule {
	const char *name;
	const char *prefixes[3];
	int (*search)(struct locator *locator, struct address_list *list);
	bool many;
	enum jvmti_position position; /* serves in place of `search` */
};

static struct elf_file *elf_of(const struct locator *locator)
{
	return locator->libjvm->elf;
}

static bool is_function_start(struct elf_file *file, uint64_t address)
{
	struct function bounds;

	return function_bounds(file, address, &bounds) == 0 && bounds.start == address;
}

static bool is_java_vm(struct elf_file *file, uint64_t address)
{
	uint64_t table = elf_file_pointer(file, address);

	for (int slot = 0; table && slot < INVOKE_SLOTS; slot++) {
		uint64_t entry = elf_file_pointer(file, table + slot * sizeof(uint64_t));

		if (slot < INVOKE_RESERVED_SLOTS ? entry != 0 : !is_function_start(file, entry))
			return false;
	}
	return table != 0;
}

/* JNI_GetCreatedJavaVMs is exported, and hands out the address of main_vm. */
uint64_t locate_main_vm(struct locator *locator)
{
	_cleanup_(function_deinit) struct function function = {0};
	struct elf_file *file = elf_of(locator);
	struct elf_symbol symbol;

	if (elf_file_export(file, "JNI_GetCreatedJavaVMs", &symbol) != 0 ||
	    function_decode(file, symbol.address, &function) != 0)
		return 0;
	array_for_each(instruction, &function.instructions) {
		uint64_t address = instruction->data;

		/* Unless the linker relaxed it, the address is loaded from the GOT. */
		if (address && instruction->kind == INSTRUCTION_LOAD)
			address = elf_file_pointer(file, address);
		if (address && is_java_vm(file, address))
			return address;
	}
	return 0;
}

/* Whether `test` holds for the function, or for one that it reaches within `depth` calls. */
static bool reaches(struct locator *locator, uint64_t start, int depth,
		    bool (*test)(struct locator *, uint64_t))
{
	_cleanup_(address_list_deinit) struct address_list seen = {0};
	size_t next = 0;

	if (address_list_add(&seen, start) != 0)
		return false;
	for (int level = 0; level <= depth; level++) {
		for (size_t end = MIN(seen.count, REACH_LIMIT); next < end; next++) {
			if (test(locator, seen.items[next]))
				return true;
			if (level < depth)
				function_callees(elf_of(locator), seen.items[next], &seen);
		}
	}
	return false;
}

/* Appends the callees of `caller` that reach a function for which `test` holds. */
static int callees_reaching(struct locator *locator, enum landmark caller, int depth,
			    bool (*test)(struct locator *, uint64_t), struct address_list *list)
{
	_cleanup_(address_list_deinit) struct address_list callees = {0};
	int error = function_callees(elf_of(locator), locate_one(locator, caller), &callees);

	if (callees.count > REACH_LIMIT)
		return -E2BIG;
	array_for_each(callee, &callees)
		if (!error && reaches(locator, *callee, depth, test))
			error = address_list_add(list, *callee);
	return error;
}

static bool calls_dlsym(struct locator *locator, uint64_t function)
{
	return function_calls_import(elf_of(locator), function, "dlsym");
}

static bool calls_dlclose(struct locator *locator, uint64_t function)
{
	return function_calls_import(elf_of(locator), function, "dlclose");
}

static bool is_env_constructor(struct locator *locator, uint64_t function)
{
	return function == locate_one(locator, LANDMARK_ENV_CONSTRUCTOR);
}

static int search_create_vm(struct locator *locator, struct address_list *list)
{
	struct elf_symbol symbol;

	return elf_file_export(elf_of(locator), "JNI_CreateJavaVM", &symbol)
		       ?: address_list_add(list, symbol.address);
}

static int search_load_agents(struct locator *locator, struct address_list *list)
{
	return functions_using_string(elf_of(locator), "Agent_OnLoad", true, list)
		       ?: functions_using_string(elf_of(locator), "JVM_OnLoad", true, list);
}

static int search_attach_agent(struct locator *locator, struct address_list *list)
{
	return functions_using_string(elf_of(locator), "Agent_OnAttach", true, list);
}

static int search_unload_agents(struct locator *locator, struct address_list *list)
{
	return functions_using_string(elf_of(locator), "Agent_OnUnload", true, list);
}

static int search_shutdown(struct locator *locator, struct address_list *list)
{
	uint64_t unload = locate_one(locator, LANDMARK_UNLOAD_AGENTS);

	if (!unload)
		return -ENOENT;
	if (!release_has(locator->libjvm->facts.major, RELEASE_AGENT_UNLOADS_ITSELF))
		return address_list_add(list, unload);
	return functions_naming(elf_of(locator), unload, list);
}

/* The callee that attaching and unloading share, and that gets to dlsym through one more. */
static int search_find_function(struct locator *locator, struct address_list *list)
{
	_cleanup_(address_list_deinit) struct address_list attaching = {0}, unloading = {0};
	int error = function_callees(elf_of(locator), locate_one(locator, LANDMARK_ATTACH_AGENT),
				     &attaching)
			    ?: callees_reaching(locator, LANDMARK_UNLOAD_AGENTS, 1, calls_dlsym,
						&unloading);

	array_for_each(callee, &unloading)
		if (!error && address_list_has(&attaching, *callee))
			error = address_list_add(list, *callee);
	return error;
}

static int search_dll_lookup(struct locator *locator, struct address_list *list)
{
	return callees_reaching(locator, LANDMARK_FIND_FUNCTION, 0, calls_dlsym, list);
}

static bool has_lookup_inlined(struct locator *locator, uint64_t function)
{
	_cleanup_(address_list_deinit) struct address_list callees = {0};

	return function != locate_one(locator, LANDMARK_FIND_FUNCTION) &&
	       function_callees(elf_of(locator), function, &callees) == 0 &&
	       address_list_has(&callees, locate_one(locator, LANDMARK_DLL_LOOKUP));
}

static int search_find_builtin(struct locator *locator, struct address_list *list)
{
	return callees_reaching(locator, LANDMARK_ATTACH_AGENT, 0, has_lookup_inlined, list);
}

static int search_dll_load(struct locator *locator, struct address_list *list)
{
	return functions_using_string(elf_of(locator), "or link it with '-z noexecstack'.", false,
				      list);
}

static int search_dll_unload(struct locator *locator, struct address_list *list)
{
	return callees_reaching(locator, LANDMARK_ATTACH_AGENT, 1, calls_dlclose, list);
}

static int search_post_vm_init(struct locator *locator, struct address_list *list)
{
	return functions_using_string(elf_of(locator), "Evt VM init event sent", false, list);
}

static int search_jni_get_env(struct locator *locator, struct address_list *list)
{
	uint64_t main_vm = locate_main_vm(locator);

	if (!main_vm)
		return -ENOENT;

	uint64_t slot =
		elf_file_pointer(elf_of(locator), main_vm) + INVOKE_GET_ENV_SLOT * sizeof(uint64_t);

	return address_list_add(list, elf_file_pointer(elf_of(locator), slot));
}

static int search_get_jvmti(struct locator *locator, struct address_list *list)
{
	return callees_reaching(locator, LANDMARK_JNI_GET_ENV, 3, is_env_constructor, list);
}

static int search_env_constructor(struct locator *locator, struct address_list *list)
{
	return functions_storing(elf_of(locator), ENV_MAGIC_LIVE, list);
}

static int search_env_dispose(struct locator *locator, struct address_list *list)
{
	return functions_storing(elf_of(locator), ENV_MAGIC_DISPOSED, list);
}

static bool calls_accept(struct locator *locator, uint64_t function)
{
	return function_calls_import(elf_of(locator), function, "accept");
}

static int search_listener(struct locator *locator, struct address_list *list)
{
	return functions_using_string(elf_of(locator), "Operation %s not recognized!", true, list);
}

static int search_next_operation(struct locator *locator, struct address_list *list)
{
	return callees_reaching(locator, LANDMARK_LISTENER, 1, calls_accept, list);
}

static int search_read_operation(struct locator *locator, struct address_list *list)
{
	return callees_reaching(locator, LANDMARK_NEXT_OPERATION, 0, calls_accept, list);
}

static uint64_t jvmti_function(struct elf_file *file, uint64_t table, int position)
{
	return elf_file_pointer(file, table + (position - 1) * sizeof(uint64_t));
}

/* The size of one of its functions, or 0 if this is no JVMTI function table. */
static uint64_t jvmti_table_weight(struct elf_file *file, uint64_t table)
{
	static const int reserved[] = {1, 105, 113, 141};
	struct function bounds;

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (jvmti_function(file, table, reserved[i]) ||
		    !is_function_start(file, jvmti_function(file, table, reserved[i] + 1)))
			return 0;
	if (function_bounds(file, jvmti_function(file, table, JVMTI_FORCE_GC), &bounds) != 0)
		return 0;
	return bounds.end - bounds.start;
}

/* An env's constructor names two tables: the larger functions are those of -XX:TraceJVMTI. */
static uint64_t find_jvmti_table(struct locator *locator)
{
	_cleanup_(function_deinit) struct function constructor = {0};
	struct elf_file *file = elf_of(locator);
	uint64_t best = 0, least = UINT64_MAX;

	function_decode(file, locate_one(locator, LANDMARK_ENV_CONSTRUCTOR), &constructor);
	array_for_each(instruction, &constructor.instructions) {
		uint64_t table = instruction->data;

		if (table && instruction->kind == INSTRUCTION_LOAD)
			table = elf_file_pointer(file, table);

		uint64_t weight = table ? jvmti_table_weight(file, table) : 0;

		if (weight && weight < least) {
			least = weight;
			best = table;
		}
	}
	return best;
}

static int search(struct locator *locator, const struct landmark_rule *rule,
		  struct address_list *list)
{
	if (!rule->position)
		return rule->search ? rule->search(locator, list) : -ENOENT;
	locator->jvmti_table = locator->jvmti_table ?: find_jvmti_table(locator);
	if (!locator->jvmti_table)
		return -ENOENT;
	return address_list_add(
		list, jvmti_function(elf_of(locator), locator->jvmti_table, rule->position));
}

/* Prefixes leave out the parameters, which change between releases. JvmtiAgent is JDK 21's. */
static const struct landmark_rule rules[LANDMARK_COUNT] = {
	[LANDMARK_CREATE_VM] = {"JNI_CreateJavaVM", {NULL}, search_create_vm},
	[LANDMARK_LOAD_AGENTS] = {"the callers of Agent_OnLoad",
				  {"_ZN7Threads21create_vm_init_agentsE",
				   "_ZN7Threads24create_vm_init_librariesE",
				   "_ZN10JvmtiAgent4loadE"},
				  search_load_agents,
				  .many = true},
	[LANDMARK_ATTACH_AGENT] = {"the caller of Agent_OnAttach",
				   {"_ZN11JvmtiExport18load_agent_libraryE",
				    "_ZN10JvmtiAgent4loadE"},
				   search_attach_agent},
	[LANDMARK_UNLOAD_AGENTS] = {"the caller of Agent_OnUnload",
				    {"_ZN7Threads18shutdown_vm_agentsE", "_ZN10JvmtiAgent6unloadE"},
				    search_unload_agents},
	[LANDMARK_SHUTDOWN] = {"the unloading of agents",
			       {"_ZN7Threads18shutdown_vm_agentsE",
				"_ZN14JvmtiAgentList13unload_agentsE"},
			       search_shutdown},
	[LANDMARK_FIND_FUNCTION] = {"os::find_agent_function",
				    {"_ZN2os19find_agent_functionE"},
				    search_find_function},
	[LANDMARK_FIND_BUILTIN] = {"os::find_builtin_agent",
				   {"_ZN2os18find_builtin_agentE"},
				   search_find_builtin},
	[LANDMARK_DLL_LOOKUP] = {"os::dll_lookup", {"_ZN2os10dll_lookupE"}, search_dll_lookup},
	[LANDMARK_DLL_LOAD] = {"os::dll_load", {"_ZN2os8dll_loadE"}, search_dll_load},
	[LANDMARK_DLL_UNLOAD] = {"os::dll_unload", {"_ZN2os10dll_unloadE"}, search_dll_unload},
	[LANDMARK_POST_VM_INIT] = {"JvmtiExport::post_vm_initialized",
				   {"_ZN11JvmtiExport19post_vm_initializedE"},
				   search_post_vm_init},
	[LANDMARK_JNI_GET_ENV] = {"jni_GetEnv", {"jni_GetEnv"}, search_jni_get_env},
	[LANDMARK_GET_JVMTI] = {"JvmtiExport::get_jvmti_interface",
				{"_ZN11JvmtiExport19get_jvmti_interfaceE"},
				search_get_jvmti},
	[LANDMARK_ENV_CONSTRUCTOR] = {"the JvmtiEnvBase constructor",
				      {"_ZN12JvmtiEnvBaseC2E"},
				      search_env_constructor},
	[LANDMARK_ENV_DISPOSE] = {"JvmtiEnvBase::env_dispose",
				  {"_ZN12JvmtiEnvBase11env_disposeE"},
				  search_env_dispose},
	[LANDMARK_LISTENER] = {"the Attach Listener",
			       {"_ZL28attach_listener_thread_entryP",
				"_ZN20AttachListenerThread12thread_entryE"},
			       search_listener},
	[LANDMARK_NEXT_OPERATION] = {"AttachListener::dequeue",
				     {"_ZN14AttachListener7dequeueE"},
				     search_next_operation},
	[LANDMARK_READ_OPERATION] = {"the reader of attach operations",
				     {"_ZN19LinuxAttachListener7dequeueE",
				      "_ZN19PosixAttachListener7dequeueE"},
				     search_read_operation},
	[LANDMARK_ADD_CAPABILITIES] = {"AddCapabilities",
				       {"_ZN8JvmtiEnv15AddCapabilitiesE"},
				       .position = JVMTI_ADD_CAPABILITIES},
	[LANDMARK_SET_EVENT_MODE] = {"SetEventNotificationMode",
				     {"_ZN8JvmtiEnv24SetEventNotificationModeE"},
				     .position = JVMTI_SET_EVENT_MODE},
	[LANDMARK_RETRANSFORM] = {"RetransformClasses",
				  {"_ZN8JvmtiEnv18RetransformClassesE"},
				  .position = JVMTI_RETRANSFORM},
	[LANDMARK_REDEFINE] = {"RedefineClasses",
			       {"_ZN8JvmtiEnv15RedefineClassesE"},
			       .position = JVMTI_REDEFINE},
	[LANDMARK_FORCE_GC] = {"ForceGarbageCollection",
			       {"_ZN8JvmtiEnv22ForceGarbageCollectionE"},
			       .position = JVMTI_FORCE_GC},
	[LANDMARK_COMPLETE_OPERATION] = {"AttachOperation::complete",
					 {"_ZN20LinuxAttachOperation8completeE",
					  "_ZN20PosixAttachOperation8completeE"}},
	[LANDMARK_LOAD_REQUEST] = {"JvmtiAgentList::load_agent",
				   {"_ZN14JvmtiAgentList10load_agentE"}},
	[LANDMARK_GC_ID_MARK] = {"the GCIdMark constructor", {"_ZN8GCIdMarkC2Ev"}},
	[LANDMARK_GC_START] = {"GCTracer::report_gc_start", {"_ZN8GCTracer15report_gc_startE"}},
	[LANDMARK_GC_END] = {"GCTracer::send_garbage_collection_event",
			     {"_ZNK8GCTracer29send_garbage_collection_eventE"}},
	[LANDMARK_GC_CAUSE_NAME] = {"GCCause::to_string", {"_ZN7GCCause9to_stringE"}},
	[LANDMARK_POST_CLASS_HOOK] = {"the callers of class file hooks",
				      {"_ZN28JvmtiClassFileLoadHookPoster11post_to_envE",
				       "_ZN11JvmtiExport25post_class_file_load_hookE"},
				      .many = true},
};

/* Appends the functions themselves, or only their clones: .cold, .part.0 and the like. */
static int add_by_symbol(struct elf_file *file, const struct landmark_rule *rule, bool clones,
			 struct address_list *list)
{
	_cleanup_(symbol_list_deinit) struct symbol_list symbols = {0};
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rule->prefixes) && rule->prefixes[i]; i++)
		error = error ?: elf_file_symbols(file, rule->prefixes[i], &symbols);
	array_for_each(symbol, &symbols)
		if (!error && symbol->is_function && !!strchr(symbol->name, '.') == clones)
			error = address_list_add(list, symbol->address);
	return error;
}

bool locator_has_symbols(const struct locator *locator)
{
	return !locator->ignore_symbols && elf_file_has_symbols(elf_of(locator)) &&
	       elf_file_symbol(elf_of(locator), "jni_GetEnv", &(struct elf_symbol){0}) == 0;
}

struct elf_symbol locate_data(const struct locator *locator, const char *name)
{
	struct elf_symbol symbol;

	if (locator->ignore_symbols || elf_file_symbol(elf_of(locator), name, &symbol) != 0 ||
	    symbol.address >= elf_file_extent(elf_of(locator)))
		return (struct elf_symbol){0};
	return symbol;
}

static int find(struct locator *locator, const struct landmark_rule *rule,
		struct address_list *list)
{
	struct elf_file *file = elf_of(locator);
	bool by_symbol = rule->prefixes[0] && locator_has_symbols(locator);
	int error =
		by_symbol ? add_by_symbol(file, rule, false, list) : search(locator, rule, list);

	if (error)
		return error;
	if (list->count != 1 && !(rule->many && list->count > 1))
		return -ENOTUNIQ;
	return by_symbol ? add_by_symbol(file, rule, true, list) : 0;
}

const struct address_list *locate_all(struct locator *locator, enum landmark landmark)
{
	struct address_list *list = &locator->found[landmark];

	if (!take_value(locator->searched[landmark], true) && find(locator, &rules[landmark], list))
		address_list_deinit(list);
	return list;
}

uint64_t locate_one(struct locator *locator, enum landmark landmark)
{
	const struct address_list *list = locate_all(locator, landmark);

	return list->count && !rules[landmark].many ? list->items[0] : 0;
}

const char *landmark_name(enum landmark landmark)
{
	return rules[landmark].name;
}

void locator_deinit(struct locator *locator)
{
	for (int i = 0; i < LANDMARK_COUNT; i++)
		address_list_deinit(&locator->found[i]);
}
