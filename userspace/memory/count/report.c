/* Turns a JVM's counts into rows: one per tag in use, and one per allocator's name. */
#include <inttypes.h>

#include "hotspot/memory/jdk_libraries.h"
#include "memory/count/internal.h"
#include "util/file.h"
#include "util/text.h"

#define ROW_LIMIT (MALLOC_SUMS + MALLOC_TAGS)

struct draft {
	struct malloc_counter *counter;
	struct counted_jvm *jvm;
	int64_t now_ns;
	struct malloc_totals rows[ROW_LIMIT];
	size_t count;
	char names[MALLOC_KEYS][MALLOC_NAME_SIZE];
};

static int64_t read_resident_bytes(const struct process *process)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const char *second =
		file_read_at(process->dir_fd, "statm", 256, &text) ? NULL : strchr(text.data, ' ');

	return second ? strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

void report_sample(const struct malloc_counter *counter, struct counted_jvm *jvm)
{
	_cleanup_(memory_deinit) struct memory memory = MEMORY_NONE;
	struct jvm_access access;

	if (!jvm->files.count || !tracer_access(jvm->identity, &access))
		return;

	const struct nmt_layout *layout = jvm->files.items[0].plan->nmt;

	if (layout && memory_open(access.process, &memory) == 0 &&
	    nmt_read(layout, &memory, access.load_bias, jvm->nmt) == 0)
		jvm->nmt_wall_ns = clock_wall_ns();
	if (counter->options->mode != MALLOC_LIVE || !jvm->counts)
		return;

	int64_t resident_bytes = read_resident_bytes(access.process);

	if (!resident_bytes)
		return;
	jvm->first_resident_bytes = jvm->first_resident_bytes ?: resident_bytes;
	jvm->resident_growth_bytes = jvm->unaccounted_bytes =
		resident_bytes - jvm->first_resident_bytes;
	jvm->resident_wall_ns = clock_wall_ns();
	/* What the keyed sums hold is under a tag too, or may be. */
	for (size_t i = 0; i < KEY_SUM(0); i++)
		jvm->unaccounted_bytes -= jvm->counts->sums[i].live_bytes;
}

/* Java agents share one library, and the envs of no known library have no name at all. */
static int name_owner(struct malloc_counter *counter, struct counted_jvm *jvm,
		      struct env_owner *owner, const char *library)
{
	const char *name =
		library ? libraries_name_of(counter, jvm, library) ?: text_basename(library)
			: "JVMTI Allocate";
	char numbered[64];

	if (owner->agent_id && (!library || text_equals(name, PACKAGE_OF_JAVA_AGENTS))) {
		snprintf(numbered, sizeof(numbered), "%s (agent %" PRId64 ")", name,
			 owner->agent_id);
		name = numbered;
	}
	return text_replace(&owner->path, library) ?: text_replace(&owner->name, name);
}

void report_name_envs(struct malloc_counter *counter, struct counted_jvm *jvm)
{
	for (size_t i = 0; jvm->counts && i < MALLOC_KEYS; i++) {
		uint64_t key = jvm->counts->keys[i];
		struct env_owner *owner = &jvm->owners[i];
		const char *library = NULL;

		if (key <= KEY_RETIRED || key & KEY_HANDLE_BIT || (owner->agent_id && owner->path))
			continue;
		array_for_each(env, &jvm->envs)
			if (env->address == key)
				library = env->library;
		owner->agent_id =
			owner->agent_id ?: counter->listener->agent_of_env(jvm->identity, key);
		counter_check(counter, name_owner(counter, jvm, owner, library));
	}
}

static double coverage_of(const struct draft *draft, size_t index)
{
	const struct counted_file *file = &draft->jvm->files.items[index];
	int64_t armed_ns = file_armed_ns(&draft->jvm->counts->files[index], draft->now_ns);

	return MIN((double)armed_ns / MAX(draft->now_ns - file->since_ns, 1), 1);
}

static bool is_live(const struct draft *draft)
{
	return draft->counter->options->mode == MALLOC_LIVE;
}

