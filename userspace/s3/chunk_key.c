#include "s3/chunk_key.h"

#include <ctype.h>
#include <stdio.h>

#include "util/text.h"

struct host_folder host_folder_of(const char *host)
{
	struct host_folder folder = {"_"};

	for (size_t i = 0; host[i] && i < sizeof(folder.text) - 1; i++) {
		bool is_usual = isalnum((unsigned char)host[i]) || host[i] == '-' ||
				(host[i] == '.' && i > 0);

		folder.text[i] = is_usual ? host[i] : '_';
	}
	return folder;
}

struct chunk_key chunk_key_of(const char *folder, const struct chunk_ref *ref)
{
	struct chunk_key key;

	snprintf(key.text, sizeof(key.text), "%s/%s", folder, chunk_ref_path(ref).text);
	return key;
}

int chunk_key_parse(const char *key, struct host_folder *ret_folder, struct chunk_ref *ret)
{
	size_t size = strcspn(key, "/");
	struct host_folder folder = {""};
	struct chunk_ref ref;

	if (!key[size] || size >= sizeof(folder.text))
		return -EINVAL;
	memcpy(folder.text, key, size);
	if (!text_equals(host_folder_of(folder.text).text, folder.text) ||
	    chunk_ref_parse(key + size + 1, &ref) || ref.is_growing)
		return -EINVAL;
	*ret_folder = folder;
	*ret = ref;
	return 0;
}
