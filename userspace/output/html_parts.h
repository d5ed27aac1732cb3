/* What the parts of the report's page share. */
#pragma once

#include "output/html.h"

/* Beyond this, a piece of the page is handed on. */
#define HTML_PIECE_SIZE (64 * 1024)
/* With more, each is folded away until it is clicked. */
#define HTML_MAX_OPEN_JVMS 3

/* A finding's severity, the worst first. */
enum html_tone {
	TONE_WARNING,
	TONE_INFO,
	TONE_NA,
	TONE_OK,
	TONE_COUNT,
};

struct html_jvm {
	const struct jvm_summary *jvm;
	const struct finding *worst; /* a warning or an info; NULL if it has neither */
	size_t number;		     /* in its anchor; 0 for what is outside any JVM */
};

struct html_page {
	struct buffer out, text;
	/* The worst first. What is outside any JVM is among them if it has a finding. */
	struct html_jvm *entries;
	size_t entry_count, jvm_count;
	size_t jvms_by_tone[TONE_COUNT];
	/* The chart that the verdict shows, which a page of one JVM does not repeat. */
	bool has_shown_resident, has_shown_timeline;
	html_drain *drain;
	void *context;
	int error;
};

#define html_for_each_entry(entry, page)                     \
	for (const struct html_jvm *entry = (page)->entries; \
	     entry < (page)->entries + (page)->entry_count; entry++)

extern const char html_style[];

/* As the text of an element or of a quoted attribute. Every string of a recording goes this way. */
void html_append_text(struct buffer *out, const char *text);
/* Likewise, what was described into `text`, which is left empty. */
void html_append_described(struct buffer *out, struct buffer *text);
/* Likewise, "JVM 4242". */
void html_append_name(struct buffer *out, const struct jvm_summary *jvm);
/* Hands on what has been written, if it is so much. */
void html_page_drain(struct html_page *page, size_t at_least);

enum html_tone html_tone_of(const struct finding *finding);
/* One of our own words, so that it can be a class. */
const char *html_tone_name(enum html_tone tone);
/* Below 0 if `a` is what a reader should see first. */
int html_compare_findings(const struct finding *a, const struct finding *b);
/* What a warning says in one line, or else what its rule is about. Not escaped. */
const char *html_title_of(const struct finding *finding);
/* Whether the chart that bears it out is that of resident memory, or the timeline. */
bool html_is_about_memory(const struct finding *finding);
bool html_is_about_events(const struct finding *finding);

/* The headline, its evidence, the other findings, and what could not be checked. */
void html_put_verdict(struct html_page *page);
void html_append_headline(struct buffer *out, const struct html_page *page);
/* A JVM's own warnings and infos; and the answer of every rule, folded. */
void html_append_findings(struct buffer *out, const struct jvm_summary *jvm);
void html_append_checks(struct buffer *out, const struct jvm_summary *jvm);

/* The one time axis of all a JVM's charts. */
struct html_axis {
	int64_t start_ns, end_ns;
};

struct html_axis html_axis_of(const struct jvm_summary *jvm);
/* From the left, within 0 and 100. */
double html_axis_percent(const struct html_axis *axis, int64_t time_ns);
void html_append_axis(struct buffer *out, const struct html_axis *axis);

/* A further class for what holds its charts: they are wider if none needs room for a legend. */
const char *html_chart_class(const struct jvm_summary *jvm);

/* Escaped, as the legend has it. */
void html_append_area(struct buffer *out, const struct jvm_summary *jvm, enum resident_area area);
void html_append_owner(struct buffer *out, const struct jvm_summary *jvm,
		       const struct memory_series *series);
/* The most that was seen resident, or UNKNOWN. */
int64_t html_peak_resident(const struct jvm_summary *jvm);
/* An area's part of a sample. Those of all areas add up to its total. */
int64_t html_area_bytes(const struct resident_sample *sample, enum resident_area area);

/* Each appends nothing if the JVM has no such data. Some come after `heading`, if they come. */
void html_append_evidence(struct buffer *out, const struct jvm_summary *jvm,
			  const struct finding *finding);
void html_append_resident(struct buffer *out, const struct jvm_summary *jvm, const char *heading);
void html_append_timeline(struct buffer *out, const struct jvm_summary *jvm, const char *heading);
void html_append_owners(struct buffer *out, const struct jvm_summary *jvm);
void html_append_allocated(struct buffer *out, const struct jvm_summary *jvm);
void html_append_flames(struct buffer *out, const struct jvm_summary *jvm);
void html_append_agents(struct buffer *out, const struct jvm_summary *jvm);
