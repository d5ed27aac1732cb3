#include "collector/upload/child.h"

#include "s3/client.h"
#include "util/channel.h"
#include "util/cleanup.h"

void uploader_serve(const struct s3_bucket *bucket, int channel)
{
	_cleanup_(s3_client_deinit) struct s3_client client = {0};
	struct upload_result setup = {0};

	setup.error = s3_client_init(&client, bucket, &setup.reason);
	for (int error = 0; !error;) {
		struct upload_result result = setup;
		_cleanup_close_ int fd = -1;
		struct chunk_key key;

		if (channel_receive(channel, &key, sizeof(key), &fd))
			return;
		if (!result.error && *key.text)
			result.error = s3_put(&client, key.text, fd, &result.reason);
		error = channel_send(channel, &result, sizeof(result), -1);
	}
}
