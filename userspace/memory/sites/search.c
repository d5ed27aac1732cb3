#include "memory/sites/search.h"

#include "memory/sites/report.h"

/* The first bursts are small, so that they come soon: one learns where blocks are returned. */
#define FIRST_COST_NS (4 * NS_PER_MS)
#define FIRST_SAMPLING_NS (500 * NS_PER_MS)
#define DOUBLINGS 3
#define TAIL_FACTOR 3
#define FIRST_TOUCH_COST_NS (200 * NS_PER_US)
/* The search's share of the budget. Counting gets most of it back once the rounds are full. */
#define EARLY_SHARE 0.95
#define LATE_SHARE 0.4
#define SETTLING_NS NS_PER_S
/* Sampling page faults costs other processes a little, so rounds without a burst are spaced out. */
#define REST_NS (3 * NS_PER_S)

static struct counted_jvm *counted(const struct search *search)
{
	return search->jvm->libraries->jvm;
}

static struct burst_counts *counts_of(const struct search *search)
{
	return &counted(search)->counts->burst;
}

static struct round_counts *this_round(struct search *search)
{
	return &search->rounds[search->evidence.round % ROUND_LIMIT];
}

static void report(struct search *search, bool has_ended, int64_t wall_ns)
{
	_cleanup_(buffer_deinit) struct buffer missed = {0};
	struct counted_jvm *jvm = counted(search);
	struct search_progress told = {
		.has_ended = has_ended,
		.libraries = search_plan_describe(&search->plan, &missed),
		.missed = missed.size ? buffer_string(&missed) : NULL,
		.cost_ns = counts_of(search)->spent_ns - search->start_spent_ns,
		.detail =
			search->trouble.text[0] ? search->trouble.text
			: !search->has_bursts
				? "without uprobe_multi (Linux 6.10), only page faults are sampled"
				: NULL,
	};

	for (size_t i = 0; i < ROUND_LIMIT; i++) {
		told.bursts += search->rounds[i].bursts;
		told.blocks += search->rounds[i].blocks;
		told.touches += search->rounds[i].touches;
		told.sampled_ns += search->rounds[i].sampled_ns;
	}
	if (!told.detail && search->step == STEP_BURSTING && told.bursts < 2)
		told.detail =
			"more samples would exceed --malloc-budget, as the JVM uses little CPU time";
	counted_jvm_check(jvm,
			  jvm->listener->observe(jvm->identity,
						 &(struct observation){OBSERVED_LEAK_SEARCH,
								       wall_ns, .search = told}));
	blocks_add_up(&search->jvm->blocks);
	sites_report(search->jvm, SAMPLING_BURST, has_ended ? LAST_SITE_LIMIT : PERIODIC_SITE_LIMIT,
		     wall_ns);
}

struct search *search_new(struct sampled_jvm *jvm, const struct search_program *program,
			  bool has_bursts, bool is_glibc)
{
	struct search *search = malloc(sizeof(*search));

	if (!search)
		return NULL;
	*search = (struct search){jvm, program, has_bursts, {jvm->libraries, is_glibc}, {jvm}};
	search->start_spent_ns = counts_of(search)->spent_ns;
	report(search, false, clock_wall_ns());
	return search;
}

void search_free(struct search *search)
{
	malloc_watchdog_end_search(search->jvm->libraries->watchdog, counted(search)->index);
	search_plan_deinit(&search->plan);
	sampled_jvm_clear(search->jvm);
	free(search);
}

static void take_free(struct search *search, const struct sample *sample)
{
	struct blocks *blocks = &search->jvm->blocks;
	struct sampled_block *block = blocks_find(blocks, sample->address);
	int64_t tail_ns = counts_of(search)->sampling_end_ns;

	if (block && block->round == search->evidence.round && tail_ns &&
	    (int64_t)sample->time_ns > tail_ns)
		blocks_keep_freed(blocks, block, sample->time_ns);
	else if (block)
		evidence_refute(&search->evidence, block);
}

int search_take_sample(struct search *search, const struct sample *sample,
		       const struct stack_sample *stack)
{
	struct sample unowned = *sample;

	if (sample->kind != SAMPLE_TOUCH)
		search_plan_note_hit(&search->plan, sample->owner);
	if (sample->kind == SAMPLE_FREE)
		take_free(search, sample);
	if (sample->kind == SAMPLE_CALLER)
		search_plan_note_caller(&search->plan, sample->address);
	if (!stack || search->step != STEP_BURSTING)
		return 0;
	++*(sample->kind == SAMPLE_TOUCH ? &this_round(search)->touches
					 : &this_round(search)->blocks);
	unowned.owner = 0;

	struct sampled_block *earlier =
		sample->kind == SAMPLE_TOUCH ? NULL
					     : blocks_find(&search->jvm->blocks, sample->address);

	if (earlier)
		evidence_refute(&search->evidence, earlier);
	return blocks_add(&search->jvm->blocks, &unowned, stack, search->evidence.round);
}

static void rest(struct search *search, int64_t span_ns)
{
	search->step = STEP_RESTING;
	search->due_ns = clock_monotonic_ns() + span_ns;
}

