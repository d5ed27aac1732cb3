#include "s3/bucket.h"

#include <ctype.h>
#include <fcntl.h>

#include "s3/http.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/text.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
#define DNS_LABEL_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"
#define DEFAULT_REGION "us-east-1"
/* A key has at most 1024 bytes, and our part of it less than 200. */
#define URL_LIMIT 800
#define CERTIFICATES_LIMIT (16 << 20)

void s3_append_escaped(struct buffer *out, const char *text, bool keeps_slashes)
{
	for (; *text; text++)
		if (strchr(NAME_BYTES "~", *text) || (keeps_slashes && *text == '/'))
			buffer_append_char(out, *text);
		else
			buffer_printf(out, "%%%02X", (unsigned char)*text);
}

/* Servers and proxies resolve these each in their own way, and then the signature is wrong. */
static bool has_odd_segment(const char *path)
{
	return strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../") ||
	       text_ends_with(path, "/.") || text_ends_with(path, "/..");
}

int s3_url_check(const char *url, struct reason *reason)
{
	const char *name = text_after(url, S3_SCHEME);
	size_t size = name ? strspn(name, NAME_BYTES) : 0;

	if (strchr(url, '@') && (!name || name[size] != '/'))
		return reason_set(reason, -EINVAL,
				  "credentials do not go in an s3:// URL, but in "
				  "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
	if (!size || *name == '.' || (name[size] && name[size] != '/'))
		return reason_set(reason, -EINVAL,
				  "a store is named as s3://BUCKET or s3://BUCKET/PREFIX, "
				  "and its address goes in AWS_ENDPOINT_URL");
	if (strlen(url) > URL_LIMIT)
		return reason_set(reason, -EINVAL, "the s3:// URL is longer than %d bytes",
				  URL_LIMIT);
	if (has_odd_segment(name) || !text_is_plain(name, strlen(name)))
		return reason_set(reason, -EINVAL,
				  "the prefix of an s3:// URL cannot have control characters, "
				  "or an empty, '.' or '..' part");
	return 0;
}

/* Sets *ret to NULL if the variable is unset or empty. Its value may end up in a header. */
static int read_variable(struct s3_bucket *bucket, const char *name, struct reason *reason,
			 const char **ret)
{
	const char *value = getenv(name);

	*ret = NULL;
	if (!value || !*value)
		return 0;
	for (const char *at = value; *at; at++)
		if (!isgraph((unsigned char)*at))
			return reason_set(reason, -EINVAL,
					  "%s holds a space, a line end or a byte beyond ASCII",
					  name);
	*ret = arena_copy(&bucket->texts, value, strlen(value));
	return *ret ? 0 : reason_set(reason, -ENOMEM, "out of memory");
}

static int read_either(struct s3_bucket *bucket, const char *name, const char *other_name,
		       struct reason *reason, const char **ret)
{
	int error = read_variable(bucket, name, reason, ret);

	return error || *ret ? error : read_variable(bucket, other_name, reason, ret);
}

static int read_identity(struct s3_bucket *bucket, struct reason *reason)
{
	int error = read_variable(bucket, "AWS_ACCESS_KEY_ID", reason, &bucket->key_id);

	error = error ?: read_variable(bucket, "AWS_SECRET_ACCESS_KEY", reason, &bucket->secret);
	error = error ?: read_variable(bucket, "AWS_SESSION_TOKEN", reason, &bucket->token);
	if (!error)
		error = read_either(bucket, "AWS_REGION", "AWS_DEFAULT_REGION", reason,
				    &bucket->region);
	if (error)
		return error;
	if (!bucket->key_id || !bucket->secret)
		return reason_set(reason, -EINVAL,
				  "%s is not set, and credentials are looked for nowhere else",
				  bucket->key_id ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID");
	bucket->region = bucket->region ?: DEFAULT_REGION;
	if (bucket->region[strspn(bucket->region, NAME_BYTES)])
		return reason_set(reason, -EINVAL,
				  "AWS_REGION takes a name such as " DEFAULT_REGION);
	return 0;
}

static int read_certificates(struct s3_bucket *bucket, struct reason *reason)
{
	const char *path = getenv("AWS_CA_BUNDLE");

	if (!path || !*path)
		return 0;

	int error = file_read_at(AT_FDCWD, path, CERTIFICATES_LIMIT, &bucket->certificates);

	if (error)
		return reason_set(reason, error, "cannot read AWS_CA_BUNDLE, %s: %s", path,
				  strerror(-error));
	if (!strstr(bucket->certificates.data, "CERTIFICATE-----"))
		return reason_set(reason, -EINVAL, "AWS_CA_BUNDLE, %s, holds no PEM certificate",
				  path);
	return 0;
}

/* Moves the buffer's content into the bucket. NULL without memory. */
static const char *keep(struct s3_bucket *bucket, struct buffer *text)
{
	const char *copy =
		buffer_string(text) ? arena_copy(&bucket->texts, text->data, text->size) : NULL;

	buffer_deinit(text);
	*text = (struct buffer){0};
	return copy;
}

/* A name with dots would not match Amazon's wildcard certificate, so it goes in the path. */
static void use_amazon(struct s3_bucket *bucket, const char *name)
{
	bool is_label = !name[strspn(name, DNS_LABEL_BYTES)];
	struct buffer text = {0};

	bucket->scheme = "https";
	buffer_printf(&text, "%s%ss3.%s.amazonaws.com%s", is_label ? name : "", is_label ? "." : "",
		      bucket->region, text_after(bucket->region, "cn-") ? ".cn" : "");
	bucket->authority = keep(bucket, &text);
	if (!is_label)
		buffer_printf(&text, "/%s", name);
	bucket->path = keep(bucket, &text);
}

static int use_endpoint(struct s3_bucket *bucket, const char *endpoint, const char *name,
			struct reason *reason)
{
	const char *secure = text_after(endpoint, "https://");
	const char *authority = secure ?: text_after(endpoint, "http://") ?: "";
	size_t size = strspn(authority, NAME_BYTES ":[]");
	const char *path = authority + size;
	struct buffer text = {0};

	if (!size || (*path && *path != '/') || path[strspn(path, NAME_BYTES "/~")] ||
	    has_odd_segment(path))
		return reason_set(reason, -EINVAL,
				  "AWS_ENDPOINT_URL takes https://HOST[:PORT] or "
				  "http://HOST[:PORT], without a user or a query");
	bucket->scheme = secure ? "https" : "http";
	bucket->authority = arena_copy(&bucket->texts, authority, size);
	buffer_printf(&text, "%s%s%s", path, text_ends_with(path, "/") ? "" : "/", name);
	bucket->path = keep(bucket, &text);
	return 0;
}

static int locate(struct s3_bucket *bucket, const char *url, struct reason *reason)
{
	const char *start = url + strlen(S3_SCHEME), *end = strchrnul(start, '/'), *endpoint;
	const char *name = arena_copy(&bucket->texts, start, end - start);
	struct buffer text = {0};
	int error =
		read_either(bucket, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", reason, &endpoint);

	if (!error && name && endpoint)
		error = use_endpoint(bucket, endpoint, name, reason);
	else if (!error && name)
		use_amazon(bucket, name);
	if (*end)
		buffer_printf(&text, "%s%s", end + 1, text_ends_with(end, "/") ? "" : "/");
	bucket->prefix = keep(bucket, &text);
	bucket->url = arena_copy(&bucket->texts, url, strlen(url) - text_ends_with(url, "/"));
	if (!error && (!bucket->authority || !bucket->path || !bucket->prefix || !bucket->url))
		return reason_set(reason, -ENOMEM, "out of memory");
	return error;
}

int s3_bucket_init(struct s3_bucket *bucket, const char *url, struct reason *reason)
{
	*bucket = (struct s3_bucket){0};

	int error = http_check_build(reason) ?: s3_url_check(url, reason);

	error = error ?: read_identity(bucket, reason);
	error = error ?: locate(bucket, url, reason);
	return error ?: read_certificates(bucket, reason);
}

void s3_bucket_deinit(struct s3_bucket *bucket)
{
	buffer_deinit(&bucket->certificates);
	arena_deinit(&bucket->texts);
	*bucket = (struct s3_bucket){0};
}
