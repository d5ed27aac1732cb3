#include "summary/fold.h"

#include "util/cleanup.h"
#include "util/text.h"

#define MAX_TEXT 400
#define MAX_MARKS_OF_A_KIND 250
#define MALLOC_OVERHEAD 16
#define TOTALS_BLOCK_SIZE 1024
#define SITES_BLOCK_SIZE 4096

/* Shares are only promises, and few are used up. A report on very many JVMs needs small ones. */
#define SHARE_BYTES (128 << 10)
#define SMALL_SHARE_BYTES (16 << 10)
#define SMALL_SHARES_FROM_BYTES (256 << 20)
#define MAX_SHARES_BYTES (768 << 20)
#define MAX_BORROWED_BYTES (32 << 20)
#define MAX_BYTES_OF_A_JVM (8 << 20)

struct fold_block {
	struct fold_block *next;
	int64_t bytes[];
};

bool fold_budget_has_room(const struct fold_budget *budget)
{
	return budget->shares_bytes < MAX_SHARES_BYTES;
}

bool fold_has_room(const struct fold *fold)
{
	return fold->bytes <= fold->share_bytes ||
	       (fold->bytes <= MAX_BYTES_OF_A_JVM &&
		fold->budget->borrowed_bytes <= MAX_BORROWED_BYTES);
}

static size_t borrowed_bytes(const struct fold *fold)
{
	return fold->bytes - MIN(fold->bytes, fold->share_bytes);
}

void *fold_allocate(struct fold *fold, size_t size)
{
	struct fold_block *block = calloc(1, sizeof(*block) + size);

	if (!block) {
		fold->jvm.is_overfull = true;
		return NULL;
	}
	block->next = take_value(fold->blocks, block);
	fold->budget->borrowed_bytes -= borrowed_bytes(fold);
	fold->bytes += sizeof(*block) + size + MALLOC_OVERHEAD;
	fold->budget->borrowed_bytes += borrowed_bytes(fold);
	return block->bytes;
}

static const char *copy(struct fold *fold, const char *text)
{
	char *kept = text ? fold_allocate(fold, strlen(text) + 1) : NULL;

	return kept ? memcpy(kept, text, strlen(text) + 1) : NULL;
}

static const char *make_safe(struct buffer *safe, const char *text, size_t size)
{
	size_t kept = MIN(size, MAX_TEXT);

	while (kept < size && kept > MAX_TEXT - 3 && (text[kept] & 0xc0) == 0x80)
		kept--;
	text_append_escaped(safe, text, kept);
	if (kept < size)
		buffer_append_string(safe, TEXT_CUT_MARK);
	return buffer_string(safe);
}

const char *fold_text(struct fold *fold, const char *text, size_t size)
{
	_cleanup_(buffer_deinit) struct buffer safe = {0};

	return copy(fold, make_safe(&safe, text, size));
}

bool fold_text_equals(const char *kept, struct jvmsnoop_value value)
{
	_cleanup_(buffer_deinit) struct buffer safe = {0};

	if (!kept || value.kind != JVMSNOOP_STRING)
		return !kept && value.kind != JVMSNOOP_STRING;
	if (value.size <= MAX_TEXT && !strchr(kept, '\\') && strlen(kept) == value.size)
		return memcmp(kept, value.string, value.size) == 0;
	return text_equals(kept, make_safe(&safe, value.string, value.size));
}

void fold_keep(struct fold *fold, const char **slot, struct jvmsnoop_value value)
{
	if (value.kind == JVMSNOOP_STRING && !fold_text_equals(*slot, value))
		*slot = fold_text(fold, value.string, value.size) ?: *slot;
}

int64_t fold_number(struct jvmsnoop_value value)
{
	int64_t number = value_as_integer(value);

	return number < 0 ? UNKNOWN : MIN(number, SUMMARY_MAX_NUMBER);
}

int64_t summary_sum(int64_t a, int64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? MAX(a, b) : MIN(a + b, SUMMARY_MAX_NUMBER);
}

