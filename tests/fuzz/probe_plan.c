/* The input as a libjvm.so: reading it, and planning its probes and its inspection. */
#include <string.h>
#include <sys/mman.h>

#include "hotspot/inspect/inspect.h"
#include "hotspot/plan/plan.h"
#include "util/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool starts_instruction(struct elf_file *file, uint64_t address)
{
	_cleanup_(function_deinit) struct function function = {0};

	if (function_bounds(file, address, &function) != 0 ||
	    function_decode(file, function.start, &function) != 0)
		return false;
	array_for_each(instruction, &function.instructions)
		if (instruction->address == address)
			return true;
	return false;
}

/* The bytes that the kernel would probe must be those that were decoded. */
static void check_site(struct elf_file *file, const struct probe_site *site, const uint8_t *data,
		       size_t size)
{
	uint8_t decoded;

	if (!starts_instruction(file, site->address) || site->address > UINT32_MAX ||
	    site->file_offset >= size || elf_file_read(file, site->address, &decoded, 1) != 0 ||
	    data[site->file_offset] != decoded)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("libjvm.so", MFD_CLOEXEC);
	_cleanup_(libjvm_freep) struct libjvm *libjvm = NULL;
	_cleanup_free_ struct inspection_plan *inspection = NULL;
	_cleanup_(probe_plan_deinit) struct probe_plan plan = {0};
	struct reason reason;

	if (file_write_all(fd, data, size) != 0)
		abort();
	if (libjvm_open(fd, &reason, &libjvm) != 0)
		return 0;
	inspection_plan_new(libjvm, &inspection);
	if (probe_plan_init(&plan, libjvm, &reason) == 0)
		array_for_each(site, &plan.sites)
			check_site(libjvm->elf, site, data, size);
	return 0;
}