static void ask_for_burst(struct search *search)
{
	struct counted_jvm *jvm = counted(search);
	struct malloc_watchdog *watchdog = search->jvm->libraries->watchdog;
	int64_t scale = 1 << MIN(search->evidence.round, DOUBLINGS);
	const struct burst_plan plan = {
		scale * FIRST_COST_NS, scale * FIRST_TOUCH_COST_NS, scale * FIRST_SAMPLING_NS,
		scale * FIRST_SAMPLING_NS * TAIL_FACTOR,
		search->evidence.round < ROUND_LIMIT ? EARLY_SHARE : LATE_SHARE};

	search->asked = *counts_of(search);
	search->lost_frees = jvm->counts->lost_frees;
	malloc_watchdog_beat(watchdog);

	int error = search->plan.error
			    ?: search->has_bursts ? search_plan_submit(&search->plan)
						  : 0;

	error = error
			?: malloc_watchdog_burst(
				   watchdog, (struct malloc_target){jvm->identity->pid, jvm->index},
				   plan, search->program->burst_fd, search->program->touch_fd);
	if (error) {
		reason_format(&search->trouble, "its libraries cannot be read or probed: %s",
			      helper_describe_error(error));
		malloc_watchdog_end_search(watchdog, jvm->index);
		rest(search, 10 * REST_NS);
		return;
	}
	evidence_advance(&search->evidence);
	*this_round(search) = (struct round_counts){0};
	search->step = STEP_BURSTING;
}

static void drop_burst(struct search *search)
{
	evidence_drop_burst(&search->evidence);
	*this_round(search) = (struct round_counts){.touches = this_round(search)->touches};
}

static void weigh_burst(struct search *search)
{
	const struct burst_counts *counts = counts_of(search);
	bool has_lost_frees = counted(search)->counts->lost_frees != search->lost_frees;

	search->trouble.text[0] = '\0';
	/* Any other error may pass. */
	if ((counts->error == -ETXTBSY || counts->error == -EXDEV) && counts->failed_file >= 0)
		search_plan_drop_file(&search->plan, counts->failed_file, counts->error);
	else if (counts->error == -EDQUOT)
		reason_format(&search->trouble, "placing the probes used up --malloc-budget");
	else if (counts->error)
		reason_format(&search->trouble, "the last burst of sampling failed: %s",
			      strerror(-counts->error));
	else if (has_lost_frees)
		reason_format(&search->trouble,
			      "the last burst of sampling missed frees, and was dropped");
	else if (counts->touch_error)
		reason_format(&search->trouble, "page faults cannot be sampled: %s",
			      strerror(-counts->touch_error));
	if (counts->error || has_lost_frees || !counts->sampling_start_ns) {
		drop_burst(search);
		return;
	}
	this_round(search)->bursts = 1;
	this_round(search)->sampled_ns = counts->sampling_end_ns - counts->sampling_start_ns;
	evidence_judge_tail(&search->evidence, (counts->sampling_end_ns + counts->end_ns) / 2);
	evidence_take_fingerprints(&search->evidence);
}

bool search_has_burst_ended(const struct search *search)
{
	return __atomic_load_n(&counts_of(search)->finished, __ATOMIC_ACQUIRE) !=
	       search->asked.finished;
}

void search_advance(struct search *search, bool has_burst_ended)
{
	int64_t now_ns = clock_monotonic_ns();

	if (search->step == STEP_BURSTING && has_burst_ended)
		search->step = STEP_WALKING;
	if (search->step == STEP_WALKING)
		sampled_jvm_walk(search->jvm, INT64_MAX);
	if (!sampled_jvm_is_settled(search->jvm) || search->plan.queue.jobs ||
	    now_ns < search->due_ns)
		return;
	switch (search->step) {
	case STEP_RESTING:
		search->step = STEP_PLANNING;
		if (search->has_bursts)
			search_plan_update(&search->plan);
		break;
	case STEP_PLANNING:
		ask_for_burst(search);
		break;
	case STEP_BURSTING:
		break;
	case STEP_WALKING:
		weigh_burst(search);
		search->step = STEP_SETTLING;
		search->due_ns = MAX(now_ns + SETTLING_NS, search->evidence.next_check_ns);
		break;
	case STEP_SETTLING:
		evidence_check(&search->evidence);
		search->step = STEP_CHECKING;
		break;
	case STEP_CHECKING:
		report(search, false, clock_wall_ns());
		rest(search, this_round(search)->bursts ? 0 : REST_NS);
		break;
	}
}

static void drop_open_round(struct search *search)
{
	struct blocks *blocks = &search->jvm->blocks;

	if (search->step < STEP_BURSTING)
		return;
	*this_round(search) = (struct round_counts){0};
	blocks_drop_freed(blocks);
	blocks_for_each(block, blocks)
		if (block->round == search->evidence.round)
			blocks_remove(blocks, block);
}

void search_restart_round(struct search *search)
{
	if (search->step != STEP_BURSTING)
		return;
	drop_open_round(search);
	rest(search, REST_NS);
}

void search_end(struct search *search, int64_t wall_ns)
{
	drop_open_round(search);
	report(search, true, wall_ns);
}
