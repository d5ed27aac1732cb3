/*
 * The records of agents. The JVM calls an agent in steps, all on one thread:
 *   1. it looks for the entry point in the program itself, under a name such as Agent_OnLoad_foo;
 *   2. failing that, it loads the library and looks there;
 *   3. it makes the call.
 * The last lookup before a call says whose it is. One that no call follows was a failure.
 */
#include "event/instrument.h"
#include "tracer/internal.h"

/* Attempts end with their call, so only threads that are in the midst of one count. */
#define ATTEMPT_LIMIT 1024
#define UNLOAD_SYMBOL "Agent_OnUnload"

static const char *const entry_symbols[] = {
	[ENTRY_ON_LOAD] = "Agent_OnLoad",
	[ENTRY_ON_ATTACH] = "Agent_OnAttach",
	[ENTRY_JVM_ON_LOAD] = "JVM_OnLoad",
};

struct attempt {
	uint32_t thread;
	uint64_t record, handle;
	int64_t start_ns;
	char *name, *options, *symbol, *path, *error;
	bool tries_program, has_result, is_found, is_off_listener;
	UT_hash_handle hh;
};

static void attempt_free(struct attempt *attempt)
{
	free(attempt->name);
	free(attempt->options);
	free(attempt->symbol);
	free(attempt->path);
	free(attempt->error);
	free(attempt);
}

static struct attempt *attempt_of(const struct incoming *incoming)
{
	struct attempt *attempt;

	HASH_FIND(hh, incoming->jvm->attempts, &incoming->record->thread, sizeof(uint32_t),
		  attempt);
	return attempt;
}

static void attempt_drop(struct jvm *jvm, struct attempt *attempt)
{
	HASH_DELETE(hh, jvm->attempts, attempt);
	attempt_free(attempt);
}

void attempts_forget(struct jvm *jvm)
{
	table_free_all(jvm->attempts, attempt_free);
}

static struct attempt *attempt_begin(struct incoming *incoming)
{
	struct jvm *jvm = incoming->jvm;
	struct attempt *attempt = calloc(1, sizeof(*attempt));

	if (HASH_COUNT(jvm->attempts) >= ATTEMPT_LIMIT)
		attempt_drop(jvm, jvm->attempts);
	if (attempt) {
		attempt->thread = incoming->record->thread;
		attempt->start_ns = incoming->time_ns;
		HASH_ADD(hh, jvm->attempts, thread, sizeof(attempt->thread), attempt);
		if (table_added(attempt))
			return attempt;
	}
	free(attempt);
	tracer_check(jvm->tracer, -ENOMEM);
	return NULL;
}

static void keep_text(struct incoming *incoming, char **slot)
{
	struct record_text storage;

	tracer_check(incoming->jvm->tracer,
		     text_replace(slot, record_text_string(&incoming->texts, &storage)));
}

static bool is_unload(const struct attempt *attempt)
{
	return attempt->symbol && text_after(attempt->symbol, UNLOAD_SYMBOL);
}

/* Only a statically linked agent has its name after the entry point's. */
static struct library_ref library_of(const struct attempt *attempt, const char *plain_symbol)
{
	bool is_static = !text_equals(attempt->symbol, plain_symbol);

	return (struct library_ref){attempt->handle, is_static ? NULL : attempt->path,
				    attempt->name, is_static};
}

static bool request_of(const struct attempt *attempt, struct startup_request *ret)
{
	for (size_t entry = 0; attempt->symbol && entry < ARRAY_SIZE(entry_symbols); entry++) {
		if (text_after(attempt->symbol, entry_symbols[entry])) {
			*ret = (struct startup_request){attempt->record,
							library_of(attempt, entry_symbols[entry]),
							entry,
							attempt->symbol,
							attempt->options,
							attempt->is_off_listener};
			return true;
		}
	}
	return false;
}

