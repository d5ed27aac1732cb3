/* Prints docs/events.md from the event table. */
#include <ctype.h>
#include <stdio.h>

#include "event/schema.h"

static const char *type_name(const struct jvmsnoop_field *field)
{
	static const char *const kinds[] = {
		[JVMSNOOP_BOOLEAN] = "boolean", [JVMSNOOP_INTEGER] = "integer",
		[JVMSNOOP_TIME] = "time",	[JVMSNOOP_SPAN] = "span",
		[JVMSNOOP_REAL] = "real",	[JVMSNOOP_STRING] = "string",
		[JVMSNOOP_STRUCT] = "struct",
	};

	if (field->flags & JVMSNOOP_FIELD_BYTES)
		return "bytes";
	return field->flags & JVMSNOOP_FIELD_OPTIONS ? "options" : kinds[field->kind];
}

static void print_link(const char *name)
{
	printf("- [%s](#", name);
	for (; *name; name++)
		if (*name != '.')
			putchar(tolower(*name));
	puts(")");
}

static void print_type(const struct jvmsnoop_type *type)
{
	printf("\n## %s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n", type->name,
	       type->description);
	for (uint32_t i = 0; i < type->field_count; i++)
		printf("| `%s` | %s | %s |\n", type->fields[i].name, type_name(&type->fields[i]),
		       type->fields[i].description);
}

int main(void)
{
	puts("# Events\n\n"
	     "`make docs` writes this page from `userspace/event/table.h`.\n\n"
	     "An event has the same fields in JFR and in JSON lines. Any field but a boolean may be\n"
	     "unset: `null` in JSON, N/A in `jfr print`. [Output](output.md) has the formats.\n\n"
	     "| Type | In JSON |\n|---|---|\n"
	     "| time | RFC 3339, in UTC, with nanoseconds |\n"
	     "| span | Nanoseconds |\n"
	     "| bytes | An integer |\n"
	     "| options | A string that has been through [redaction](output.md#redaction) |\n");
	for (int id = 0; id < EVENT_COUNT; id++)
		print_link(event_types[id].name);
	for (int id = 0; id < EVENT_COUNT; id++)
		print_type(&event_types[id]);
	return fflush(stdout) != 0;
}
