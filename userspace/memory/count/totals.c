#include "memory/count/totals.h"

#include <inttypes.h>

#include "util/file.h"
#include "util/text.h"

#define ROW_LIMIT (MALLOC_SUMS + MALLOC_TAGS)

struct draft {
	const struct libraries *libraries;
	const struct jvm_counts *counts;
	int64_t now_ns;
	struct malloc_row rows[ROW_LIMIT];
	size_t count;
	char names[MALLOC_KEYS][MALLOC_NAME_SIZE];
};

void totals_deinit(struct totals *totals)
{
	array_for_each(past, &totals->past)
		free(past->name);
	array_deinit(&totals->past);
}

static int64_t read_resident_bytes(const struct process *process)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const char *second =
		file_read_at(process->dir_fd, "statm", 256, &text) ? NULL : strchr(text.data, ' ');

	return second ? strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

void totals_sample(struct totals *totals, const struct libraries *libraries)
{
	nmt_samples_take(&(struct nmt_request){&totals->nmt, libraries}, 1);
	totals_sample_resident(totals, libraries);
}

void totals_sample_resident(struct totals *totals, const struct libraries *libraries)
{
	const struct counted_jvm *jvm = libraries->jvm;
	struct malloc_report *report = &totals->report;
	struct jvm_access access;

	if (!libraries->files.count || !tracer_access(jvm->identity, &access))
		return;
	if (jvm->options->mode != MALLOC_LIVE || !jvm->counts)
		return;

	int64_t resident_bytes = read_resident_bytes(access.process);

	if (!resident_bytes)
		return;
	totals->first_resident_bytes = totals->first_resident_bytes ?: resident_bytes;
	report->resident_growth_bytes = report->unaccounted_bytes =
		resident_bytes - totals->first_resident_bytes;
	report->resident_time_ns = clock_wall_ns();
	/* What the keyed sums hold is under a tag too, or may be. */
	for (size_t i = 0; i < KEY_SUM(0); i++)
		report->unaccounted_bytes -= jvm->counts->sums[i].live_bytes;
}

static double coverage_of(const struct draft *draft, size_t index)
{
	const struct counted_file *file = &draft->libraries->files.items[index];
	int64_t armed_ns = file_armed_ns(&draft->counts->files[index], draft->now_ns);

	return MIN((double)MAX(armed_ns - file->armed_before_ns, 0) /
			   MAX(draft->now_ns - file->since_ns, 1),
		   1);
}

/* Sums of one name are added up. They are as well covered as the worst of them. */
static void add_sum(struct draft *draft, size_t index, struct malloc_totals with)
{
	const struct malloc_sum *sum = &draft->counts->sums[index];
	size_t i = 0;

	while (i < draft->count && (draft->rows[i].totals.source != with.source ||
				    !text_equals(draft->rows[i].totals.name, with.name)))
		i++;

	struct malloc_totals *row = &draft->rows[i].totals;

	if (i == draft->count)
		draft->rows[draft->count++].totals = with;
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

	array_for_each(file, &draft->libraries->files) {
		if (!file->sites->has_named_api)
			continue;
		coverage = MIN(coverage, coverage_of(draft, file - draft->libraries->files.items));
		*ret_path = *ret_path ?: file->path;
	}
	return coverage;
}