/* Ends an attempt: as a failure, if its last lookup found nothing. */
static void attempt_conclude(struct jvm *jvm, struct attempt *attempt, int64_t time_ns)
{
	struct observation failure = {
		OBSERVED_STARTUP_FAILURE,
		attempt->start_ns,
		attempt->thread,
		.failure = {.cause = STARTUP_ENTRY_POINT_MISSING,
			    .duration_ns = time_ns - attempt->start_ns},
	};
	struct startup_request *request = &failure.failure.request;

	if (attempt->has_result && !attempt->is_found && request_of(attempt, request)) {
		if (attempt->tries_program) {
			request->library = (struct library_ref){.name = attempt->name};
			request->symbol = entry_symbols[request->entry];
			failure.failure.cause = STARTUP_LIBRARY_NOT_LOADED;
			failure.failure.error = attempt->error;
		}
		jvm_observe(jvm, &failure);
	}
	attempt_drop(jvm, attempt);
}

void attempts_conclude(struct jvm *jvm, int64_t time_ns)
{
	while (jvm->attempts)
		attempt_conclude(jvm, jvm->attempts, time_ns);
}

static void on_find_function(struct incoming *incoming, struct attempt *attempt)
{
	uint64_t record = incoming->record->find_function.agent;

	if (attempt && attempt->record != record)
		attempt_conclude(incoming->jvm, take_ptr(attempt), incoming->time_ns);
	attempt = attempt ?: attempt_begin(incoming);
	if (!attempt)
		return;
	attempt->record = record;
	attempt->tries_program = incoming->record->find_function.tries_program;
	attempt->is_off_listener =
		is_off_listener(incoming->jvm, incoming->record->find_function.is_named_listener);
	attempt->has_result = attempt->is_found = false;
	keep_text(incoming, &attempt->name);
	keep_text(incoming, &attempt->options);
}

static void on_lookup(struct incoming *incoming, struct attempt *attempt)
{
	struct record_text storage;
	struct walked_path walked;

	attempt->handle = incoming->record->lookup.handle;
	keep_text(incoming, &attempt->symbol);

	const char *loader_name = record_text_string(&incoming->texts, &storage);
	const char *path = NULL;

	record_text_path(&incoming->texts, &walked);
	if (loader_name && *loader_name)
		path = library_path(incoming->jvm, attempt->handle, loader_name, &walked,
				    incoming->record->lookup.library_address);
	tracer_check(incoming->jvm->tracer, text_replace(&attempt->path, path));
}

static void on_lookup_result(struct incoming *incoming, struct attempt *attempt)
{
	attempt->has_result = true;
	attempt->is_found = incoming->record->is_found;
	if (is_unload(attempt)) {
		struct observation seen = incoming_observation(incoming, OBSERVED_UNLOAD_FUNCTION);

		seen.unload.library = library_of(attempt, UNLOAD_SYMBOL);
		seen.unload.defined = attempt->is_found;
		jvm_observe(incoming->jvm, &seen);
	}
}

static void on_entry_call(struct incoming *incoming, struct attempt *attempt)
{
	struct observation call = incoming_observation(incoming, OBSERVED_STARTUP_CALL);
	struct record_text options;

	if (attempt->is_found && is_unload(attempt)) {
		call.kind = OBSERVED_UNLOAD_CALL;
		call.unload.library = library_of(attempt, UNLOAD_SYMBOL);
		call.unload.defined = true;
		jvm_observe(incoming->jvm, &call);
	} else if (attempt->is_found && request_of(attempt, &call.startup)) {
		call.startup.options = record_text_string(&incoming->texts, &options);
		jvm_observe(incoming->jvm, &call);
		incoming->jvm->starting_thread = call.thread;
		agent_files_on_call(incoming->jvm, &call);
	}
	/* JDK 25.0.2 calls an Agent_OnLoad that it did not find, and crashes. */
	attempt_conclude(incoming->jvm, attempt, incoming->time_ns);
}

