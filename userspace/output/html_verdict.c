/* The top of the page: what is wrong, what shows it, and what could not be checked. */
#include "output/html_parts.h"
#include "util/format.h"
#include "util/text.h"

/* Beyond these, the rest is folded away until it is clicked. */
#define MAX_OPEN_CASES 5
#define MAX_DOUBT_CARDS 3
#define MAX_TITLED_RULES 3
/* Further findings, which only extensions can bring, are shown under their JVM alone. */
#define MAX_CARDS 64
#define MAX_MAPPED_JVMS 1000

/* A finding stands for all that read alike. */
struct cards {
	const struct finding *items[MAX_CARDS];
	size_t count;
};

static void put(struct html_page *page, const char *markup)
{
	buffer_append_string(&page->out, markup);
}

static bool is_same_rule(const struct finding *a, const struct finding *b)
{
	return text_equals(a->rule, b->rule);
}

static bool share_a_card(const struct finding *a, const struct finding *b)
{
	return text_equals(a->rule, b->rule) && html_tone_of(a) == html_tone_of(b) &&
	       text_equals(a->advice ?: "", b->advice ?: "");
}

/* Rules that could not tell for the same reason. */
static bool share_a_doubt(const struct finding *a, const struct finding *b)
{
	return html_tone_of(a) == TONE_NA && html_tone_of(b) == TONE_NA &&
	       text_equals(a->summary, b->summary) && text_equals(a->advice ?: "", b->advice ?: "");
}

static void add_card(struct cards *cards, const struct finding *finding,
		     bool (*are_alike)(const struct finding *, const struct finding *))
{
	size_t at = cards->count;

	for (size_t i = 0; i < cards->count; i++)
		if (are_alike(cards->items[i], finding))
			return;
	if (at == MAX_CARDS && html_compare_findings(finding, cards->items[--at]) >= 0)
		return;
	cards->count = at + 1;
	for (; at > 0 && html_compare_findings(finding, cards->items[at - 1]) < 0; at--)
		cards->items[at] = cards->items[at - 1];
	cards->items[at] = finding;
}

static void append_title(struct buffer *out, const struct finding *finding)
{
	const char *tone = html_tone_name(html_tone_of(finding));

	buffer_printf(out, "<span class=\"badge %s\">%s</span> <b>", tone, tone);
	html_append_text(out, html_title_of(finding));
	buffer_append_string(out, "</b>");
	if (html_title_of(finding) != finding->rule && *finding->rule) {
		buffer_append_string(out, " <small>");
		html_append_text(out, finding->rule);
		buffer_append_string(out, "</small>");
	}
}

static void append_paragraph(struct buffer *out, const char *start, const char *text)
{
	if (!text || !*text)
		return;
	buffer_append_string(out, start);
	html_append_text(out, text);
	buffer_append_string(out, "</p>\n");
}

static void begin_card(struct buffer *out, const struct finding *finding)
{
	buffer_printf(out, "<div class=\"finding %s\"><p>", html_tone_name(html_tone_of(finding)));
	append_title(out, finding);
	buffer_append_string(out, "</p>\n");
}

static void end_card(struct buffer *out, const struct finding *finding)
{
	append_paragraph(out, "<p class=\"dim\">", finding->advice);
	buffer_append_string(out, "</div>\n");
}

static void append_link(struct buffer *out, const struct html_jvm *entry)
{
	if (entry->number)
		buffer_printf(out, "<a href=\"#jvm-%zu\">", entry->number);
	html_append_name(out, entry->jvm);
	buffer_append_string(out, entry->number ? "</a>" : "");
}

/* The warning that the page opens with, or NULL. */
static const struct finding *lead_of(const struct html_page *page)
{
	const struct finding *worst = page->entry_count ? page->entries->worst : NULL;

	if (!worst || html_tone_of(worst) != TONE_WARNING)
		return NULL;
	/* Of many JVMs, one is singled out only if there is more to show than its card has. */
	return page->jvm_count <= 1 || html_is_about_memory(worst) ? worst : NULL;
}

/* With many JVMs each card is one line until it is clicked, so that together they are a table. */
static bool is_overview(const struct html_page *page)
{
	return page->jvm_count > HTML_MAX_OPEN_JVMS;
}

