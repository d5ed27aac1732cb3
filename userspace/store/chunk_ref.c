#include "store/chunk_ref.h"

#include <inttypes.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/text.h"

#define TIME_FORMAT "%Y%m%dT%H%M%S"
#define ID_LENGTH (STORE_ID_SIZE - 1)

bool store_id_is_valid(const char *text)
{
	return strspn(text, "0123456789abcdef") == ID_LENGTH && !text[ID_LENGTH];
}

struct chunk_path chunk_ref_path(const struct chunk_ref *ref)
{
	const char *ending = ref->is_growing ? ".part" : ref->is_last ? "-last.jfr" : ".jfr";
	time_t seconds = ref->start_ns / NS_PER_S;
	struct chunk_path path;
	struct tm parts;
	char time[16];

	strftime(time, sizeof(time), TIME_FORMAT, gmtime_r(&seconds, &parts));
	snprintf(path.text, sizeof(path.text), "%s/%s-%08" PRIu32 "-%s.%09uZ%s", ref->jvm_id,
		 ref->jvm_id, (uint32_t)ref->number, time, (unsigned)(ref->start_ns % NS_PER_S),
		 ending);
	return path;
}

int chunk_ref_parse(const char *path, struct chunk_ref *ret)
{
	struct chunk_ref ref = {.is_growing = text_ends_with(path, ".part"),
				.is_last = text_ends_with(path, "-last.jfr")};
	struct tm parts = {0};
	char *rest;

	if (strlen(path) < 2 * STORE_ID_SIZE)
		return -EINVAL;
	memcpy(ref.jvm_id, path, ID_LENGTH);
	ref.number = strtoull(path + 2 * STORE_ID_SIZE, &rest, 10);
	rest = strptime(rest, "-" TIME_FORMAT ".", &parts);
	if (!rest || !store_id_is_valid(ref.jvm_id) || parts.tm_year < 70 || parts.tm_year > 350)
		return -EINVAL;
	ref.start_ns = timegm(&parts) * NS_PER_S + strtoull(rest, NULL, 10) % NS_PER_S;
	if (!text_equals(chunk_ref_path(&ref).text, path))
		return -EINVAL;
	*ret = ref;
	return 0;
}

int chunk_ref_compare(const void *left, const void *right)
{
	const struct chunk_ref *a = left, *b = right;

	return strcmp(a->jvm_id, b->jvm_id)
		       ?: (a->number > b->number) - (a->number < b->number)
		       ?: (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int compare_starts(const void *left, const void *right)
{
	const struct chunk_ref *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns) ?: chunk_ref_compare(a, b);
}

/*
 * A collector that finds none of a JVM's chunks counts from 1 again, while a bucket still has the
 * earlier ones. Only then does time decide, as the clock may have been set back.
 */
static bool was_counted_anew(const struct chunk_ref *chunks, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (chunks[i].number == chunks[i - 1].number)
			return true;
	return chunks[0].start_ns > chunks[count - 1].start_ns;
}

void chunk_list_sort(struct chunk_list *list)
{
	size_t kept = 0;

	if (list->count > 0)
		qsort(list->items, list->count, sizeof(*list->items), chunk_ref_compare);
	array_for_each(ref, list) {
		if (kept == 0 || chunk_ref_compare(ref, &list->items[kept - 1]) != 0)
			list->items[kept++] = *ref;
		else if (!ref->is_growing)
			list->items[kept - 1] = *ref;
	}
	list->count = kept;
	for (size_t first = 0, count; first < list->count; first += count) {
		count = chunk_list_run(list, first);
		if (was_counted_anew(&list->items[first], count))
			qsort(&list->items[first], count, sizeof(*list->items), compare_starts);
	}
}

size_t chunk_list_run(const struct chunk_list *list, size_t first)
{
	size_t end = first;

	while (end < list->count && text_equals(list->items[end].jvm_id, list->items[first].jvm_id))
		end++;
	return end - first;
}
