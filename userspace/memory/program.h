/* The counting program in the kernel, its counts, and what one of its hits costs. */
#pragma once

#include "hotspot/memory/sites.h"
#include "memory/options.h"
#include "tracer/programs.h"

struct malloc_program {
	struct malloc_bpf *skeleton;
	struct jvm_counts *jvm_counts; /* shared with the kernel, and across fork() */
	int fd, wakeups_fd;
	bool multi;
};

struct trap_prices {
	int64_t emulated_ns, stepped_ns;
};

int malloc_program_load(struct malloc_program *program, const struct malloc_options *options,
			enum uprobe_kind uprobes);
void malloc_program_deinit(struct malloc_program *program);

struct malloc_target {
	pid_t pid;
	uint32_t jvm, file; /* indices in the counts */
	int fd;		    /* the very descriptor that the sites were found in */
};

#define ALL_SLOTS UINT64_MAX

/* Probes the sites in these slots. Appends the links, some of them even on failure. */
int malloc_program_attach(const struct malloc_program *program, const struct malloc_target *target,
			  const struct malloc_sites *sites, uint64_t slots,
			  struct link_list *links);
/* Drops the blocks of a JVM that has ended. */
void malloc_program_forget_blocks(const struct malloc_program *program, uint32_t serial);
/* Times the real program on a function of our own. */
int malloc_program_calibrate(const struct malloc_program *program, struct workers *closers,
			     struct trap_prices *ret);

static inline int64_t file_armed_ns(const struct file_counts *file, int64_t now_ns)
{
	int64_t clock_ns = __atomic_load_n(&file->armed_clock_ns, __ATOMIC_RELAXED);

	return clock_ns < 0 ? MAX(clock_ns + now_ns, 0) : clock_ns;
}
