/* Sentences on agents that were there before us, and on what agents do once they run. */
#include "event/instrument.h"
#include "output/brief_private.h"

#define MAX_AGENTS 1024
#define SLOW_INIT_NS NS_PER_S
/* Classes come by the hundred while a program starts, and then one by one for as long as it runs.
 */
#define FIRST_CLASSES_WAIT_NS (2 * NS_PER_S)
#define LATER_CLASSES_WAIT_NS (10 * NS_PER_S)

static void agent_deinit(struct brief_agent *agent)
{
	free(agent->name);
	for (int change = 0; change < CLASS_CHANGE_COUNT; change++)
		free(agent->classes[change].example);
}

static void say_classes(struct brief_jvm *jvm, struct brief_agent *agent, enum class_change change)
{
	static const char *const verbs[] = {[CLASSES_CHANGED] = "changed",
					    [CLASSES_RETRANSFORMED] = "retransformed",
					    [CLASSES_REDEFINED] = "redefined"};
	struct class_count *classes = &agent->classes[change];
	int64_t count = take_value(classes->unsaid, 0);
	_sentence_ sentence = {0};

	if (count == 0)
		return;
	sentence_add_name(&sentence, agent->name ?: "An agent");
	sentence_add(&sentence, " %s %" PRId64 "%s class%s", verbs[change], count,
		     classes->total > count ? " more" : "", count == 1 ? "" : "es");
	if (classes->total > count)
		sentence_add(&sentence, " (%" PRId64 " in all)", classes->total);
	if (classes->example && (count == 1 || count == classes->total)) {
		sentence_add(&sentence, count == 1 ? ": " : ", such as ");
		sentence_add_name(&sentence, classes->example);
	}
	brief_say(jvm, classes->time_ns, &sentence);
}

static void forget_agent(struct brief_jvm *jvm, struct brief_agent *agent)
{
	for (int change = 0; change < CLASS_CHANGE_COUNT; change++)
		say_classes(jvm, agent, change);
	agent_deinit(agent);
	*agent = jvm->agents.items[--jvm->agents.count];
}

static struct brief_agent *find_agent(const struct brief_jvm *jvm, int64_t id)
{
	return array_find(known, &jvm->agents, known->id == id);
}

/* The one with the id 0 stands for all code that is no known agent. */
static struct brief_agent *obtain(struct brief_jvm *jvm, int64_t id)
{
	struct brief_agent *agent = find_agent(jvm, id);

	if (agent)
		return agent;
	/* A tool may make an agent for each command. Those that came first are the ones that stay.
	 */
	if (jvm->agents.count == MAX_AGENTS)
		forget_agent(jvm, &jvm->agents.items[MAX_AGENTS - 1]);
	agent = array_append(&jvm->agents);
	if (agent)
		agent->id = id;
	jvm->brief->out.failed |= !agent;
	return agent;
}

static void take_name(struct brief_jvm *jvm, const struct agent_startup_event *event)
{
	int64_t id = value_as_integer(event->agentId);
	struct brief_agent *agent = id > 0 ? obtain(jvm, id) : NULL;

	if (agent)
		brief_keep(jvm, &agent->name, brief_startup_name(event));
}

const char *brief_agent_name(const struct brief_jvm *jvm, int64_t id)
{
	const struct brief_agent *agent = find_agent(jvm, id);

	return agent ? agent->name : NULL;
}

static void count_classes(struct brief_jvm *jvm, struct jvmsnoop_value agent_id,
			  enum class_change change, int64_t count, int64_t time_ns,
			  const char *name)
{
	struct brief_agent *agent =
		count > 0 ? obtain(jvm, MAX(value_as_integer(agent_id), 0)) : NULL;

	if (!agent)
		return;

	struct class_count *classes = &agent->classes[change];

	if (classes->unsaid == 0) {
		classes->due_ns = clock_monotonic_ns() +
				  (classes->total ? LATER_CLASSES_WAIT_NS : FIRST_CLASSES_WAIT_NS);
		brief_keep(jvm, &classes->example, name);
		for (char *at = classes->example; at && (at = strchr(at, '/'));)
			*at = '.';
	}
	classes->unsaid = summary_sum(classes->unsaid, count);
	classes->total = summary_sum(classes->total, count);
	classes->time_ns = time_ns;
}

