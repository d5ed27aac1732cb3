#include "output/resident_table.h"

#include <inttypes.h>

#include "output/wrap.h"
#include "summary/breakdown.h"
#include "util/array.h"
#include "util/cleanup.h"
#include "util/format.h"
#include "util/text.h"
#include "util/unknown.h"

#define LABEL_WIDTH 24
#define BAR_WIDTH 50
#define MANY_THREADS 500
/* A part stands out from this size on, if it is also this fraction of the total. */
#define LARGE_BYTES (32 << 20)
#define LARGE_SHARE 5
/* Chunk::size in HotSpot's arena.hpp, with its header and malloc's; 16 more in JDK 25. */
#define ARENA_CHUNK_SIZE 32752

struct table {
	struct buffer *out, text;
	const struct resident_memory *memory;
	bool has_remarks;
};

#define say(table, ...) buffer_printf(&(table)->text, __VA_ARGS__)
#define bytes(number) format_bytes(number).text

static void end_paragraph(struct table *table, int indent)
{
	wrap_append(table->out, buffer_string(&table->text) ?: "", indent);
	table->out->failed |= table->text.failed;
	table->text.size = 0;
}

/* Each of these two takes what was said since the last, and leaves out an empty line. */
static void end_fact(struct table *table, const char *label)
{
	if (table->text.size == 0)
		return;
	buffer_printf(table->out, "  %-*s", LABEL_WIDTH, label);
	end_paragraph(table, 2 + LABEL_WIDTH);
}

static void end_remark(struct table *table)
{
	if (table->text.size == 0)
		return;
	buffer_append_string(table->out, take_value(table->has_remarks, true) ? "  * " : "\n  * ");
	end_paragraph(table, 4);
}

static void say_escaped(struct table *table, const char *text)
{
	text_append_escaped(&table->text, text, strlen(text));
}

static bool has_other_allocator(const struct resident_memory *memory)
{
	return *memory->allocator && !text_equals(memory->allocator, "glibc");
}

static void append_rows(struct buffer *out, const struct resident_memory *memory)
{
	buffer_printf(out, "  %-*s%9s %7s\n", LABEL_WIDTH, "AREA", "RESIDENT", "SHARE");
	for (enum resident_row row = 0; row < ROW_COUNT; row++) {
		int64_t size = memory->rows[row];

		if (size <= 0)
			continue;

		double share = (double)size / (double)MAX(memory->total, size);
		int length = (int)(share * BAR_WIDTH + 0.5);

		buffer_printf(out, "  %-*s%9s %6.1f%%%s", LABEL_WIDTH, breakdown_label(row),
			      bytes(size), 100 * share, length ? "  " : "");
		while (length-- > 0)
			buffer_append_char(out, '#');
		buffer_append_char(out, '\n');
	}
	buffer_printf(out, "  %-*s%9s\n\n", LABEL_WIDTH, "Total", bytes(memory->total));
}

static void append_contents(struct table *table)
{
	const struct resident_memory *memory = table->memory;

	if (memory->heap_max != UNKNOWN)
		say(table, "%s", bytes(memory->heap_max));
	end_fact(table, "Maximum heap");
	if (memory->direct_bytes > 0)
		say(table, "%s", bytes(memory->direct_bytes));
	if (memory->direct_bytes > 0 && memory->direct_count != UNKNOWN)
		say(table, " in %" PRId64 " buffer%s", memory->direct_count,
		    format_plural(memory->direct_count));
	if (memory->direct_bytes > 0)
		say(table, ", counted under %s where touched",
		    has_other_allocator(memory) ? "Other" : "malloc");
	end_fact(table, "Direct buffers");
	if (memory->threads != UNKNOWN)
		say(table, "%" PRId64, memory->threads);
	end_fact(table, "Threads");
	if (memory->classes != UNKNOWN)
		say(table, "%" PRId64, memory->classes);
	end_fact(table, "Classes");
	for (int i = 0; i < COMMON_SIZES && memory->sizes[i].count; i++) {
		const struct block_size *blocks = &memory->sizes[i];

		buffer_printf(table->out, "  %-*s%s in %" PRId64 " block%s of %" PRId64 " bytes\n",
			      LABEL_WIDTH, i ? "" : "malloc's common sizes",
			      bytes(blocks->size * blocks->count), blocks->count,
			      format_plural(blocks->count), blocks->size);
	}
}

static void append_accounting(struct table *table)
{
	const struct resident_memory *memory = table->memory;
	int64_t headroom = breakdown_headroom(memory);

	if (memory->swapped > 0)
		say(table, "%s, not in the total", bytes(memory->swapped));
	end_fact(table, "Swapped out");
	if (memory->huge_pages > 0)
		say(table, "%s of the total, which the kernel's RSS leaves out",
		    bytes(memory->huge_pages));
	end_fact(table, "Huge pages");
	if (memory->multi_mapped > 0)
		say(table, "The kernel's RSS is %s higher, as it counts each mapping of the heap. ",
		    bytes(memory->multi_mapped));
	if (memory->heap_unmapped > 0)
		say(table,
		    "The heap's file holds %s more, not in the total but charged to the cgroup.",
		    bytes(memory->heap_unmapped));
	end_fact(table, "ZGC");
	if (memory->limit != UNKNOWN)
		say(table, "%s", bytes(memory->limit));
	if (headroom != UNKNOWN)
		say(table, "; the cgroup uses %s", bytes(memory->cgroup_usage));
	if (headroom != UNKNOWN && memory->cgroup_cache > 0)
		say(table, ", of which %s is file cache", bytes(memory->cgroup_cache));
	end_fact(table, "Limit");
	if (headroom != UNKNOWN)
		say(table, "%s%s", bytes(headroom),
		    memory->cgroup_cache > 0 ? ", counting file cache as free" : "");
	end_fact(table, "Headroom");
	say_escaped(table, memory->unsplit);
	end_fact(table, "Not split up");
}

