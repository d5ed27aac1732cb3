#include "host/jar.h"

#include <stdint.h>
#include <strings.h>
#include <sys/stat.h>
#include <unzip.h>

#include "util/array.h"
#include "util/cleanup.h"
#include "util/text.h"

#define MANIFEST_NAME "META-INF/MANIFEST.MF"
#define WINDOW_SIZE (16 << 10)

/* minizip reads a byte at a time, so it gets a window on the file, and a budget. */
struct jar_stream {
	int fd;
	uint64_t size, position, total_read;
	uint64_t window_start, window_size;
	uint8_t window[WINDOW_SIZE];
};

static bool fill_window(struct jar_stream *jar)
{
	if (jar->position - jar->window_start < jar->window_size)
		return true;
	if (jar->position >= jar->size || jar->total_read > JAR_READ_LIMIT)
		return false;

	ssize_t size = pread(jar->fd, jar->window, sizeof(jar->window), jar->position);

	jar->window_start = jar->position;
	jar->window_size = MAX(size, 0);
	jar->total_read += jar->window_size;
	return size > 0;
}

static uLong stream_read(void *opaque, void *stream, void *bytes, uLong size)
{
	struct jar_stream *jar = stream;
	uLong done = 0;

	while (done < size && fill_window(jar)) {
		size_t skip = jar->position - jar->window_start;
		size_t piece = MIN(size - done, jar->window_size - skip);

		memcpy((char *)bytes + done, jar->window + skip, piece);
		jar->position += piece;
		done += piece;
	}
	return done;
}

static long stream_seek(void *opaque, void *stream, ZPOS64_T offset, int origin)
{
	struct jar_stream *jar = stream;

	jar->position = offset + (origin == ZLIB_FILEFUNC_SEEK_END   ? jar->size
				  : origin == ZLIB_FILEFUNC_SEEK_CUR ? jar->position
								     : 0);
	return 0;
}

static ZPOS64_T stream_tell(void *opaque, void *stream)
{
	return ((struct jar_stream *)stream)->position;
}

static void *stream_open(void *opaque, const void *name, int mode)
{
	return opaque;
}

static int stream_close(void *opaque, void *stream)
{
	return 0;
}

/* Asked only after a short read, which is never in order. */
static int stream_error(void *opaque, void *stream)
{
	return 1;
}

DEFINE_CLEANUP(unzFile, unzClose)

/* Like libinstrument, this takes the first entry with the name. */
static int find_manifest(unzFile zip)
{
	int result = unzGoToFirstFile(zip);

	for (int count = 0; result == UNZ_OK; result = unzGoToNextFile(zip)) {
		char name[sizeof(MANIFEST_NAME) + 1] = "";

		if (++count > JAR_ENTRY_LIMIT)
			return -EFBIG;
		if (unzGetCurrentFileInfo64(zip, NULL, name, sizeof(name) - 1, NULL, 0, NULL, 0))
			return -EBADMSG;
		if (strcasecmp(name, MANIFEST_NAME) == 0)
			return 0;
	}
	return result == UNZ_END_OF_LIST_OF_FILE ? -ENOENT : -EBADMSG;
}

/* The length of the line at `text`. `*ret_next` is that with its ending. */
static size_t line_length(const char *text, size_t size, size_t *ret_next)
{
	size_t length = 0;

	while (length < size && text[length] != '\r' && text[length] != '\n')
		length++;
	*ret_next = MIN(length + 1, size);
	if (length + 1 < size && text[length] == '\r' && text[length + 1] == '\n')
		++*ret_next;
	return length;
}

/* The main section ends at the first empty line. */
static size_t main_section_size(const char *text, size_t size)
{
	size_t at = 0;

	for (size_t next; at < size && line_length(text + at, size - at, &next) > 0;)
		at += next;
	return at;
}

static int inflate_manifest(unzFile zip, struct manifest *ret)
{
	_cleanup_free_ char *text = malloc(MANIFEST_LIMIT);

	if (!text)
		return -ENOMEM;

	int size = unzOpenCurrentFile(zip) ? -1 : unzReadCurrentFile(zip, text, MANIFEST_LIMIT);

	/* The CRC is checked only if the entry was read to its end. */
	if (size < 0 || unzCloseCurrentFile(zip) != UNZ_OK)
		return -EBADMSG;
	if (main_section_size(text, size) == MANIFEST_LIMIT)
		return -EFBIG;
	return manifest_parse(text, size, ret);
}

int jar_read_manifest(int fd, struct manifest *ret)
{
	struct jar_stream jar = {.fd = fd};
	zlib_filefunc64_def functions = {
		.zopen64_file = stream_open,
		.zread_file = stream_read,
		.ztell64_file = stream_tell,
		.zseek64_file = stream_seek,
		.zclose_file = stream_close,
		.zerror_file = stream_error,
		.opaque = &jar,
	};
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -errno;
	jar.size = status.st_size;

	_cleanup_(unzClosep) unzFile zip = unzOpen2_64("", &functions);
	int error = zip ? find_manifest(zip) ?: inflate_manifest(zip, ret) : -EBADMSG;

	return error && jar.total_read > JAR_READ_LIMIT ? -EFBIG : error;
}

/* `header` is "Name: value", with its continuation lines joined. */
static int take_header(struct buffer *header, struct manifest *manifest)
{
	const struct {
		const char *name;
		char **slot;
	} wanted[] = {
		{"Implementation-Title: ", &manifest->title},
		{"Implementation-Version: ", &manifest->version},
		{"Premain-Class: ", &manifest->premain_class},
		{"Agent-Class: ", &manifest->agent_class},
		{"Launcher-Agent-Class: ", &manifest->launcher_agent_class},
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		size_t skip = strlen(wanted[i].name);

		if (header->size < skip || strncasecmp(header->data, wanted[i].name, skip) != 0)
			continue;
		while (header->size > skip && header->data[header->size - 1] == ' ')
			header->size--;
		if (header->size > skip + MANIFEST_VALUE_LIMIT) {
			header->size = skip + MANIFEST_VALUE_LIMIT;
			buffer_append_string(header, TEXT_CUT_MARK);
		}

		const char *text = buffer_string(header);

		/* Of a repeated name, libinstrument takes the first. */
		if (text && !*wanted[i].slot)
			return text_replace(wanted[i].slot, text + skip + strspn(text + skip, " "));
	}
	return header->failed ? -ENOMEM : 0;
}

int manifest_parse(const char *text, size_t size, struct manifest *ret)
{
	_cleanup_(manifest_deinit) struct manifest manifest = {0};
	_cleanup_(buffer_deinit) struct buffer header = {0};

	size = main_section_size(text, size);
	for (size_t at = 0, next; at < size;) {
		size_t length = line_length(text + at, size - at, &next);
		bool continues = text[at] == ' ';

		buffer_append(&header, text + at + continues, length - continues);
		at += next;
		if (at < size && text[at] == ' ')
			continue;

		int error = take_header(&header, &manifest);

		if (error)
			return error;
		header.size = 0;
	}
	*ret = take_value(manifest, (struct manifest){0});
	return 0;
}

void manifest_deinit(struct manifest *manifest)
{
	free(manifest->title);
	free(manifest->version);
	free(manifest->premain_class);
	free(manifest->agent_class);
	free(manifest->launcher_agent_class);
	*manifest = (struct manifest){0};
}