static bool is_case(const struct html_page *page, const struct finding *finding,
		    const struct finding *like)
{
	return share_a_card(finding, like) && (is_overview(page) || finding != lead_of(page));
}

static void put_case(struct html_page *page, const struct html_jvm *entry,
		     const struct finding *finding)
{
	bool is_named = page->jvm_count > 1 || !entry->number;

	if (is_named) {
		put(page, "<p>");
		append_link(&page->out, entry);
		put(page, *finding->summary ? ": " : "");
		html_append_text(&page->out, finding->summary);
		put(page, "</p>\n");
	} else {
		html_append_evidence(&page->out, entry->jvm, finding);
		append_paragraph(&page->out, "<p>", finding->summary);
	}
	html_page_drain(page, HTML_PIECE_SIZE);
}

/* One card for all the JVMs with this rule, severity and advice, which is then given once. */
static void put_card(struct html_page *page, const struct finding *like)
{
	size_t total = 0, shown = 0;

	html_for_each_entry(entry, page)
		list_for_each(finding, entry->jvm->findings)
			total += is_case(page, finding, like);
	if (is_overview(page))
		put(page, "<div>");
	else
		begin_card(&page->out, like);
	html_for_each_entry(entry, page) {
		list_for_each(finding, entry->jvm->findings) {
			if (!is_case(page, finding, like))
				continue;
			if (shown++ == MAX_OPEN_CASES)
				buffer_printf(&page->out, "<details><summary>%zu more</summary>\n",
					      total - MAX_OPEN_CASES);
			put_case(page, entry, finding);
		}
	}
	if (total > MAX_OPEN_CASES)
		put(page, "</details>");
	end_card(&page->out, like);
}

static bool share_a_line(const struct finding *a, const struct finding *b)
{
	return is_same_rule(a, b) && html_tone_of(a) == html_tone_of(b) &&
	       text_equals(html_title_of(a), html_title_of(b));
}

static size_t count_jvms(const struct html_page *page, const struct finding *like)
{
	size_t count = 0;

	html_for_each_entry(entry, page) {
		const struct finding *finding = entry->number ? entry->jvm->findings : NULL;

		while (finding && !share_a_line(finding, like))
			finding = finding->next;
		count += finding != NULL;
	}
	return count;
}

/* A line for each rule and severity, which unfolds. Without a lead, the first is the evidence. */
static void put_overview(struct html_page *page, const struct cards *cards)
{
	for (size_t i = 0; i < cards->count;) {
		const struct finding *like = cards->items[i];
		size_t jvms = count_jvms(page, like);

		buffer_printf(&page->out, "<details class=\"finding %s\"%s><summary>",
			      html_tone_name(html_tone_of(like)),
			      i == 0 && !lead_of(page) ? " open" : "");
		append_title(&page->out, like);
		if (jvms > 0)
			buffer_printf(&page->out, " <span class=\"count\">%zu JVM%s</span>", jvms,
				      format_plural(jvms));
		put(page, "</summary>\n");
		while (i < cards->count && share_a_line(cards->items[i], like))
			put_card(page, cards->items[i++]);
		put(page, "</details>\n");
	}
}

static void put_cards(struct html_page *page)
{
	const struct finding *lead = is_overview(page) ? NULL : lead_of(page);
	struct cards cards = {0};

	html_for_each_entry(entry, page)
		list_for_each(finding, entry->jvm->findings)
			if (html_tone_of(finding) <= TONE_INFO && finding != lead)
				add_card(&cards, finding, share_a_card);
	if (is_overview(page)) {
		put_overview(page, &cards);
		return;
	}
	if (cards.count > 0)
		put(page, lead ? "<h2>Also found</h2>\n" : "<h2>Findings</h2>\n");
	for (size_t i = 0; i < cards.count; i++)
		put_card(page, cards.items[i]);
}