static void take_action(struct brief_jvm *jvm, const struct agent_action_event *event)
{
	const char *action = value_as_string(event->action);
	bool redefines = text_equals(action, "redefine");
	int64_t result = value_as_integer(event->result);
	_sentence_ sentence = {TONE_FAILURE};

	if (!redefines && !text_equals(action, "retransform"))
		return;
	if (result == 0)
		count_classes(jvm, event->agentId,
			      redefines ? CLASSES_REDEFINED : CLASSES_RETRANSFORMED,
			      value_as_integer(event->count), brief_end_of(event), NULL);
	if (result == 0 || result == UNKNOWN)
		return;

	const char *name = brief_agent_name(jvm, value_as_integer(event->agentId));

	sentence_add_name(&sentence, name ?: "An agent");
	sentence_add(&sentence, " failed to %s classes: JVMTI error %" PRId64, action, result);
	brief_say_counted(jvm, brief_key(action, name), brief_end_of(event), &sentence);
}

/* Memory names a Java agent's envs exactly. Of a native library it shows only that it has one. */
static void say_recovered(struct brief_jvm *jvm, struct jvmsnoop_value agent_id, bool is_java,
			  const char *path, int64_t time_ns)
{
	struct brief_agent *agent = find_agent(jvm, value_as_integer(agent_id));
	_sentence_ sentence = {TONE_NEWS};

	if (!agent || !agent->is_recovered || agent->name || !path)
		return;
	brief_keep(jvm, &agent->name, text_basename(path));
	sentence_add(&sentence, is_java ? "Java agent " : "Native agent ");
	sentence_add_name(&sentence, text_basename(path));
	sentence_add(
		&sentence,
		is_java ? " was loaded earlier (read from the JVM's memory)"
			: " seems to have been loaded earlier (inferred from the JVM's memory)");
	brief_say(jvm, time_ns, &sentence);
}

static void say_stray_env(struct brief_jvm *jvm, const struct env_create_event *event,
			  bool is_recovered)
{
	const char *jar = value_as_string(event->launcherJar),
		   *caller = value_as_string(event->caller);
	const char *name = text_basename(jar ?: caller ?: "Unknown code");
	_sentence_ sentence = {TONE_NEWS};

	if (text_equals(name, "libjvm.so"))
		return;
	/* A library that is an agent may take a further env at any time. */
	if (array_find(agent, &jvm->agents, text_equals(agent->name, name)))
		return;
	if (is_recovered && !jar && (!caller || library_is_instrument(NULL, caller))) {
		sentence_add(&sentence,
			     "Something uses JVMTI, but the JVM's memory does not say what");
		brief_say_counted(jvm, brief_key("env", NULL), value_as_integer(event->startTime),
				  &sentence);
		return;
	}
	sentence_add_name(&sentence, name);
	if (jar)
		sentence_add(&sentence, " %s a launcher agent", is_recovered ? "has" : "started");
	else if (is_recovered)
		sentence_add(&sentence, " uses JVMTI, and is no known agent");
	else if (jvm->has_missed_startups)
		sentence_add(&sentence, " began to use JVMTI, in no agent's startup that was seen");
	else
		sentence_add(&sentence, " began to use JVMTI, outside any agent's startup");
	if (is_recovered)
		sentence_add(&sentence, " (read from the JVM's memory)");
	brief_say_counted(jvm, brief_key("env", name), value_as_integer(event->startTime),
			  &sentence);
}

static void take_env(struct brief_jvm *jvm, const struct env_create_event *event)
{
	bool is_recovered =
		!text_equals(value_as_string(event->evidence) ?: "observed", "observed");
	const char *caller = value_as_string(event->caller);
	int64_t id = value_as_integer(event->agentId);

	if (id <= 0) {
		say_stray_env(jvm, event, is_recovered);
		return;
	}

	struct brief_agent *agent = is_recovered ? obtain(jvm, id) : NULL;

	if (!agent)
		return;
	agent->is_recovered = true;
	if (!library_is_instrument(NULL, caller))
		say_recovered(jvm, event->agentId, false, caller,
			      value_as_integer(event->startTime));
}

static void take_file(struct brief_jvm *jvm, const struct agent_file_event *event)
{
	const char *path = value_as_string(event->path);

	if (path && (event->agentClass.kind || text_ends_with(path, ".jar")))
		say_recovered(jvm, event->agentId, true, path, value_as_integer(event->startTime));
}