struct mark *fold_mark(struct fold *fold, enum mark_kind kind, struct jvmsnoop_value start,
		       struct jvmsnoop_value duration, struct jvmsnoop_value text)
{
	bool is_own = fold->mark_count < fold->budget->own_marks;
	bool fits = (is_own || fold->budget->marks_left > 0) &&
		    fold->mark_counts[kind] < MAX_MARKS_OF_A_KIND;
	struct mark *mark =
		fits && fold_number(start) != UNKNOWN ? fold_allocate(fold, sizeof(*mark)) : NULL;

	if (!mark) {
		fold->jvm.marks_left_out++;
		return NULL;
	}
	fold->budget->marks_left -= !is_own;
	fold->mark_count++;
	fold->mark_counts[kind]++;
	mark->next = take_value(fold->jvm.marks, mark);
	mark->kind = kind;
	mark->start_ns = fold_number(start);
	mark->end_ns = fold_number(duration) == UNKNOWN
			       ? UNKNOWN
			       : summary_sum(mark->start_ns, fold_number(duration));
	fold_keep(fold, &mark->text, text);
	return mark;
}

struct fold *fold_new(const char *id, struct fold_budget *budget)
{
	struct fold *fold = malloc(sizeof(*fold));

	if (!fold)
		return NULL;
	*fold = (struct fold){
		.jvm = {.pid = UNKNOWN,
			.ns_pid = UNKNOWN,
			.start_ns = UNKNOWN,
			.first_ns = UNKNOWN,
			.last_ns = UNKNOWN,
			.exit_code = UNKNOWN,
			.signal = UNKNOWN,
			.tag_coverage = -1},
		.totals.block_size = TOTALS_BLOCK_SIZE,
		.identity = JFR_IDENTITY_UNKNOWN,
		.budget = budget,
		.bytes = sizeof(*fold),
		.share_bytes = budget->shares_bytes < SMALL_SHARES_FROM_BYTES ? SHARE_BYTES
									      : SMALL_SHARE_BYTES,
	};
	budget->shares_bytes += fold->share_bytes;
	fold->jvm.id = copy(fold, id);
	if (!fold->jvm.id)
		fold_free(take_ptr(fold));
	return fold;
}

void fold_forget_sites(struct fold *fold)
{
	struct folded_sites *sites = fold->sites;

	HASH_CLEAR(hh, sites->texts);
	arena_deinit(&sites->memory);
	sites->memory = (struct arena){.block_size = SITES_BLOCK_SIZE};
	fold->budget->sites_bytes -= take_value(sites->bytes, 0);
	for (int i = 0; i < SAMPLING_COUNT; i++) {
		array_deinit(&sites->report.sites[i]);
		sites->report.left_out[i] = 0;
	}
	sites->report.search = (struct leak_search){0};
}

void fold_free(struct fold *fold)
{
	if (!fold)
		return;
	if (fold->sites) {
		fold_forget_sites(fold);
		array_deinit(&fold->sites->past);
		free(fold->sites);
	}
	array_deinit(&fold->maybe_full_ids);
	HASH_CLEAR(hh, fold->envs);
	HASH_CLEAR(hh, fold->changed_classes);
	HASH_CLEAR(hh, fold->jvm.instances);
	arena_deinit(&fold->totals);
	while (fold->blocks)
		free(take_value(fold->blocks, fold->blocks->next));
	fold->budget->shares_bytes -= fold->share_bytes;
	fold->budget->borrowed_bytes -= borrowed_bytes(fold);
	free(fold);
}

const struct gap_group *jvm_summary_blind_gap(const struct jvm_summary *jvm)
{
	list_for_each(gap, jvm->gaps)
		if (gap->hides_agents && gap->reason != GAP_LATE_START)
			return gap;
	return NULL;
}

bool jvm_summary_is_late(const struct jvm_summary *jvm)
{
	list_for_each(gap, jvm->gaps)
		if (gap->reason == GAP_LATE_START)
			return true;
	return false;
}