static void put_lead(struct html_page *page, const struct finding *lead)
{
	const struct jvm_summary *jvm = page->entries->jvm;
	struct buffer *out = &page->out;

	buffer_printf(out, "<div class=\"finding lead warning%s\">", html_chart_class(jvm));
	if (page->jvm_count > 1 || !page->entries->number) {
		put(page, is_overview(page) ? "<h2>The most serious, " : "<h2>");
		append_link(out, page->entries);
		put(page, ": ");
		html_append_text(out, html_title_of(lead));
		put(page, "</h2>\n");
	}

	size_t before = out->size;

	html_append_evidence(out, jvm, lead);

	/* Without figures, the sentence has to say what the chart shows. */
	bool has_figures = out->size > before;

	if (!has_figures)
		append_paragraph(out, "<p class=\"large\">", lead->summary);
	page->has_shown_resident = html_is_about_memory(lead);
	page->has_shown_timeline = html_is_about_events(lead);
	if (page->has_shown_resident)
		html_append_resident(out, jvm, "");
	if (page->has_shown_timeline)
		html_append_timeline(out, jvm, "");
	append_paragraph(out, "<p class=\"advice\"><b>What to do.</b> ", lead->advice);
	if (has_figures) {
		put(page, "<p class=\"dim\"><b>In full (");
		html_append_text(out, lead->rule);
		append_paragraph(out, ").</b> ", lead->summary);
	}
	put(page, "</div>\n");
}

static void put_titles(struct html_page *page, const struct cards *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		put(page, i ? " &middot; " : "");
		html_append_text(&page->out, html_title_of(rules->items[i]));
	}
}

static void put_doubt(struct html_page *page, const struct finding *like)
{
	struct cards rules = {0};
	size_t jvms = 0;

	html_for_each_entry(entry, page) {
		bool has_it = false;

		list_for_each(finding, entry->jvm->findings) {
			if (share_a_doubt(finding, like)) {
				has_it = true;
				add_card(&rules, finding, is_same_rule);
			}
		}
		jvms += has_it;
	}
	put(page, "<div class=\"finding na\"><p><b>");
	if (rules.count > MAX_TITLED_RULES)
		buffer_printf(&page->out, "%zu checks", rules.count);
	else
		put_titles(page, &rules);
	put(page, "</b>");
	if (page->jvm_count > 1)
		buffer_printf(&page->out, " <small>in %zu JVM%s</small>", jvms,
			      format_plural(jvms));
	put(page, "</p>\n");
	append_paragraph(&page->out, "<p>", like->summary);
	if (rules.count > MAX_TITLED_RULES) {
		put(page, "<p><small>");
		put_titles(page, &rules);
		put(page, "</small></p>\n");
	}
	end_card(&page->out, like);
}

static struct cards find_doubts(const struct html_page *page,
				bool (*are_alike)(const struct finding *, const struct finding *))
{
	struct cards doubts = {0};

	html_for_each_entry(entry, page)
		list_for_each(finding, entry->jvm->findings)
			if (html_tone_of(finding) == TONE_NA)
				add_card(&doubts, finding, are_alike);
	return doubts;
}

/* Reasons carry figures, so that many JVMs have many. Then each rule is only counted. */
static void put_doubts_by_rule(struct html_page *page)
{
	const struct cards rules = find_doubts(page, is_same_rule);

	put(page, "<div class=\"finding na\"><table><tr><th>Check<th class=\"number\">JVMs"
		  "<th>Why, in the first of them\n");
	for (size_t i = 0; i < rules.count; i++) {
		put(page, "<tr><td>");
		html_append_text(&page->out, html_title_of(rules.items[i]));
		buffer_printf(&page->out, "<td class=\"number\">%zu<td>",
			      count_jvms(page, rules.items[i]));
		html_append_text(&page->out, *rules.items[i]->summary ? rules.items[i]->summary
								      : "No reason was given.");
		put(page, "\n");
	}
	put(page, "</table></div>\n");
}

static void put_doubts(struct html_page *page)
{
	const struct cards doubts = find_doubts(page, share_a_doubt);

	if (doubts.count == 0)
		return;
	put(page, "<h2>What could not be checked</h2>\n");
	if (page->jvm_count > 1 && doubts.count > MAX_DOUBT_CARDS)
		put_doubts_by_rule(page);
	else
		for (size_t i = 0; i < doubts.count; i++)
			put_doubt(page, doubts.items[i]);
}

static size_t count_findings(const struct html_page *page, enum html_tone tone)
{
	size_t count = 0;

	html_for_each_entry(entry, page)
		list_for_each(finding, entry->jvm->findings)
			count += html_tone_of(finding) == tone;
	return count;
}