/* Sums of one name are added up. They are as well covered as the worst of them. */
static void add_sum(struct draft *draft, size_t index, struct malloc_totals with)
{
	const struct malloc_sum *sum = &draft->jvm->counts->sums[index];
	struct malloc_totals *row = draft->rows;

	while (row < draft->rows + draft->count &&
	       (row->source != with.source || !text_equals(row->name, with.name)))
		row++;
	if (row == draft->rows + draft->count)
		draft->rows[draft->count++] = with;
	if (with.agent_id && row->agent_id != with.agent_id)
		row->agent_id = row->agent_id ? UNKNOWN : with.agent_id;
	row->coverage = MIN(row->coverage, with.coverage);
	row->calls += sum->calls;
	row->bytes += sum->bytes;
	row->live_count += sum->live_count;
	row->live_bytes += sum->live_bytes;
	row->untracked += sum->untracked;
}

/* The API's sums are counted in whichever files define it. */
static double named_api_coverage(const struct draft *draft, const char **ret_path)
{
	double coverage = 1;

	array_for_each(file, &draft->jvm->files) {
		if (!file->plan->sites.has_named_api)
			continue;
		coverage = MIN(coverage, coverage_of(draft, file - draft->jvm->files.items));
		*ret_path = *ret_path ?: file->path;
	}
	return coverage;
}

static void add_keyed(struct draft *draft, size_t index)
{
	const struct jvm_counts *counts = draft->jvm->counts;
	const struct env_owner *owner = &draft->jvm->owners[index];
	struct malloc_totals row = {SOURCE_ALLOCATOR, owner->name, owner->path,
				    .agent_id = owner->agent_id, .coverage = coverage_of(draft, 0)};

	if (counts->keys[index] & KEY_HANDLE_BIT) {
		row.name = draft->names[index];
		row.coverage = named_api_coverage(draft, &row.path);
		if (counts->names[index][0])
			memcpy(draft->names[index], counts->names[index], MALLOC_NAME_SIZE - 1);
		else
			snprintf(draft->names[index], MALLOC_NAME_SIZE, "named allocator %" PRId32,
				 (int32_t)counts->keys[index]);
	}
	if (row.name)
		add_sum(draft, KEY_SUM(index), row);
}

static void add_probed(struct draft *draft)
{
	const struct counted_jvm *jvm = draft->jvm;
	const struct nmt_layout *layout = jvm->files.items[0].plan->nmt;

	for (size_t tag = 0; layout && tag < layout->tag_count; tag++)
		add_sum(draft, tag,
			(struct malloc_totals){SOURCE_PROBES, layout->names[tag],
					       .coverage = coverage_of(draft, 0)});
	array_for_each(file, &jvm->files) {
		size_t index = file - jvm->files.items;

		if (file->name)
			add_sum(draft, FILE_SUM(index),
				(struct malloc_totals){
					SOURCE_ALLOCATOR, file->name, file->path,
					.agent_id = draft->counter->listener->agent_of_library(
						jvm->identity, file->path),
					.coverage = coverage_of(draft, index)});
	}
	for (size_t i = 0; i < MALLOC_KEYS; i++)
		add_keyed(draft, i);
}

static void keep_those_in_use(struct draft *draft)
{
	size_t count = take_value(draft->count, 0);

	for (struct malloc_totals *row = draft->rows; row < draft->rows + count; row++) {
		row->agent_id = MAX(row->agent_id, 0);
		if (!is_live(draft))
			row->live_count = row->live_bytes = row->untracked = UNKNOWN;
		if (row->calls)
			draft->rows[draft->count++] = *row;
	}
}

static struct past_row *find_past(const struct counted_jvm *jvm, enum malloc_source source,
				  const char *name)
{
	array_for_each(past, &jvm->past)
		if (past->source == source && text_equals(past->name, name))
			return past;
	return NULL;
}

/* A tag that has been emptied stays, or its last figure would stand. */
static void add_nmt(struct draft *draft)
{
	const struct counted_jvm *jvm = draft->jvm;
	const struct nmt_layout *layout = jvm->files.items[0].plan->nmt;

	for (size_t tag = 0; jvm->nmt_wall_ns && tag < layout->tag_count; tag++)
		if (jvm->nmt[tag].bytes || find_past(jvm, SOURCE_NMT, layout->names[tag]))
			draft->rows[draft->count++] = nmt_totals(layout, jvm->nmt, tag, 1);
}

