/* Sentences on agents that are loaded or commanded, and on what else attach clients ask for. */
#include <ctype.h>

#include "event/instrument.h"
#include "output/brief_private.h"
#include "output/clients.h"

#define MAX_WAITING_STARTUPS 32

static void startup_deinit(struct brief_startup *startup)
{
	free(startup->name);
	free(startup->options);
	free(startup->outcome);
	free(startup->error);
}

/* Several runs of one program have several pids. */
static void add_client(struct sentence *sentence, const struct attach_event *attach, bool with_pid)
{
	_cleanup_(buffer_deinit) struct buffer program = {0}, user = {0};
	bool is_self = value_as_integer(attach->clientPid) == value_as_integer(attach->pid);

	client_append_program(&program, attach);
	sentence_add_name(sentence, buffer_string(&program) ?: "");
	client_append_user(&user, value_as_integer(attach->clientUid),
			   value_as_integer(attach->clientLoginUid));
	if (is_self || !attach->clientPid.kind)
		return;
	if (with_pid)
		sentence_add(sentence, " (pid %" PRId64 "%s%s)", attach->clientPid.integer,
			     user.size ? ", " : "", buffer_string(&user) ?: "");
	else if (user.size)
		sentence_add(sentence, " (%s)", buffer_string(&user) ?: "");
}

static uint64_t add_to_key(uint64_t key, int64_t trait)
{
	return value_hash(key, value_integer(trait));
}

static bool has_failed(const struct brief_startup *startup)
{
	return startup->outcome && (!text_equals(startup->outcome, "returned") ||
				    (startup->return_code != 0 && startup->return_code != UNKNOWN));
}

static void add_failure(struct sentence *sentence, const struct brief_startup *startup)
{
	const char *outcome = startup->outcome, *error = startup->error;
	const char *after_path = error ? strstr(error, startup->name) : NULL;

	/* The loader's message begins with the file, which has been named. */
	if (after_path && after_path < strchrnul(error, ':'))
		error = text_after(after_path + strlen(startup->name), ": ") ?: error;
	if (error)
		sentence_add_name(sentence,
				  text_after(error, "cannot open shared object file: ") ?: error);
	else if (text_equals(outcome, "library-not-loaded"))
		sentence_add(sentence, "the reason is not known");
	else if (text_equals(outcome, "entry-point-missing"))
		sentence_add(sentence, "it has no %s",
			     startup->is_dynamic ? "Agent_OnAttach" : "Agent_OnLoad");
	else if (text_equals(outcome, "refused"))
		sentence_add(sentence, "the JVM refused");
	else if (text_equals(outcome, "never-returned"))
		sentence_add(sentence, "it never returned");
	else if (startup->is_java && startup->return_code == INSTRUMENT_BAD_JAR)
		sentence_add(sentence, "the jar is missing, unreadable or no agent");
	else if (startup->is_java && startup->return_code == INSTRUMENT_START_FAILED)
		sentence_add(sentence, "its agentmain is missing or threw");
	else
		sentence_add(sentence, "it returned %" PRId64, startup->return_code);
}

static void add_origin(struct sentence *sentence, const struct brief_startup *startup,
		       const struct attach_event *attach, const char *source, const char *by,
		       bool with_pid)
{
	if (attach) {
		sentence_add(sentence, "%s ", by);
		add_client(sentence, attach, with_pid);
	} else if (startup->is_dynamic && startup->attach_id == 0) {
		sentence_add(sentence, "from inside the JVM");
	} else if (startup->is_dynamic) {
		sentence_add(sentence, "%s an unknown client", by);
	} else if (text_equals(source, "command-line")) {
		sentence_add(sentence, "from the command line");
	} else if (source && !text_equals(source, "other")) {
		sentence_add(sentence, "from ");
		sentence_add_name(sentence, source);
	} else {
		sentence_add(sentence, "at the JVM's start");
	}
}

static void add_options(struct sentence *sentence, const char *lead, const char *options)
{
	if (!options || !*options)
		return;
	sentence_add(sentence, "%s\"", lead);
	sentence_add_text(sentence, options);
	sentence_add(sentence, "\"");
}

static void tell_failure(struct repeat *repeat, const struct brief_startup *startup,
			 const struct attach_event *attach)
{
	struct sentence *sentence = &repeat->sentence;
	bool was_called = text_equals(startup->outcome, "never-returned") ||
			  (text_equals(startup->outcome, "returned") && !startup->is_java);

	sentence->tone = TONE_FAILURE;
	sentence_add_name(sentence, startup->name);
	sentence_add(sentence, was_called ? " failed when called " : " could not be loaded ");
	add_origin(sentence, startup, attach, NULL, "by", repeat->count == 1);
	if (repeat->count > 1)
		sentence_add(sentence, ", %" PRId64 " more times", repeat->count);
	sentence_add(sentence, ": ");
	add_failure(sentence, startup);
}