/* The steps of an attempt whose beginning was not seen say nothing that we could use. */
static void on_attempt_step(struct incoming *incoming, struct attempt *attempt)
{
	switch (incoming->record->kind) {
	case RECORD_LOOKUP:
		on_lookup(incoming, attempt);
		break;
	case RECORD_LOOKUP_RESULT:
		on_lookup_result(incoming, attempt);
		break;
	case RECORD_LOAD_FAILED:
		keep_text(incoming, &attempt->error);
		break;
	case RECORD_ENTRY_CALL:
		on_entry_call(incoming, attempt);
		break;
	case RECORD_ATTACH_END:
		attempt_conclude(incoming->jvm, attempt, incoming->time_ns);
		break;
	}
}

static void on_env_create(struct incoming *incoming)
{
	struct observation create = incoming_observation(incoming, OBSERVED_ENV_CREATE);
	const struct env_create_payload *created = &incoming->record->env_create;
	struct jvm *jvm = incoming->jvm;
	/* An agent that ends in a jump to GetEnv leaves the JVM's call of it as the caller. */
	bool is_tail_call = jvm->libjvm && probe_plan_kinds_at(&jvm->libjvm->plan, PROGRAM_AGENTS,
							       created->caller_in_libjvm) &
						   SITE_AGENT_RETURN;
	struct walked_path walked;

	record_text_path(&incoming->texts, &walked);

	_cleanup_free_ char *caller =
		is_tail_call ? NULL : jvm_resolve_path(jvm, &walked, created->caller);

	create.env.address = created->env;
	create.env.version = created->version;
	create.env.caller = caller;
	if (!caller && !is_tail_call && walked.path[0])
		create.env.caller = text_basename(walked.path);
	create.env.internal = created->caller_in_libjvm && !is_tail_call;

	bool may_be_launcher = create.thread != jvm->starting_thread &&
			       library_is_instrument(NULL, create.env.caller);
	_cleanup_free_ char *jar = may_be_launcher ? launcher_jar_find(jvm) : NULL;

	create.env.launcher_jar = jar;
	jvm_observe(jvm, &create);
}

static void on_env_record(struct incoming *incoming, enum observation_kind kind)
{
	struct observation seen = incoming_observation(incoming, kind);

	seen.env.address = incoming->record->env;
	jvm_observe(incoming->jvm, &seen);
}

static void on_return(struct incoming *incoming)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_RETURN);

	if (incoming->jvm->starting_thread == seen.thread)
		incoming->jvm->starting_thread = 0;
	seen.return_code = incoming->record->return_code;
	jvm_observe(incoming->jvm, &seen);
	agent_files_on_return(incoming->jvm, seen.thread, seen.frame);
}

static void on_unmapped(struct incoming *incoming, struct attempt *attempt)
{
	struct observation seen = incoming_observation(incoming, OBSERVED_LIBRARY_UNMAPPED);

	/* The model must hear of a library that lacks the entry point before it hears of its end.
	 */
	if (attempt)
		attempt_conclude(incoming->jvm, attempt, incoming->time_ns);
	seen.handle = incoming->record->handle;
	jvm_observe(incoming->jvm, &seen);
	library_forget(incoming->jvm, seen.handle);
}

void agent_record_handle(struct incoming *incoming)
{
	struct attempt *attempt = attempt_of(incoming);

	switch (incoming->record->kind) {
	case RECORD_FIND_FUNCTION:
		on_find_function(incoming, attempt);
		break;
	case RECORD_UNMAPPED:
		on_unmapped(incoming, attempt);
		break;
	case RECORD_INIT_CALL:
		on_env_record(incoming, OBSERVED_INIT_CALL);
		break;
	case RECORD_AGENT_RETURN:
		on_return(incoming);
		break;
	case RECORD_ENV_CREATE:
		on_env_create(incoming);
		break;
	case RECORD_ENV_DISPOSE:
		on_env_record(incoming, OBSERVED_ENV_DISPOSE);
		break;
	default:
		if (attempt)
			on_attempt_step(incoming, attempt);
	}
}
