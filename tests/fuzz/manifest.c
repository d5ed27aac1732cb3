/* The input as a manifest, and as a jar. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "host/jar.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_and_release(struct manifest *manifest)
{
	const char *const values[] = {manifest->title, manifest->version, manifest->premain_class,
				      manifest->agent_class};

	for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
		if (values[i] && (strpbrk(values[i], "\r\n") ||
				  strlen(values[i]) > MANIFEST_VALUE_LIMIT + strlen(TEXT_CUT_MARK)))
			abort();
	manifest_deinit(manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("jar", MFD_CLOEXEC);
	struct manifest manifest;

	if (file_write_all(fd, data, size) != 0 ||
	    manifest_parse((const char *)data, size, &manifest) != 0)
		abort();
	check_and_release(&manifest);
	if (jar_read_manifest(fd, &manifest) == 0)
		check_and_release(&manifest);
	return 0;
}