/* To load a library again makes no further agent, unless it takes an env. */
static void tell_command(struct repeat *repeat, const struct brief_startup *startup,
			 const struct attach_event *attach)
{
	struct sentence *sentence = &repeat->sentence;

	sentence->tone = TONE_PLAIN;
	sentence_add_name(sentence, startup->name);
	if (repeat->count > 1)
		sentence_add(sentence, " got %" PRId64 " more commands", repeat->count);
	else if (startup->options && *startup->options)
		add_options(sentence, " got the command ", startup->options);
	else
		sentence_add(sentence, " got a command");
	sentence_add(sentence, " ");
	add_origin(sentence, startup, attach, NULL, "from", repeat->count == 1);
	if (repeat->count > 1)
		add_options(sentence, ", the last ", startup->options);
}

static void tell_load(struct repeat *repeat, const struct brief_startup *startup,
		      const struct attach_event *attach, const struct agent_file_event *file)
{
	struct sentence *sentence = &repeat->sentence;
	const char *version = file ? value_as_string(file->version) : NULL;
	bool is_agent = startup->agent_id > 0;

	sentence->tone = TONE_NEWS;
	if (is_agent)
		sentence_add(sentence, "%s agent ", startup->is_java ? "Java" : "Native");
	sentence_add_name(sentence, startup->name);
	if (version) {
		sentence_add(sentence, " ");
		sentence_add_text(sentence, version);
	}
	sentence_add(sentence, startup->outcome ? " was loaded " : " was being loaded ");
	if (repeat->count > 1)
		sentence_add(sentence, "%" PRId64 " more times ", repeat->count);
	add_origin(sentence, startup, attach, file ? value_as_string(file->source) : NULL, "by",
		   repeat->count == 1);
	if (!startup->outcome)
		sentence_add(sentence, "; the result is not known");
	else if (is_agent && !startup->is_retained)
		sentence_add(sentence, ", and ended at once");
	else
		add_options(sentence, repeat->count > 1 ? ", last with " : ", with ",
			    startup->options);
}

/* Says it, and takes it out of those that wait. */
static void say_startup(struct brief_jvm *jvm, struct brief_startup *startup,
			const struct attach_event *attach, const struct agent_file_event *file)
{
	bool is_failure = has_failed(startup);
	bool is_command =
		!is_failure && startup->outcome && startup->agent_id == 0 && !startup->is_first;
	uint64_t key = brief_key(is_failure   ? startup->outcome
				 : is_command ? "command"
					      : "load",
				 startup->name);

	key = add_to_key(key, startup->return_code);
	key = add_to_key(add_to_key(key, startup->is_retained), startup->is_dynamic);
	key = add_to_key(key, attach ? (int64_t)client_key(attach) : 0);

	struct repeat *repeat = brief_repeat(jvm, key, startup->time_ns, UNKNOWN);

	if (repeat && is_failure)
		tell_failure(repeat, startup, attach);
	else if (repeat && is_command)
		tell_command(repeat, startup, attach);
	else if (repeat)
		tell_load(repeat, startup, attach, file);
	if (repeat)
		brief_say_repeat(jvm, repeat);
	startup_deinit(startup);
	jvm->startups.count--;
	memmove(startup, startup + 1,
		(jvm->startups.items + jvm->startups.count - startup) * sizeof(*startup));
}

const char *brief_startup_name(const struct agent_startup_event *event)
{
	const char *name = value_as_string(event->name), *path = value_as_string(event->path);

	return text_basename((library_is_instrument(NULL, path) ? name : path ?: name) ?: "(unnamed)");
}

