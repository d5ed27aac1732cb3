#include "cli/tracing.h"

#include "cli/command.h"
#include "util/parse.h"
#include "util/text.h"

/* The largest record, with a JVM's arguments, must fit. */
#define SMALLEST_RING_SIZE (64 << 10)
#define LARGEST_RING_SIZE (1 << 30)
#define SMALLEST_PERCENT 0.01
#define LARGEST_PERCENT 50
#define LIVE_BLOCK_LIMIT (32 << 20)

static const char *const uprobe_kinds[] = {
	[UPROBES_AUTO] = "auto", [UPROBES_MULTI] = "multi", [UPROBES_PERF] = "perf", NULL};
static const char *const malloc_modes[] = {[MALLOC_GOVERNED] = "governed",
					   [MALLOC_OFF] = "off",
					   [MALLOC_EXACT] = "exact",
					   [MALLOC_LIVE] = "live",
					   NULL};

static int parse_ring_size(const char *text, uint32_t *ret)
{
	int64_t size;

	if (parse_size(text, &size) != 0 || size < SMALLEST_RING_SIZE || size > LARGEST_RING_SIZE ||
	    !powerof2(size))
		return -EINVAL;
	*ret = size;
	return 0;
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

int tracing_options_take(struct tracing_options *options, int option, const char *value,
			 struct reason *reason)
{
	int64_t count;

	switch (option) {
	case OPTION_TRACING_TRANSFORMS:
		options->transforms = true;
		return 0;
	case OPTION_TRACING_JDK:
		options->has_jdks = true;
		if (!text_equals(value, "none") && jdks_add_home(&options->libjvms, value) != 0)
			return option_wrong_value(reason, "--jdk", value,
						  "a JDK's folder, with a libjvm.so");
		return 0;
	case OPTION_TRACING_UPROBES:
		if (parse_keyword(value, uprobe_kinds, &options->uprobes) != 0)
			return option_wrong_value(reason, "--uprobes", value,
						  "auto, multi or perf");
		return 0;
	case OPTION_TRACING_RING_SIZE:
		if (parse_ring_size(value, &options->ring_size) != 0)
			return option_wrong_value(reason, "--ring-size", value,
						  "a power of two from 64K to 1G");
		return 0;
	case OPTION_MALLOC:
		if (parse_keyword(value, malloc_modes, &options->malloc.mode) != 0)
			return option_wrong_value(reason, "--malloc", value,
						  "off, governed, exact or live");
		return 0;
	case OPTION_MALLOC_BUDGET:
		if (parse_percent(value, &options->malloc.budget) != 0)
			return option_wrong_value(reason, "--malloc-budget", value,
						  "a percentage from 0.01% to 50%");
		return 0;
	case OPTION_MALLOC_LIVE_BLOCKS:
		if (parse_size(value, &count) != 0 || count < 1 || count > LIVE_BLOCK_LIMIT)
			return option_wrong_value(reason, "--live-blocks", value,
						  "a count from 1 to 32M");
		options->malloc.live_blocks = count;
		return 0;
	default:
		return add_allocator(&options->malloc, value, reason);
	}
}
