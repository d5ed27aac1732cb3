#include "hotspot/inspect/private.h"

#include <sys/stat.h>

#include "event/instrument.h"
#include "hotspot/agent_option.h"
#include "util/clock.h"
#include "util/text.h"

#define MAPS_ATTEMPTS 3

struct owned_inspection {
	struct inspection shown;
	ARRAY(void *) allocations;
	bool out_of_memory;
};

/* How many of the JVM's arguments load an agent. */
struct agent_arguments {
	size_t count;
	char first_xrun[64]; /* its library's name; empty if there is none */
};

/* Makes the inspection own what was just allocated. */
static void *keep(struct owned_inspection *owned, void *allocation)
{
	if (allocation && array_push(&owned->allocations, allocation) == 0)
		return allocation;
	free(allocation);
	owned->out_of_memory = true;
	return NULL;
}

static char *keep_copy(struct owned_inspection *owned, const char *text)
{
	return text ? keep(owned, strdup(text)) : NULL;
}

/* The first of the gravest troubles is the one that is told. */
#define report(owned, new_status, ...)                                      \
	do {                                                                \
		if ((owned)->shown.status < (new_status)) {                 \
			(owned)->shown.status = (new_status);               \
			reason_format(&(owned)->shown.reason, __VA_ARGS__); \
		}                                                           \
	} while (0)

static int read_static(const struct inspection_target *target, uint64_t address, uint64_t *ret)
{
	return memory_read_pointer(target->memory, target->load_bias + address, ret);
}

static int append_argument(const struct inspection_target *target, uint64_t address,
			   struct buffer *joined, struct agent_arguments *agents)
{
	_cleanup_(buffer_deinit) struct buffer word = {0};
	bool has_room = joined->size <= ARGUMENTS_TEXT_LIMIT;
	int error = memory_read_string(target->memory, address,
				       has_room ? ARGUMENTS_TEXT_LIMIT : AGENT_OPTION_PREFIX_LIMIT,
				       &word);

	if (error)
		return error;
	agents->count += agent_option_is(word.data);

	const char *xrun = text_after(word.data, "-Xrun");

	if (xrun && !*agents->first_xrun)
		snprintf(agents->first_xrun, sizeof(agents->first_xrun), "%.*s",
			 (int)strcspn(xrun, ":"), xrun);
	if (has_room)
		buffer_printf(joined, "%s%s", joined->size ? " " : "", word.data);
	return 0;
}

/* Joins one of the arrays of HotSpot's class Arguments. */
static int read_array(const struct inspection_target *target, uint64_t array_static,
		      uint64_t count_static, struct agent_arguments *agents, struct buffer *joined)
{
	uint64_t array = 0;
	uint32_t count = 0;
	int error =
		memory_read(target->memory, target->load_bias + count_static, &count, sizeof(count))
			?: read_static(target, array_static, &array);

	if (error || count > ARGUMENT_LIMIT)
		return error ?: -E2BIG;
	for (uint32_t i = 0; !error && i < count; i++) {
		uint64_t address;

		error = memory_read_pointer(target->memory, array + i * sizeof(address), &address)
				?: append_argument(target, address, joined, agents);
	}
	if (joined->size > ARGUMENTS_TEXT_LIMIT) {
		joined->size = ARGUMENTS_TEXT_LIMIT;
		buffer_append_string(joined, TEXT_CUT_MARK);
	}
	return error;
}

static int read_arguments(const struct inspection_plan *plan,
			  const struct inspection_target *target, struct owned_inspection *owned,
			  struct agent_arguments *ret)
{
	_cleanup_(buffer_deinit) struct buffer arguments = {0}, flags = {0}, command = {0};
	const struct argument_statics *statics = &plan->facts.arguments;
	struct jvm_description *description = &owned->shown.description;
	struct agent_arguments agents = {0}, ignored = {0};
	uint64_t text = 0;
	int error = read_array(target, statics->args, statics->arg_count, &agents, &arguments);

	error = error ?: read_array(target, statics->flags, statics->flag_count, &ignored, &flags);
	error = error ?: read_static(target, statics->java_command, &text);
	if (!error && text)
		error = memory_read_string(target->memory, text, ARGUMENTS_TEXT_LIMIT, &command);
	if (error)
		return error;
	description->arguments = keep(owned, buffer_take_string(&arguments));
	description->flags = flags.size ? keep(owned, buffer_take_string(&flags)) : NULL;
	description->java_command = text ? keep(owned, buffer_take_string(&command)) : NULL;
	*ret = agents;
	return 0;
}