static bool is_large(const struct resident_memory *memory, int64_t size)
{
	return size >= MAX(LARGE_BYTES, memory->total / LARGE_SHARE);
}

static void remark_on_limit(struct table *table)
{
	const struct resident_memory *memory = table->memory;
	int64_t headroom = breakdown_headroom(memory), to_come = breakdown_heap_to_come(memory);

	if (headroom == UNKNOWN)
		return;
	if (breakdown_is_near_limit(memory))
		say(table,
		    "Only %s is left before the kernel must swap, or kill a process of this cgroup. ",
		    bytes(headroom));
	if (to_come > headroom)
		say(table,
		    "The heap can grow by %s more, which is beyond the limit. Lower -Xmx or "
		    "-XX:MaxRAMPercentage, or raise the limit.",
		    bytes(to_come));
	end_remark(table);
}

/* Returns whether a part that a leak would explain is large. */
static bool remark_on_jvm(struct table *table)
{
	const struct resident_memory *memory = table->memory;
	const int64_t *rows = memory->rows;
	size_t size_before = table->out->size;

	if (memory->threads >= MANY_THREADS || is_large(memory, rows[ROW_THREAD_STACKS]))
		say(table,
		    "There are %s. jcmd PID Thread.print names them: look for pools with no "
		    "maximum size, and executors that are never shut down.",
		    memory->threads >= MANY_THREADS ? "many threads" : "threads with deep stacks");
	end_remark(table);
	if (is_large(memory, rows[ROW_METASPACE]))
		say(table, "Metaspace is large. If the count of classes keeps rising, class "
			   "loaders are being kept. -XX:MaxMetaspaceSize limits it.");
	end_remark(table);
	if (is_large(memory, memory->direct_bytes))
		say(table,
		    "Direct buffers hold %s. One is freed only when its ByteBuffer is collected, "
		    "or its pool lets it go. -XX:MaxDirectMemorySize limits them.",
		    bytes(memory->direct_bytes));
	end_remark(table);
	return table->out->size > size_before;
}

static void remark_on_freed(struct table *table)
{
	const struct resident_memory *memory = table->memory;

	if (!breakdown_retains(memory))
		return;
	say(table, "malloc keeps %s that was freed, which is not a leak. ",
	    bytes(memory->rows[ROW_MALLOC_FREE]));
	if (memory->trimmable != UNKNOWN)
		say(table, "A trim would return %s: ", bytes(memory->trimmable));
	say(table, TRIM_ADVICE);
	end_remark(table);
}

/* Likewise. */
static bool remark_on_native(struct table *table)
{
	const struct resident_memory *memory = table->memory;
	int64_t unowned = MAX(memory->rows[ROW_MALLOC_USED], 0) - MAX(memory->direct_bytes, 0);
	size_t size_before = table->out->size;

	for (int i = 0; i < COMMON_SIZES; i++) {
		int64_t size = memory->sizes[i].size * memory->sizes[i].count;

		if ((uint64_t)memory->sizes[i].size - ARENA_CHUNK_SIZE > 16 ||
		    size < LARGE_BYTES / 2)
			continue;
		unowned -= size;
		say(table,
		    "Blocks of %d bytes (%s) are the size of HotSpot's arenas, mostly the JIT "
		    "compiler's. They are usually freed within seconds of a compilation.",
		    (int)memory->sizes[i].size, bytes(size));
		end_remark(table);
	}
	if (is_large(memory, unowned))
		say(table,
		    "%s of malloc memory belongs to HotSpot or to native libraries. "
		    "jvmsnoop trace --malloc live shows who allocates more.",
		    bytes(unowned));
	end_remark(table);
	if (is_large(memory, memory->rows[ROW_MALLOC_UNWALKED]))
		say(table, "Some malloc memory was not split into used and freed. "
			   "jvmsnoop memory, without --quick, does that.");
	end_remark(table);
	if (has_other_allocator(memory)) {
		say(table, "The allocator is ");
		say_escaped(table, memory->allocator);
		say(table,
		    ". Its heap is in Other, and cannot be split into used and free, or told "
		    "from what libraries map themselves.");
	} else if (!*memory->unsplit && is_large(memory, memory->rows[ROW_OTHER])) {
		say(table,
		    "Other is large. It is memory that neither malloc nor a known part of the "
		    "JVM holds, most often what a native library has mapped itself.");
	}
	end_remark(table);
	return table->out->size > size_before;
}

void resident_table_append_numbers(struct buffer *out, const struct resident_memory *memory)
{
	struct table table = {.out = out, .memory = memory};

	append_rows(out, memory);
	append_contents(&table);
	append_accounting(&table);
	buffer_deinit(&table.text);
}

void resident_table_append(struct buffer *out, const struct resident_memory *memory)
{
	struct table table = {.out = out, .memory = memory};

	resident_table_append_numbers(out, memory);
	remark_on_limit(&table);
	remark_on_freed(&table);

	bool may_leak = remark_on_jvm(&table);

	if (remark_on_native(&table) || may_leak)
		say(&table, "One reading cannot show a leak. jvmsnoop trace says which row grows.");
	end_remark(&table);
	buffer_deinit(&table.text);
}
