#include "binary/debug_file.h"

#include <fcntl.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "util/cursor.h"
#include "util/file.h"
#include "util/root.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define BUILD_ID_LIMIT 64
#define PIECE_SIZE (64 << 10)
#define LZMA_MEMORY_LIMIT (128 << 20)

/* What makes a file the right one: the build id, or if that is empty, the CRC. */
struct proof {
	char build_id[2 * BUILD_ID_LIMIT + 1];
	uint32_t crc;
};

static struct cursor section_cursor(struct elf_file *file, const char *name)
{
	struct elf_section section;

	if (elf_file_contents(file, name, &section) != 0)
		return (struct cursor){.failed = true};
	return cursor_over(section.bytes, section.size);
}

static bool read_build_id(struct elf_file *file, struct proof *ret)
{
	struct cursor note = section_cursor(file, ".note.gnu.build-id");
	size_t name_size = cursor_little_endian(&note, 4), size = cursor_little_endian(&note, 4);

	cursor_take(&note, 4 + roundup(name_size, 4));

	const uint8_t *id = cursor_take(&note, size);

	if (!id || size < 2 || size > BUILD_ID_LIMIT)
		return false;
	for (size_t i = 0; i < size; i++)
		snprintf(ret->build_id + 2 * i, 3, "%02x", id[i]);
	return true;
}

static bool has_crc(int fd, uint32_t wanted)
{
	_cleanup_free_ uint8_t *piece = malloc(PIECE_SIZE);
	struct stat status;
	uint32_t crc = 0;

	if (!piece || fstat(fd, &status) < 0 || status.st_size > DEBUG_FILE_LIMIT)
		return false;
	for (off_t at = 0; at < status.st_size;) {
		ssize_t size = pread(fd, piece, PIECE_SIZE, at);

		if (size <= 0)
			return false;
		crc = crc32(crc, piece, size);
		at += size;
	}
	return crc == wanted;
}

static bool is_proven(struct elf_file *debug, const struct proof *proof)
{
	struct proof own = {0};

	if (!*proof->build_id)
		return has_crc(elf_file_fd(debug), proof->crc);
	return read_build_id(debug, &own) && strcmp(own.build_id, proof->build_id) == 0;
}

static bool adopt_descriptor(struct elf_file *file, int fd, const struct proof *proof)
{
	_cleanup_(elf_file_freep) struct elf_file *debug = NULL;
	struct reason ignored;

	if (fd < 0 || elf_file_open(fd, &ignored, &debug) != 0 || !elf_file_has_symbols(debug) ||
	    (proof && !is_proven(debug, proof)))
		return false;
	elf_file_adopt_symbols(file, take_ptr(debug));
	return true;
}

static bool adopt_path(struct elf_file *file, int root_fd, const char *path,
		       const struct proof *proof)
{
	_cleanup_close_ int fd = root_open_regular(root_fd, path);

	if (!adopt_descriptor(file, fd, proof))
		return false;
	log_debug("took symbols from %s", path);
	return true;
}

static bool adopt_by_build_id(struct elf_file *file, int root_fd)
{
	struct proof proof = {0};
	char path[PATH_MAX];

	if (!read_build_id(file, &proof))
		return false;
	snprintf(path, sizeof(path), DEBUG_FOLDER "/.build-id/%.2s/%s.debug", proof.build_id,
		 proof.build_id + 2);
	return adopt_path(file, root_fd, path, &proof);
}

static bool adopt_by_link(struct elf_file *file, const char *library, int root_fd)
{
	static const struct {
		const char *before, *after;
	} places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};
	struct cursor link = section_cursor(file, ".gnu_debuglink");
	const char *name = cursor_string(&link), *slash = strrchr(library, '/');

	cursor_seek(&link, roundup(link.offset, 4));

	struct proof proof = {.crc = cursor_little_endian(&link, 4)};

	if (link.failed || !slash || strchr(name, '/'))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char path[PATH_MAX];

		if (snprintf(path, sizeof(path), "%s%.*s%s/%s", places[i].before,
			     (int)(slash - library), library, places[i].after, name) < PATH_MAX &&
		    adopt_path(file, root_fd, path, &proof))
			return true;
	}
	return false;
}

static bool unpack_xz(struct cursor packed, int fd)
{
	_cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	_cleanup_free_ uint8_t *piece = malloc(PIECE_SIZE);
	lzma_ret result = lzma_stream_decoder(&stream, LZMA_MEMORY_LIMIT, 0);

	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (piece && result == LZMA_OK) {
		stream.next_out = piece;
		stream.avail_out = PIECE_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		if (stream.total_out > MINI_DEBUG_INFO_LIMIT ||
		    file_write_all(fd, piece, PIECE_SIZE - stream.avail_out) != 0)
			return false;
	}
	return result == LZMA_STREAM_END;
}

static bool adopt_mini_debug_info(struct elf_file *file)
{
	struct cursor packed = section_cursor(file, ".gnu_debugdata");
	_cleanup_close_ int fd = packed.failed ? -1 : memfd_create("debugdata", MFD_CLOEXEC);

	if (fd < 0 || !unpack_xz(packed, fd) || !adopt_descriptor(file, fd, NULL))
		return false;
	log_debug("took symbols from .gnu_debugdata");
	return true;
}

static bool adopt_from_root(struct elf_file *file, const char *path, int root_fd)
{
	return path && root_fd >= 0 &&
	       (adopt_by_build_id(file, root_fd) || adopt_by_link(file, path, root_fd));
}

enum symbol_source debug_file_adopt(struct elf_file *file, const char *path, int root_fd)
{
	if (elf_file_has_symbols(file))
		return SYMBOLS_FROM_FILE_OR_HOST;
	if (adopt_from_root(file, path, root_fd))
		return SYMBOLS_FROM_ROOT;

	_cleanup_close_ int host_fd = open("/", O_PATH | O_CLOEXEC);

	return adopt_from_root(file, path, host_fd) || adopt_mini_debug_info(file)
		       ? SYMBOLS_FROM_FILE_OR_HOST
		       : SYMBOLS_NONE;
}