static int note_growth(struct counted_jvm *jvm, const struct malloc_totals *row, int64_t *ret)
{
	*ret = row->source == SOURCE_NMT ? UNKNOWN : row->live_bytes;
	if (row->live_bytes == UNKNOWN)
		return 0;

	struct past_row *past = find_past(jvm, row->source, row->name);

	if (past) {
		*ret = row->live_bytes - take_value(past->live_bytes, row->live_bytes);
		return 0;
	}
	past = array_append(&jvm->past);
	if (!past)
		return -ENOMEM;
	*past = (struct past_row){row->source, .live_bytes = row->live_bytes};
	return text_replace(&past->name, row->name);
}

static const char *describe_arming_error(int error)
{
	if (error == -ETXTBSY)
		return "it was overwritten in place";
	if (error == -EXDEV)
		return "its probes did not take, as when it was copied up in an overlay, or closed";
	if (error == -EDQUOT)
		return "arming its probes alone would cost more than --malloc-budget";
	return strerror(-error);
}

/* A library that was closed (ESTALE) or a JVM that has ended shows in the coverage alone. */
static void report_losses(struct malloc_counter *counter, struct counted_jvm *jvm)
{
	const struct jvm_counts *counts = jvm->counts;
	int64_t refused = counts->blocks_refused;

	array_for_each(file, &jvm->files) {
		int error = counts->files[file - jvm->files.items].error;

		if (error && error != -ESTALE && error != -ESRCH &&
		    take_value(file->told_error, error) != error)
			counter_gap(counter, jvm, GAP_UNSUPPORTED, UNKNOWN,
				    "the allocations of %s are not counted: %s", file->path,
				    describe_arming_error(error));
	}
	if (refused > jvm->told_blocks)
		counter_gap(counter, jvm, GAP_MAP_FULL,
			    refused - take_value(jvm->told_blocks, refused),
			    "blocks are left out of the live bytes; raise --live-blocks");
	if (counts->keys_refused && !take_value(jvm->told_keys, true))
		counter_gap(counter, jvm, GAP_MAP_FULL, UNKNOWN,
			    "only %d JVMTI envs and named allocators are told apart", MALLOC_KEYS);
}

void report_send(struct malloc_counter *counter, struct counted_jvm *jvm, int64_t wall_ns,
		 bool is_final)
{
	const struct jvm_counts *counts = jvm->counts;

	if (!jvm->files.count)
		return;

	struct draft draft = {counter, jvm, counter->stopped_ns ?: clock_monotonic_ns()};
	struct malloc_row rows[ROW_LIMIT];
	struct malloc_report report = {
		.rows = rows,
		.is_final = is_final,
		.time_ns = wall_ns,
		.resident_time_ns = jvm->resident_wall_ns,
		.resident_growth_bytes = jvm->resident_growth_bytes,
		.unaccounted_bytes = jvm->unaccounted_bytes,
	};

	if (counts) {
		report_losses(counter, jvm);
		report_name_envs(counter, jvm);
		add_probed(&draft);
		keep_those_in_use(&draft);
		report.coverage = coverage_of(&draft, 0);
	}
	add_nmt(&draft);
	for (struct malloc_row *row = rows; report.count < draft.count; row++) {
		row->totals = draft.rows[report.count++];

		bool is_nmt = row->totals.source == SOURCE_NMT;
		const struct observation seen = {OBSERVED_MALLOC_TOTALS,
						 is_nmt ? jvm->nmt_wall_ns : wall_ns,
						 .totals = row->totals};

		counter_check(counter, note_growth(jvm, &row->totals, &row->growth_bytes));
		/* NMT cannot be read once the JVM has ended, and then only the table repeats it. */
		if (!is_nmt || jvm->nmt_wall_ns != jvm->told_nmt_wall_ns)
			counter_check(counter, counter->listener->observe(jvm->identity, &seen));
	}
	jvm->told_nmt_wall_ns = jvm->nmt_wall_ns;
	if (counts) {
		report.cost_ns = counts->spent_ns + counts->charged_ns;
		report.price_ns = counts->emulated_price_ns;
	}
	counter_check(counter,
		      counter->listener->report(counter->listener, jvm->identity->pid, &report));
}