/* An instance's own event comes at its end, or at ours. */
static void take_instance(struct brief_jvm *jvm, bool is_java, struct jvmsnoop_value id,
			  struct jvmsnoop_value name, int64_t time_ns, int64_t disposal_ns)
{
	_sentence_ sentence = {0};

	say_recovered(jvm, id, is_java, value_as_string(name), time_ns);

	struct brief_agent *agent = find_agent(jvm, value_as_integer(id));
	const struct brief_startup *startup =
		array_find(known, &jvm->startups, known->agent_id == id.integer);

	if (!agent || !agent->name || disposal_ns == UNKNOWN || (startup && !startup->is_retained))
		return;
	brief_settle_startups(jvm, startup ? startup->due_ns : 0);
	sentence_add(&sentence, "Agent ");
	sentence_add_name(&sentence, agent->name);
	sentence_add(&sentence, " ended: it gave up its JVMTI environment");

	uint64_t key = brief_key("end", agent->name);

	forget_agent(jvm, agent);
	brief_say_counted(jvm, key, disposal_ns, &sentence);
}

static void take_init(struct brief_jvm *jvm, const struct agent_init_event *event)
{
	bool is_stuck = text_equals(value_as_string(event->outcome), "never-returned");
	int64_t duration_ns = value_as_integer(event->duration);
	_sentence_ sentence = {is_stuck ? TONE_FAILURE : TONE_WARNING};

	if (!is_stuck && duration_ns < SLOW_INIT_NS)
		return;
	brief_settle_startups(jvm, BRIEF_END);
	sentence_add_name(&sentence,
			  brief_agent_name(jvm, value_as_integer(event->agentId)) ?: "An agent");
	if (is_stuck)
		sentence_add(&sentence, " never finished initializing");
	else
		sentence_add(&sentence, " held up the JVM's start for %s",
			     format_span(duration_ns).text);
	brief_say(jvm, brief_end_of(event), &sentence);
}

static void take_unload(struct brief_jvm *jvm, const struct agent_unload_event *event)
{
	_sentence_ sentence = {TONE_FAILURE};

	if (!text_equals(value_as_string(event->outcome), "never-returned"))
		return;
	sentence_add(&sentence, "Agent_OnUnload of ");
	sentence_add_name(&sentence, text_basename(value_as_string(event->name) ?: "an agent"));
	sentence_add(&sentence, " never returned");
	brief_say(jvm, brief_end_of(event), &sentence);
}

void brief_take_agent_event(struct brief_jvm *jvm, enum event_id id, const void *event)
{
	const struct class_transform_event *transform = event;
	const struct java_agent_event *java = event;
	const struct native_agent_event *native = event;

	switch (id) {
	case EVENT_class_transform:
		count_classes(jvm, transform->agentId, CLASSES_CHANGED, 1, brief_end_of(transform),
			      value_as_string(transform->className));
		break;
	case EVENT_java_agent:
		take_instance(jvm, true, java->agentId, java->name,
			      value_as_integer(java->startTime),
			      value_as_integer(java->disposalTime));
		break;
	case EVENT_native_agent:
		take_instance(jvm, false, native->agentId, native->name,
			      value_as_integer(native->startTime),
			      value_as_integer(native->disposalTime));
		break;
	case EVENT_agent_startup:
		take_name(jvm, event);
		break;
	case EVENT_agent_action:
		take_action(jvm, event);
		break;
	case EVENT_env_create:
		take_env(jvm, event);
		break;
	case EVENT_agent_file:
		take_file(jvm, event);
		break;
	case EVENT_agent_init:
		take_init(jvm, event);
		break;
	case EVENT_agent_unload:
		take_unload(jvm, event);
		break;
	default:
		break;
	}
}

void brief_settle_classes(struct brief_jvm *jvm, int64_t now_ns)
{
	array_for_each(agent, &jvm->agents) {
		/* An agent that works in its agentmain gets its name when that returns. */
		int64_t grace_ns = agent->id && !agent->name
					   ? LATER_CLASSES_WAIT_NS - FIRST_CLASSES_WAIT_NS
					   : 0;

		for (int change = 0; change < CLASS_CHANGE_COUNT; change++)
			if (agent->classes[change].due_ns + grace_ns <= now_ns)
				say_classes(jvm, agent, change);
	}
}

void brief_free_agents(struct brief_jvm *jvm)
{
	array_for_each(agent, &jvm->agents)
		agent_deinit(agent);
	array_deinit(&jvm->agents);
}