static void walk_from(struct walk *walk, uint64_t head, int (*follow)(struct walk *, uint64_t))
{
	uint64_t node = 0;

	/* An unaligned node makes the walk fail, as a head that cannot be read must. */
	if (head)
		follow(walk, read_static(walk->target, head, &node) == 0 ? node : 1);
}

/* Envs come first, as the JVM adds an attached agent's node after that agent made its env. */
static void walk_lists(struct walk *walk, const struct list_heads *heads)
{
	walk_from(walk, heads->envs, walk_envs);
	walk_from(walk, heads->agents, walk_agents);

	size_t agent_count = walk->agents.count;

	walk_from(walk, heads->xrun, walk_agents);
	for (size_t i = agent_count; i < walk->agents.count; i++)
		walk->agents.items[i].entry = ENTRY_JVM_ON_LOAD;
}

/* Whether each item of `part` is in `whole`, in the same order. Both have an `address`. */
#define is_within(part, whole)                                                         \
	({                                                                             \
		size_t matched_ = 0;                                                   \
		array_for_each(item_, whole)                                           \
			matched_ += matched_ < (part)->count &&                        \
				    (part)->items[matched_].address == item_->address; \
		matched_ == (part)->count;                                             \
	})

/* What is added meanwhile does not matter to a caller whose probes see it. */
static bool has_only_grown(const struct walk *before, const struct walk *walk)
{
	return walk->target->is_probed && is_within(&before->agents, &walk->agents) &&
	       is_within(&before->envs, &walk->envs);
}

/* The JVM runs on while we read. Returns whether two walks in a row agreed. */
static bool walk_until_agreed(struct walk *walk, const struct list_heads *heads)
{
	walk_lists(walk, heads);
	for (int attempt = 1; attempt < WALK_ATTEMPTS; attempt++) {
		_cleanup_(walk_deinit) struct walk before =
			take_value(*walk, ((struct walk){walk->plan, walk->target}));

		walk_lists(walk, heads);
		if ((walk->fingerprint == before.fingerprint || has_only_grown(&before, walk)) &&
		    walk->agent_error == before.agent_error && walk->env_error == before.env_error)
			return true;
	}
	return false;
}

static void reverse_agents(struct walk *walk)
{
	struct agent_node *items = walk->agents.items;

	for (size_t low = 0, high = walk->agents.count; low + 1 < high; low++) {
		high--;
		items[high] = take_value(items[low], items[high]);
	}
}

/* Before JDK 21 no node says that it was attached, but those of the arguments come first. */
static void find_attached(struct walk *walk, size_t from_arguments)
{
	array_for_each(agent, &walk->agents)
		if (agent->entry == ENTRY_JVM_ON_LOAD && from_arguments)
			from_arguments--;
	for (size_t i = from_arguments; i < walk->agents.count; i++)
		if (walk->agents.items[i].entry == ENTRY_ON_LOAD)
			walk->agents.items[i].entry = ENTRY_ON_ATTACH;
}

static const char *flaw_of(int error)
{
	switch (error) {
	case -ELOOP:
		return "is cyclic";
	case -E2BIG:
		return "is too long";
	case -EFAULT:
		return "points to no memory";
	case -ENODATA:
		return "could not be read";
	case -ENOENT:
		return "names a library that is not mapped";
	default:
		return "is not laid out as in this JDK release";
	}
}

static void check_list(struct owned_inspection *owned, const char *noun, uint64_t head, int error)
{
	if (!head)
		report(owned, INSPECTION_PARTIAL,
		       "libjvm has no symbol for its %s list, and neither its code nor its memory "
		       "shows one; install its debug symbols",
		       noun);
	else if (error)
		report(owned, INSPECTION_PARTIAL, "the %s list %s", noun, flaw_of(error));
}

static void check_agents(struct owned_inspection *owned, const struct walk *walk,
			 size_t from_arguments)
{
	size_t at_start = 0;

	array_for_each(agent, &walk->agents) {
		at_start += agent->entry != ENTRY_ON_ATTACH;
		if (!agent->library)
			report(owned, INSPECTION_PARTIAL, "an agent record has no library");
	}
	if (at_start < from_arguments)
		report(owned, INSPECTION_PARTIAL, "its arguments name %zu agents, but its list %zu",
		       from_arguments, at_start);
}

static int64_t clock_origin_ns(const struct walk *walk)
{
	uint64_t origin = 0;

	if (!walk->plan->clock_origin || !walk->target->wall_offset_ns ||
	    read_static(walk->target, walk->plan->clock_origin, &origin) != 0 || origin >> 61)
		return UNKNOWN;
	return origin + walk->target->wall_offset_ns;
}