void html_append_headline(struct buffer *out, const struct html_page *page)
{
	const struct finding *worst = page->entry_count ? page->entries->worst : NULL;
	size_t warned = page->jvms_by_tone[TONE_WARNING];

	if (page->jvm_count > 1 && warned > 0)
		buffer_printf(out, "%zu of %zu JVMs %s warnings", warned, page->jvm_count,
			      warned == 1 ? "has" : "have");
	else if (worst && html_tone_of(worst) == TONE_WARNING)
		html_append_text(out, html_title_of(worst));
	else if (page->jvm_count == 0)
		buffer_append_string(out, "No JVM was seen");
	else
		buffer_printf(out, "%s%s", worst ? "No warnings" : "Nothing wrong was found",
			      count_findings(page, TONE_NA) ? ", but not all could be checked"
							    : "");
}

static void put_tally(struct html_page *page)
{
	static const char *const of_checks[][2] = {{"warning", "warnings"},
						   {"for information", "for information"},
						   {"not checked", "not checked"},
						   {"check passed", "checks passed"}};
	static const char *const of_jvms[] = {"with warnings", "with information only", NULL,
					      "with no finding"};

	put(page, "<p class=\"tally\">");
	for (enum html_tone tone = 0; tone < TONE_COUNT; tone++) {
		bool is_many = page->jvm_count > 1;
		size_t count = is_many ? page->jvms_by_tone[tone] : count_findings(page, tone);

		if (count > 0)
			buffer_printf(&page->out, "<span class=\"%s\"><i></i>%zu %s</span> ",
				      html_tone_name(tone), count,
				      is_many ? of_jvms[tone] : of_checks[tone][count > 1]);
	}
	put(page, "</p>\n");
}

/* A square for each JVM, which leads to it. */
static void put_map(struct html_page *page)
{
	put(page, "<p class=\"map\">");
	html_for_each_entry(entry, page) {
		if (!entry->number)
			continue;
		buffer_printf(&page->out, "<a class=\"%s\" href=\"#jvm-%zu\" title=\"",
			      html_tone_name(entry->worst ? html_tone_of(entry->worst) : TONE_OK),
			      entry->number);
		html_append_name(&page->out, entry->jvm);
		put(page, ": ");
		html_append_text(&page->out,
				 entry->worst ? html_title_of(entry->worst) : "no finding");
		put(page, "\"></a>");
		html_page_drain(page, HTML_PIECE_SIZE);
	}
	put(page, "</p>\n");
}

void html_put_verdict(struct html_page *page)
{
	if (page->jvm_count > 0)
		put_tally(page);
	if (is_overview(page) && page->jvm_count <= MAX_MAPPED_JVMS)
		put_map(page);
	if (is_overview(page))
		put_cards(page);
	if (lead_of(page))
		put_lead(page, lead_of(page));
	if (!is_overview(page))
		put_cards(page);
	put_doubts(page);
}

void html_append_findings(struct buffer *out, const struct jvm_summary *jvm)
{
	struct cards cards = {0};

	list_for_each(finding, jvm->findings)
		if (html_tone_of(finding) <= TONE_INFO)
			add_card(&cards, finding, share_a_card);
	for (size_t i = 0; i < cards.count; i++) {
		begin_card(out, cards.items[i]);
		html_append_evidence(out, jvm, cards.items[i]);
		append_paragraph(out, "<p>", cards.items[i]->summary);
		end_card(out, cards.items[i]);
	}
}

void html_append_checks(struct buffer *out, const struct jvm_summary *jvm)
{
	static const char *const answers[] = {"warning", "info", "not checked", "passed"};

	buffer_append_string(out, "<details class=\"more\"><summary>Every check and its answer"
				  "</summary><table class=\"checks\">\n");
	for (enum html_tone tone = 0; tone < TONE_COUNT; tone++) {
		list_for_each(finding, jvm->findings) {
			if (html_tone_of(finding) != tone)
				continue;
			buffer_printf(out, "<tr><td class=%s>%s<td>", html_tone_name(tone),
				      answers[tone]);
			html_append_text(out, *finding->rule ? finding->rule : "unnamed");
			buffer_append_string(out, "<td>");
			html_append_text(out, *finding->summary ? finding->summary
								: "No reason was given.");
			if (tone == TONE_NA && finding->advice) {
				buffer_append_char(out, ' ');
				html_append_text(out, finding->advice);
			}
			buffer_append_char(out, '\n');
		}
	}
	buffer_append_string(out, "</table></details>\n");
}
