#include "store/role.h"

#include "event/gap.h"
#include "util/array.h"
#include "util/hash.h"

static const struct rule {
	enum role role;
	const char *key_fields[3];
} rules[EVENT_COUNT] = {
	[EVENT_jvm_process] = {ROLE_IDENTITY},
	[EVENT_jvm_information] = {ROLE_IDENTITY},
	[EVENT_gc_configuration] = {ROLE_IDENTITY},
	[EVENT_java_agent] = {ROLE_STATE, {"agentId"}},
	[EVENT_native_agent] = {ROLE_STATE, {"agentId"}},
	[EVENT_agent_library] = {ROLE_STATE, {"libraryId"}},
	[EVENT_finding] = {ROLE_STATE, {"rule"}},
	[EVENT_jvm_exit] = {ROLE_STATE},
	[EVENT_agent_file] = {ROLE_FACT, {"agentId", "libraryId", "path"}},
	[EVENT_transform_total] = {ROLE_FACT, {"agentId"}},
	[EVENT_malloc_tag] = {ROLE_FACT, {"tag", "source"}},
	[EVENT_named_allocator] = {ROLE_FACT, {"name", "agentId"}},
};

struct jvmsnoop_value event_field(enum event_id id, const struct jvmsnoop_value *values,
				  const char *name)
{
	int index = event_field_index(&event_types[id], name);

	return index < 0 ? (struct jvmsnoop_value){0} : values[index];
}

static uint64_t hash_value(uint64_t hash, struct jvmsnoop_value value)
{
	int64_t number = value_as_integer(value);

	if (value.kind == JVMSNOOP_STRING)
		return hash_bytes(hash, value.string, value.size + 1);
	return hash_bytes(hash, &number, sizeof(number));
}

static uint64_t seed_of(enum event_id id)
{
	return hash_value(HASH_SEED, value_integer(id));
}

static uint64_t key_of_env(uint64_t address)
{
	return hash_value(seed_of(EVENT_env_create), value_integer(address));
}

static struct rule rule_of_gap(const struct gap_event *event)
{
	struct gap gap = gap_from_event(event);

	if (gap.scope != GAP_OF_ONE_JVM)
		return (struct rule){ROLE_HISTORY};
	/* Its length and count are filled in when it is over. */
	if (gap.reason == GAP_DISK_FULL)
		return (struct rule){ROLE_STATE, {"startTime"}};
	if (gap.reason == GAP_LATE_START || gap.reason == GAP_UNSUPPORTED)
		return (struct rule){ROLE_FACT, {"reason", "detail"}};
	return (struct rule){ROLE_HISTORY};
}

struct standing standing_of(enum event_id id, const struct jvmsnoop_value *values)
{
	if (id == EVENT_env_create || id == EVENT_env_dispose)
		return (struct standing){
			id == EVENT_env_create ? ROLE_FACT : ROLE_RELEASE,
			key_of_env(value_as_integer(event_field(id, values, "address")))};

	const struct rule rule = id == EVENT_gap ? rule_of_gap((const void *)values) : rules[id];
	uint64_t key = seed_of(id);

	for (size_t i = 0; i < ARRAY_SIZE(rule.key_fields) && rule.key_fields[i]; i++)
		key = hash_value(key, event_field(id, values, rule.key_fields[i]));
	return (struct standing){rule.role, key};
}