static bool is_span(int64_t span_ns)
{
	return span_ns > 0 && span_ns >> 60 == 0;
}

static struct recovered_startup describe_agent(struct owned_inspection *owned,
					       const struct agent_node *agent, int64_t origin_ns)
{
	char *options = keep_copy(owned, agent->options);
	struct recovered_startup startup = {
		.node = agent->address,
		.library = {.handle = agent->handle,
			    .path = agent->is_static ? NULL
						     : keep_copy(owned, agent->library->path),
			    .name = agent->is_java ? INSTRUMENT_NAME
						   : keep_copy(owned, agent->name),
			    .statically_linked = agent->is_static},
		.entry = agent->entry,
		.time_ns = origin_ns != UNKNOWN && is_span(agent->time_ns)
				   ? origin_ns + agent->time_ns
				   : UNKNOWN,
		.duration_ns = is_span(agent->duration_ns) ? agent->duration_ns : UNKNOWN,
	};

	/* As it learns the JPLISAgent, the JVM splits "JAR=OPTIONS" and names the node by the
	 * jar. */
	if (agent->jplis)
		startup.jar = keep_copy(owned, agent->name);
	else if (agent->is_java)
		startup.jar = strsep(&options, "=") ?: "";
	startup.options = options;
	return startup;
}

static void publish_agents(struct owned_inspection *owned, const struct walk *walk)
{
	/* The JVM starts -Xrun libraries after all other agents of its arguments. */
	static const enum entry_point order[] = {ENTRY_ON_LOAD, ENTRY_JVM_ON_LOAD, ENTRY_ON_ATTACH};
	struct recovered_startup *startups =
		keep(owned, calloc(walk->agents.count + 1, sizeof(*startups)));
	struct recovered_state *state = &owned->shown.state;
	int64_t origin_ns = clock_origin_ns(walk);

	state->startups = startups;
	for (size_t i = 0; startups && i < ARRAY_SIZE(order); i++)
		array_for_each(agent, &walk->agents)
			if (agent->entry == order[i] && agent->library)
				startups[state->startup_count++] =
					describe_agent(owned, agent, origin_ns);
}