void brief_take_startup(struct brief_jvm *jvm, const struct agent_startup_event *event)
{
	if (jvm->startups.count == MAX_WAITING_STARTUPS)
		say_startup(jvm, jvm->startups.items, NULL, NULL);

	struct brief_startup startup = {
		.time_ns = brief_end_of(event),
		.due_ns = clock_monotonic_ns() + BRIEF_PATIENCE_NS,
		.agent_id = value_as_integer(event->agentId),
		.library_id = value_as_integer(event->libraryId),
		.attach_id = value_as_integer(event->attachId),
		.return_code = value_as_integer(event->returnCode),
		.is_java = library_is_instrument(NULL, value_as_string(event->path)),
		.is_dynamic = value_is_true(event->dynamic),
		.is_retained = value_is_true(event->retained),
	};

	startup.is_first = !startup.is_dynamic ||
			   (!jvm->has_missed_startups && startup.library_id > jvm->last_library_id);
	jvm->last_library_id = MAX(jvm->last_library_id, startup.library_id);
	brief_keep(jvm, &startup.name, brief_startup_name(event));
	brief_keep(jvm, &startup.options, value_as_string(event->options));
	brief_keep(jvm, &startup.outcome, value_as_string(event->outcome));
	brief_keep(jvm, &startup.error, value_as_string(event->error));
	if (!startup.name || array_push(&jvm->startups, startup) != 0) {
		jvm->brief->out.failed = true;
		startup_deinit(&startup);
	} else if (startup.is_dynamic ? startup.attach_id <= 0 : has_failed(&startup)) {
		/* No later event adds to it. */
		say_startup(jvm, &jvm->startups.items[jvm->startups.count - 1], NULL, NULL);
	}
}

void brief_take_startup_file(struct brief_jvm *jvm, const struct agent_file_event *event)
{
	int64_t agent_id = value_as_integer(event->agentId);
	struct brief_startup *startup = array_find(
		known, &jvm->startups,
		!known->is_dynamic &&
			(agent_id > 0
				 ? known->agent_id == agent_id
				 : !known->is_java && known->library_id ==
							      value_as_integer(event->libraryId)));

	if (startup)
		say_startup(jvm, startup, NULL, event);
}

static void tell_request(struct repeat *repeat, const struct attach_event *event,
			 const char *request, int64_t full_gcs)
{
	_cleanup_(buffer_deinit) struct buffer whole = {0};
	struct sentence *sentence = &repeat->sentence;
	const char *arguments = value_as_string(event->arguments) ?: "";
	bool has_failed = event->result.kind && event->result.integer != 0;

	sentence->tone = has_failed ? TONE_FAILURE : full_gcs ? TONE_WARNING : TONE_PLAIN;
	add_client(sentence, event, repeat->count == 1);
	/* A program's name keeps its case. */
	if (sentence->text.size && (value_is_true(event->self) || !event->clientPid.kind))
		*sentence->text.data = (char)toupper(*sentence->text.data);
	buffer_printf(&whole, "%s%s%s", value_as_string(event->operation) ?: "",
		      *arguments ? " " : "", arguments);
	add_options(sentence, " asked for ", repeat->count > 1 ? request : buffer_string(&whole));
	if (repeat->count > 1)
		sentence_add(sentence, " %" PRId64 " more times", repeat->count);
	if (has_failed)
		sentence_add(sentence, ", which failed");
	if (full_gcs)
		sentence_add(sentence,
			     repeat->count > 1 || full_gcs > 1 ? ": Full GCs" : ": a Full GC");
	if (full_gcs && repeat->sum != UNKNOWN)
		sentence_add(sentence, " paused the JVM for %s", format_span(repeat->sum).text);
}

void brief_take_attach(struct brief_jvm *jvm, const struct attach_event *event)
{
	_cleanup_(buffer_deinit) struct buffer request = {0};
	int64_t id = value_as_integer(event->attachId);
	struct brief_startup *startup = array_find(known, &jvm->startups, known->attach_id == id);

	if (startup) {
		say_startup(jvm, startup, event, NULL);
		return;
	}
	client_append_request(&request, event);

	int64_t full_gcs = jvm->gc.attach_id == id ? take_value(jvm->gc.count, 0) : 0;
	uint64_t key = value_hash(brief_key("attach", buffer_string(&request)), event->result);

	key = add_to_key(add_to_key(key, (int64_t)client_key(event)), full_gcs > 0);

	struct repeat *repeat =
		brief_repeat(jvm, key, brief_end_of(event), full_gcs ? jvm->gc.pause_ns : UNKNOWN);

	if (!repeat)
		return;
	tell_request(repeat, event, buffer_string(&request), full_gcs);
	brief_say_repeat(jvm, repeat);
}

void brief_settle_startups(struct brief_jvm *jvm, int64_t now_ns)
{
	while (jvm->startups.count > 0 && jvm->startups.items->due_ns <= now_ns)
		say_startup(jvm, jvm->startups.items, NULL, NULL);
}

void brief_free_startups(struct brief_jvm *jvm)
{
	array_for_each(startup, &jvm->startups)
		startup_deinit(startup);
	array_deinit(&jvm->startups);
}
