#include "output/html_parts.h"
#include "summary/describe.h"
#include "util/cleanup.h"

void html_append_text(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			buffer_printf(out, "&#%d;", *text);
		else
			buffer_append_char(out, *text);
	}
}

void html_append_described(struct buffer *out, struct buffer *text)
{
	html_append_text(out, buffer_string(text) ?: "");
	out->failed |= text->failed;
	text->size = 0;
}

void html_append_name(struct buffer *out, const struct jvm_summary *jvm)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	describe_jvm(&text, jvm);
	html_append_described(out, &text);
}

void html_page_drain(struct html_page *page, size_t at_least)
{
	if (page->out.size >= at_least && !page->error)
		page->error = page->out.failed ? -ENOMEM : page->drain(page->context, &page->out);
	if (page->error)
		page->out.size = 0;
}
