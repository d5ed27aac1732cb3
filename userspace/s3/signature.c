#include "s3/signature.h"

#include <sha2.h>

#include "util/array.h"
#include "util/cleanup.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define SCOPE "%s/%s/s3/aws4_request"

struct digest {
	uint8_t bytes[SHA256_DIGEST_LENGTH];
};

struct s3_hash s3_hash_bytes(const void *bytes, size_t size)
{
	struct s3_hash hash;

	SHA256Data(bytes, size, hash.hex);
	return hash;
}

int s3_hash_file(int fd, size_t size, struct s3_hash *ret)
{
	uint8_t piece[16 << 10];
	SHA2_CTX context;

	SHA256Init(&context);
	for (size_t offset = 0; offset < size;) {
		ssize_t done = pread(fd, piece, MIN(sizeof(piece), size - offset), offset);

		if (done <= 0)
			return done < 0 ? -errno : -ENODATA;
		SHA256Update(&context, piece, done);
		offset += done;
	}
	SHA256End(&context, ret->hex);
	return 0;
}

static struct digest hash_after_key(const uint8_t key[SHA256_BLOCK_LENGTH], uint8_t pad,
				    const void *bytes, size_t size)
{
	uint8_t padded[SHA256_BLOCK_LENGTH];
	struct digest digest;
	SHA2_CTX context;

	for (size_t i = 0; i < sizeof(padded); i++)
		padded[i] = key[i] ^ pad;
	SHA256Init(&context);
	SHA256Update(&context, padded, sizeof(padded));
	SHA256Update(&context, bytes, size);
	SHA256Final(digest.bytes, &context);
	return digest;
}

/* RFC 2104. */
static struct digest hmac(const void *key, size_t key_size, const char *text)
{
	uint8_t block[SHA256_BLOCK_LENGTH] = {0};
	SHA2_CTX context;

	if (key_size <= sizeof(block)) {
		memcpy(block, key, key_size);
	} else {
		SHA256Init(&context);
		SHA256Update(&context, key, key_size);
		SHA256Final(block, &context);
	}

	struct digest inner = hash_after_key(block, 0x36, text, strlen(text));

	return hash_after_key(block, 0x5c, &inner, sizeof(inner));
}

static void append_signature(struct buffer *out, const struct s3_bucket *bucket, const char *day,
			     const char *statement)
{
	const char *const steps[] = {bucket->region, "s3", "aws4_request", statement};
	_cleanup_(buffer_deinit) struct buffer secret = {0};

	buffer_printf(&secret, "AWS4%s", bucket->secret);
	if (secret.failed || !statement) {
		out->failed = true;
		return;
	}

	struct digest key = hmac(secret.data, secret.size, day);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		key = hmac(&key, sizeof(key), steps[i]);
	for (size_t i = 0; i < sizeof(key.bytes); i++)
		buffer_printf(out, "%02x", key.bytes[i]);
}

static void append_headers(struct buffer *out, const char *gap, const struct s3_bucket *bucket,
			   const struct s3_hash *body_hash, const char *moment)
{
	buffer_printf(out, "host:%s%s\nx-amz-content-sha256:%s%s\nx-amz-date:%s%s\n", gap,
		      bucket->authority, gap, body_hash->hex, gap, moment);
	if (bucket->token)
		buffer_printf(out, "x-amz-security-token:%s%s\n", gap, bucket->token);
}

void s3_sign(const struct s3_bucket *bucket, const struct s3_signed_request *request,
	     struct buffer *headers)
{
	const char *names = bucket->token
				    ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
				    : "host;x-amz-content-sha256;x-amz-date";
	_cleanup_(buffer_deinit) struct buffer canonical = {0}, statement = {0};
	char moment[32], day[16];
	struct tm parts;

	gmtime_r(&request->time, &parts);
	strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", &parts);
	strftime(day, sizeof(day), "%Y%m%d", &parts);

	buffer_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
	append_headers(&canonical, "", bucket, &request->body_hash, moment);
	buffer_printf(&canonical, "\n%s\n%s", names, request->body_hash.hex);
	headers->failed |= canonical.failed;
	buffer_printf(&statement, ALGORITHM "\n%s\n" SCOPE "\n%s", moment, day, bucket->region,
		      s3_hash_bytes(canonical.data, canonical.size).hex);

	append_headers(headers, " ", bucket, &request->body_hash, moment);
	buffer_printf(headers,
		      "Authorization: " ALGORITHM " Credential=%s/" SCOPE
		      ", SignedHeaders=%s, Signature=",
		      bucket->key_id, day, bucket->region, names);
	append_signature(headers, bucket, day, buffer_string(&statement));
	buffer_append_char(headers, '\n');
}