static void publish_envs(struct owned_inspection *owned, const struct walk *walk)
{
	size_t count = walk->envs.count;
	_cleanup_free_ struct env_owner *owners = calloc(count + 1, sizeof(*owners));
	struct recovered_env *envs = keep(owned, calloc(count + 1, sizeof(*envs)));

	if (!owners || !envs || find_env_owners(walk, owners) != 0) {
		owned->out_of_memory = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		envs[i] = (struct recovered_env){
			.address = walk->envs.items[i].address,
			.version = walk->envs.items[i].version,
			.owner = owners[i].agent && owners[i].agent->library
					 ? owners[i].agent->address
					 : 0,
			.library_path = keep_copy(owned, owners[i].library ? owners[i].library->path
									   : NULL),
		};
	owned->shown.state.envs = envs;
	owned->shown.state.env_count = count;
}

/* `arguments` is NULL if they could not be read. */
static void read_lists(const struct inspection_plan *plan, const struct inspection_target *target,
		       const struct agent_arguments *arguments, struct owned_inspection *owned)
{
	const struct agent_layout *layout = &plan->facts.release->agent;
	_cleanup_(walk_deinit) struct walk walk = {plan, target};
	struct list_heads heads = plan->heads;

	if (!heads.agents || !heads.envs)
		scan_for_heads(plan, target, arguments ? arguments->first_xrun : NULL, &heads);
	/* Without the arguments, these nodes would not tell start-up from attach. */
	if (!arguments && layout->dynamic == NO_FIELD)
		heads.agents = heads.xrun = 0;

	bool agreed = walk_until_agreed(&walk, &heads);

	if (!agreed)
		report(owned, INSPECTION_PARTIAL,
		       "its agents kept changing while they were read; try again");
	if (plan->lists == AGENT_LIST_NEWEST_FIRST)
		reverse_agents(&walk);
	if (arguments && layout->dynamic == NO_FIELD)
		find_attached(&walk, arguments->count);
	check_list(owned, "agent", heads.agents, walk.agent_error);
	check_list(owned, "env", heads.envs, walk.env_error);
	check_agents(owned, &walk, arguments ? arguments->count : 0);
	owned->out_of_memory |= walk.agent_error == -ENOMEM || walk.env_error == -ENOMEM;
	owned->shown.maps_outdated = walk.agent_error == -ENOENT;
	owned->shown.envs_complete = agreed && heads.envs && !walk.env_error;
	publish_agents(owned, &walk);
	publish_envs(owned, &walk);
}

/* The heap is made after the arguments are parsed and every Agent_OnLoad has returned. */
static int read_started(const struct inspection_plan *plan, const struct inspection_target *target,
			bool *ret)
{
	uint64_t word = 0;
	int error = read_static(target, plan->facts.heap ?: plan->facts.arguments.args, &word);

	*ret = word || !plan->facts.heap;
	return error;
}

static void read_jvm(const struct inspection_plan *plan, const struct inspection_target *target,
		     struct owned_inspection *owned)
{
	const struct libjvm_facts *facts = &plan->facts;
	struct agent_arguments arguments = {0};
	bool started = false;
	int error = read_started(plan, target, &started);

	if (!error) {
		int argument_error = read_arguments(plan, target, owned, &arguments);

		if (argument_error)
			report(owned, INSPECTION_PARTIAL, "its arguments %s",
			       argument_error == -E2BIG ? "are too many" : "cannot be read");
		read_lists(plan, target, argument_error ? NULL : &arguments, owned);
	}
	/* Whatever went wrong, a JVM that ended meanwhile explains it. */
	if (!error && owned->shown.status != INSPECTION_OK)
		error = read_started(plan, target, &(bool){false});
	if (error) {
		report(owned, INSPECTION_UNREADABLE, "%s",
		       error == -ESRCH ? "it ended while it was read"
				       : "its memory cannot be read");
	} else if (!started) {
		owned->shown.status = INSPECTION_STARTING;
		reason_format(&owned->shown.reason,
			      "the JVM is still starting, or was never created");
		/* They may be half parsed. */
		if (!owned->shown.description.java_command)
			owned->shown.description.arguments = NULL;
	} else if (release_is_too_new(facts->major)) {
		report(owned, INSPECTION_PARTIAL,
		       "JDK %d is newer than this jvmsnoop, and was read as if it were JDK %d",
		       facts->major, RELEASE_NEWEST);
	}
}

int inspect(struct inspection_plan *plan, const struct inspection_target *target,
	    struct inspection **ret)
{
	struct owned_inspection *owned = calloc(1, sizeof(*owned));

	if (!owned)
		return -ENOMEM;
	owned->shown.description.name = keep_copy(owned, plan->facts.name);
	owned->shown.description.version = keep_copy(owned, plan->facts.version);

	size_t swapped = memory_swapped_reads(target->memory);

	read_jvm(plan, target, owned);
	/* This explains whatever else seemed wrong. */
	if (memory_swapped_reads(target->memory) != swapped &&
	    owned->shown.status != INSPECTION_STARTING) {
		owned->shown.status = MAX(owned->shown.status, INSPECTION_PARTIAL);
		reason_format(&owned->shown.reason,
			      "part of its memory is swapped out, and could not be read");
	}
	if (owned->out_of_memory) {
		inspection_free(&owned->shown);
		return -ENOMEM;
	}
	*ret = &owned->shown;
	return 0;
}

/* A time namespace shifts the monotonic clock. A kernel without them has no such link. */
static bool shares_our_clock(const struct process *process)
{
	struct stat ours, theirs;

	return stat("/proc/self/ns/time", &ours) < 0 ||
	       (fstatat(process->dir_fd, "ns/time", &theirs, 0) == 0 &&
		ours.st_ino == theirs.st_ino);
}

int inspect_process(struct inspection_plan *plan, const struct process *process,
		    const struct memory *memory, uint64_t load_bias, struct maps *maps,
		    bool is_probed, struct inspection **ret)
{
	struct inspection_target target = {memory, maps, load_bias, .is_probed = is_probed};

	if (plan->clock_origin && shares_our_clock(process))
		target.wall_offset_ns = clock_wall_offset_ns(CLOCK_MONOTONIC);
	for (int attempt = 1;; attempt++) {
		_cleanup_(inspection_freep) struct inspection *inspection = NULL;
		struct maps newer;
		int error = inspect(plan, &target, &inspection);

		if (error)
			return error;
		if (!inspection->maps_outdated || attempt == MAPS_ATTEMPTS ||
		    maps_read(process, &newer) != 0) {
			*ret = take_ptr(inspection);
			return 0;
		}
		maps_deinit(maps);
		*maps = newer;
	}
}

void inspection_free(struct inspection *inspection)
{
	if (!inspection)
		return;

	struct owned_inspection *owned = container_of(inspection, struct owned_inspection, shown);

	array_for_each(allocation, &owned->allocations)
		free(*allocation);
	array_deinit(&owned->allocations);
	free(owned);
}
