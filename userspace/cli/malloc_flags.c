#include "cli/malloc_flags.h"

#include "cli/tracing.h"
#include "util/parse.h"
#include "util/text.h"

#define SMALLEST_PERCENT 0.01
#define LARGEST_PERCENT 50
#define LIVE_BLOCK_LIMIT (32 << 20)

static int parse_mode(const char *text, enum malloc_mode *ret)
{
	static const char *const names[] = {
		[MALLOC_OFF] = "off",
		[MALLOC_GOVERNED] = "governed",
		[MALLOC_EXACT] = "exact",
		[MALLOC_LIVE] = "live",
	};

	for (size_t mode = 0; mode < ARRAY_SIZE(names); mode++) {
		if (text_equals(text, names[mode])) {
			*ret = mode;
			return 0;
		}
	}
	return -EINVAL;
}

/* The sign is required, as 0.5 could mean half. */
static int parse_percent(const char *text, double *ret)
{
	char *end;
	double percent = strtod(text, &end);

	if (!text_equals(end, "%") || !(percent >= SMALLEST_PERCENT && percent <= LARGEST_PERCENT))
		return -EINVAL;
	*ret = percent / 100;
	return 0;
}

static int add_allocator(struct malloc_options *options, const char *text, struct reason *reason)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text || !equals[1])
		return option_wrong_value(reason, "--allocator", text,
					  "NAME=GLOB, such as 'rocksdb=librocksdb*.so'");

	_cleanup_free_ char *name = strdup(text);

	if (!name || array_push(&options->allocators,
				((struct allocator_rule){name, name + (equals - text) + 1})))
		return reason_set(reason, -ENOMEM, "out of memory");
	take_ptr(name)[equals - text] = '\0';
	return 0;
}

int malloc_flags_take(struct malloc_options *options, int option, const char *value,
		      struct reason *reason)
{
	int64_t count;

	switch (option) {
	case OPTION_MALLOC:
		if (parse_mode(value, &options->mode) != 0)
			return option_wrong_value(reason, "--malloc", value,
						  "off, governed, exact or live");
		return 0;
	case OPTION_MALLOC_BUDGET:
		if (parse_percent(value, &options->budget) != 0)
			return option_wrong_value(reason, "--malloc-budget", value,
						  "a percentage from 0.01% to 50%");
		return 0;
	case OPTION_MALLOC_LIVE_BLOCKS:
		if (parse_size(value, &count) != 0 || count < 1 || count > LIVE_BLOCK_LIMIT)
			return option_wrong_value(reason, "--live-blocks", value,
						  "a count from 1 to 32M");
		options->live_blocks = count;
		return 0;
	case OPTION_MALLOC_ALLOCATOR:
		return add_allocator(options, value, reason);
	default:
		return -ENOSYS;
	}
}

void malloc_flags_deinit(struct malloc_options *options)
{
	array_for_each(rule, &options->allocators)
		free(rule->name);
	array_deinit(&options->allocators);
}
