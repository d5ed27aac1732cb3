/* The input as a core dump: its tables, its maps, and reads of all that they promise. */
#include <sys/mman.h>

#include "host/core.h"
#include "host/loader.h"
#include "util/file.h"

#define VISIT_LIMIT 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_around(const struct core *core, uint64_t address)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const struct mapping *mapping;
	char bytes[64];

	memory_read(&core->memory, address - sizeof(bytes) / 2, bytes, sizeof(bytes));
	memory_read_string(&core->memory, address, 300, &text);
	loader_find_mapping(&core->memory, &core->maps, address, &mapping);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("core", MFD_CLOEXEC);
	_cleanup_(core_freep) struct core *core = NULL;
	struct reason reason = {""};

	if (file_write_all(fd, data, size) != 0)
		abort();
	if (core_open(fd, &reason, &core) != 0) {
		if (!reason.text[0])
			abort();
		return 0;
	}
	for (size_t i = 0; i < MIN(core->segments.count, VISIT_LIMIT); i++) {
		read_around(core, core->segments.items[i].start);
		read_around(core, core->segments.items[i].end);
	}
	for (size_t i = 0; i < MIN(core->maps.count, VISIT_LIMIT); i++) {
		const struct mapping *mapping = &core->maps.items[i];

		if (mapping->path[0] != '/' || mapping->end <= mapping->start)
			abort();
		loader_refutes_function(&core->memory, &core->maps, mapping, mapping->start);
	}
	return 0;
}