bool gap_is_of_slow_probes(const struct gap_group *gap)
{
	return gap->reason == GAP_UNSUPPORTED && !gap->hides_agents && gap->detail &&
	       text_after(gap->detail, GAP_OF_SLOW_PROBES);
}

bool holder_is_unlisted_agent(const struct env_holder *holder)
{
	return !holder->is_anonymous && !(holder->agent && holder->agent->instances > 0);
}

bool jvm_summary_counts_live_envs(const struct jvm_summary *jvm)
{
	return !jvm->is_overfull && !jvm->is_unsupported && !jvm->has_unmended_gap;
}

bool jvm_summary_lists_live_agents(const struct jvm_summary *jvm)
{
	list_for_each(holder, jvm->holders)
		if (holder->is_anonymous && holder->activity.live_envs > 0)
			return false;
	return jvm_summary_counts_live_envs(jvm);
}

const struct doubt *jvm_summary_doubt(const struct jvm_summary *jvm)
{
	static const struct doubt
		overfull = {"it has too many events to sum up in full",
			    "Report on a shorter time, or read its events with jvmsnoop print."},
		unsupported =
			{"it could not be watched in full",
			 "Fix what coverage-gap names; jvmsnoop doctor says what can be watched."},
		lost = {"events were lost", "Fix what coverage-gap names, and record it again; "
					    "jvmsnoop ps lists the agents that it has now."},
		no_events =
			{"this recording has no agent events",
			 "Record it with jvmsnoop trace, or on JDK 21 or later with jdk.JavaAgent and jdk.NativeAgent on."},
		some_events =
			{"the recording has only some of its agent events",
			 "Record it with jvmsnoop trace, or with jdk.JavaAgent and jdk.NativeAgent on at the end of each chunk."},
		late = {"it started before it was watched", WATCH_FROM_START},
		stray_env = {"a JVMTI env has no known owner", WATCH_FROM_START},
		open_startup = {"an agent had not finished loading", WATCH_UNTIL_RETURN};
	const struct gap_group *gap = jvm_summary_blind_gap(jvm);

	if (jvm->is_overfull)
		return &overfull;
	if (gap)
		return gap->reason == GAP_UNSUPPORTED ? &unsupported : &lost;
	if (jvm->is_foreign && jvm->agent_events == AGENT_EVENTS_OFF && jvm->has_agent_events)
		return &some_events;
	if (jvm->is_foreign && !jvm->has_agent_events &&
	    (jvm->agent_events != AGENT_EVENTS_ON || jvm->agents))
		return &no_events;
	if (jvm->has_unknown_past)
		return &late;
	list_for_each(holder, jvm->holders)
		if (holder->is_anonymous)
			return &stray_env;
	list_for_each(agent, jvm->agents)
		if (agent->open_startups > 0 && agent->instances == 0)
			return &open_startup;
	return NULL;
}

struct agent *jvm_summary_agent_of(const struct jvm_summary *jvm, int64_t agent_id)
{
	struct agent_instance *instance = table_find(jvm->instances, agent_id);

	return instance ? instance->agent : NULL;
}

int jvm_summary_add_finding(struct jvm_summary *jvm, const struct finding *finding)
{
	struct arena *totals = &container_of(jvm, struct fold, jvm)->totals;
	struct finding *kept = arena_alloc(totals, sizeof(*kept));

	if (!kept || !finding->summary)
		return -ENOMEM;
	*kept = *finding;
	kept->summary = arena_copy(totals, finding->summary, strlen(finding->summary));
	kept->site =
		finding->site ? arena_copy(totals, finding->site, strlen(finding->site)) : NULL;
	if (!kept->summary)
		return -ENOMEM;
	if (finding->growth) {
		struct growth_evidence *growth = arena_alloc(totals, sizeof(*growth));

		if (!growth)
			return -ENOMEM;
		*growth = *finding->growth;
		kept->growth = growth;
	}
	LL_APPEND(jvm->findings, kept);
	return 0;
}
