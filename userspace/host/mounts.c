#include "host/mounts.h"

#include "util/file.h"
#include "util/text.h"

#define MOUNTINFO_LIMIT (64 << 20)

char *mounts_unescape(char *field)
{
	char *out = field;

	for (const char *in = field; *in; out++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out = (in[1] & 7) << 6 | (in[2] & 7) << 3 | (in[3] & 7);
			in += 4;
		} else {
			*out = *in++;
		}
	}
	*out = '\0';
	return field;
}

/* "ID PARENT DEVICE ROOT POINT OPTIONS [TAG]... - TYPE SOURCE OPTIONS" */
static int add_line(struct mounts *mounts, char *line, const char *type)
{
	char *tail = strstr(line, " - "), *fields[5];

	if (!tail)
		return 0;
	*tail = '\0';
	tail += strlen(" - ");
	if (!text_equals(strsep(&tail, " "), type) || !strsep(&tail, " ") || !tail)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	if (!line)
		return 0;
	return array_push(mounts, ((struct mount_entry){mounts_unescape(fields[3]),
							mounts_unescape(fields[4]), tail}));
}

int mounts_read(int directory_fd, const char *mountinfo, const char *type, struct mounts *mounts)
{
	int error = file_read_at(directory_fd, mountinfo, MOUNTINFO_LIMIT, &mounts->text);
	char *rest = mounts->text.data;

	for (char *line; !error && (line = strsep(&rest, "\n"));)
		error = add_line(mounts, line, type);
	return error;
}

void mounts_deinit(struct mounts *mounts)
{
	array_deinit(mounts);
	buffer_deinit(&mounts->text);
}