static void add_keyed(struct draft *draft, size_t index, const struct env_owner *owner)
{
	const struct jvm_counts *counts = draft->counts;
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

static void add_probed(struct draft *draft, const struct counted_envs *envs)
{
	const struct libraries *libraries = draft->libraries;
	const struct counted_jvm *jvm = libraries->jvm;
	const struct nmt_layout *layout = &libraries->libjvm->analysis.nmt;

	for (size_t tag = 0; tag < layout->tag_count; tag++)
		add_sum(draft, tag,
			(struct malloc_totals){SOURCE_PROBES, layout->names[tag],
					       .coverage = coverage_of(draft, 0)});
	for (size_t i = 0; i < libraries->files.count; i++) {
		const struct counted_file *file = &libraries->files.items[i];

		/* One that cannot be probed, such as libc, has a gap, and is no part of a sum. */
		if (file->name && file->sites->count > 0)
			add_sum(draft, FILE_SUM(i),
				(struct malloc_totals){
					SOURCE_ALLOCATOR, file->name, file->path,
					jvm->listener->agent_of_library(jvm->identity, file->path),
					.coverage = coverage_of(draft, i)});
	}
	for (size_t i = 0; i < MALLOC_KEYS; i++)
		add_keyed(draft, i, &envs->owners[i]);
}

static void keep_those_in_use(struct draft *draft, bool is_live)
{
	size_t count = take_value(draft->count, 0);

	for (size_t i = 0; i < count; i++) {
		struct malloc_totals row = draft->rows[i].totals;

		row.agent_id = MAX(row.agent_id, 0);
		if (!is_live)
			row.live_count = row.live_bytes = row.untracked = UNKNOWN;
		if (row.calls)
			draft->rows[draft->count++].totals = row;
	}
}

static struct past_row *find_past(const struct totals *totals, enum malloc_source source,
				  const char *name)
{
	return array_find(past, &totals->past,
			  past->source == source && text_equals(past->name, name));
}

/* A tag that has been emptied stays, or its last figure would seem current. */
static void add_nmt(struct draft *draft, const struct totals *totals)
{
	const struct nmt_layout *layout = &draft->libraries->libjvm->analysis.nmt;

	for (size_t tag = 0; totals->nmt.wall_ns && tag < layout->tag_count; tag++)
		if (totals->nmt.counters[tag].bytes || totals->nmt.counters[tag].mapped_bytes > 0 ||
		    find_past(totals, SOURCE_NMT, layout->names[tag]))
			draft->rows[draft->count++].totals =
				nmt_totals(layout, totals->nmt.counters, tag, 1);
}

static int note_growth(struct totals *totals, const struct malloc_totals *row, int64_t *ret)
{
	*ret = row->source == SOURCE_NMT ? UNKNOWN : row->live_bytes;
	if (row->live_bytes == UNKNOWN)
		return 0;

	struct past_row *past = find_past(totals, row->source, row->name);

	if (past) {
		*ret = row->live_bytes - take_value(past->live_bytes, row->live_bytes);
		return 0;
	}
	past = array_append(&totals->past);
	if (!past)
		return -ENOMEM;
	*past = (struct past_row){row->source, .live_bytes = row->live_bytes};
	return text_replace(&past->name, row->name);
}

static void report_refusals(struct totals *totals, struct counted_jvm *jvm)
{
	int64_t refused = jvm->counts->blocks_refused;

	if (refused > totals->told_blocks)
		counted_jvm_gap(jvm, GAP_MAP_FULL,
				refused - take_value(totals->told_blocks, refused),
				"some blocks are not tracked, so the bytes in use "
				"are too low; raise --live-blocks");
	if (jvm->counts->keys_refused && !take_value(totals->told_keys, true))
		counted_jvm_gap(jvm, GAP_MAP_FULL, UNKNOWN,
				"only %d JVMTI envs and libraries are counted separately",
				MALLOC_KEYS);
}

void totals_send(struct totals *totals, const struct libraries *libraries,
		 const struct counted_envs *envs, int64_t now_ns, int64_t wall_ns, bool is_final)
{
	struct counted_jvm *jvm = libraries->jvm;
	struct draft draft = {libraries, jvm->counts, now_ns};
	struct malloc_report report = totals->report;
	_cleanup_(buffer_deinit) struct buffer unmatched = {0};
	/* NMT cannot be read once the JVM has ended, and then only the table repeats it. */
	bool is_nmt_new =
		take_value(totals->told_nmt_wall_ns, totals->nmt.wall_ns) != totals->nmt.wall_ns;

	if (jvm->counts) {
		report_refusals(totals, jvm);
		add_probed(&draft, envs);
		keep_those_in_use(&draft, jvm->options->mode == MALLOC_LIVE);
		report.coverage = coverage_of(&draft, 0);
		report.cost_ns = jvm->counts->spent_ns + jvm->counts->charged_ns +
				 jvm->counts->burst.spent_ns;
		report.price_ns = jvm->counts->emulated_price_ns;
	}
	add_nmt(&draft, totals);
	for (struct malloc_row *row = draft.rows; row < draft.rows + draft.count; row++) {
		bool is_nmt = row->totals.source == SOURCE_NMT;
		const struct observation seen = {OBSERVED_MALLOC_TOTALS,
						 is_nmt ? totals->nmt.wall_ns : wall_ns,
						 .totals = row->totals};

		counted_jvm_check(jvm, note_growth(totals, &row->totals, &row->growth_bytes));
		if (!is_nmt || is_nmt_new)
			counted_jvm_check(jvm, jvm->listener->observe(jvm->identity, &seen));
	}
	libraries_describe_unmatched(libraries, &unmatched);
	report.unmatched = unmatched.size ? buffer_string(&unmatched) : NULL;
	report.rows = draft.rows;
	report.count = draft.count;
	report.time_ns = wall_ns;
	report.is_final = is_final;
	counted_jvm_check(jvm, jvm->listener->report(jvm->listener, jvm->identity->pid, &report));
}
