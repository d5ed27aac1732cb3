#include "s3/response.h"

#include "util/array.h"
#include "util/cleanup.h"
#include "util/parse.h"
#include "util/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define CODE_LIMIT 48
#define OBJECT_SIZE_LIMIT (1ULL << 46)
#define CHECK_CREDENTIALS \
	"the credentials were refused: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
#define CHECK_TOKEN "AWS_SESSION_TOKEN was refused: it may have expired"
#define CHECK_PLACE "check AWS_REGION and AWS_ENDPOINT_URL"

/* A part of a NUL-terminated document. `start` is NULL if it was not found. */
struct span {
	const char *start, *end;
};

#define element_in(span, name) between(span, "<" name ">", "</" name ">")

static const char *find(const char *start, const char *end, const char *text)
{
	return start ? memmem(start, end - start, text, strlen(text)) : NULL;
}

static struct span between(struct span span, const char *opening, const char *closing)
{
	const char *start = find(span.start, span.end, opening);
	const char *end = start ? find(start + strlen(opening), span.end, closing) : NULL;

	return end ? (struct span){start + strlen(opening), end} : (struct span){0};
}

/* Returns the bytes used. What is no reference to an ASCII character stands for itself. */
static size_t decode_reference(const char *text, char *ret)
{
	static const char *const names[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
	const char *hex = text_after(text, "&#x"), *digits = hex ?: text_after(text, "&#");
	char *end = NULL;
	unsigned long code = digits ? strtoul(digits, &end, hex ? 16 : 10) : 0;

	*ret = *text;
	if (code > 0 && code < 0x80 && *end == ';') {
		*ret = (char)code;
		return end + 1 - text;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_after(text, names[i])) {
			*ret = "&<>\"'"[i];
			return strlen(names[i]);
		}
	return 1;
}

/* Replaces the buffer's content. Empty if the span was not found, or without memory. */
static const char *text_of(struct span span, struct buffer *out)
{
	out->size = 0;
	for (const char *at = span.start; at && at < span.end;) {
		char byte = *at;

		at += byte == '&' ? decode_reference(at, &byte) : 1;
		buffer_append_char(out, byte);
	}
	return buffer_string(out) ?: "";
}

static int visit_object(struct span object, struct s3_visitor *visitor, struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	uint64_t size = 0;
	int error = parse_unsigned(text_of(element_in(object, "Size"), &text), OBJECT_SIZE_LIMIT,
				   &size);
	const char *key = text_of(element_in(object, "Key"), &text);

	if (text.failed)
		return reason_set(reason, -ENOMEM, "out of memory");
	if (error || !*key)
		return reason_set(reason, -EBADMSG, "an object is listed without its key or size");
	return visitor->visit(visitor, key, size, reason);
}

static int visit_folder(struct span folder, struct s3_visitor *visitor, struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const char *key = text_of(element_in(folder, "Prefix"), &text);

	if (text.failed)
		return reason_set(reason, -ENOMEM, "out of memory");
	if (!*key)
		return reason_set(reason, -EBADMSG, "a folder is listed without its prefix");
	return visitor->visit(visitor, key, 0, reason);
}

int s3_response_read_page(const char *xml, struct s3_visitor *visitor, struct buffer *next_token,
			  struct reason *reason)
{
	struct span page = between((struct span){xml, strchr(xml, '\0')}, "<ListBucketResult",
				   "</ListBucketResult>");
	_cleanup_(buffer_deinit) struct buffer flag = {0};

	if (!page.start)
		return reason_set(
			reason, -EBADMSG,
			"the answer is not a complete S3 listing; check AWS_ENDPOINT_URL");
	for (struct span rest = page, object; (object = element_in(rest, "Contents")).start;) {
		int error = visit_object(object, visitor, reason);

		if (error)
			return error;
		rest.start = object.end;
	}
	for (struct span rest = page, folder;
	     (folder = element_in(rest, "CommonPrefixes")).start;) {
		int error = visit_folder(folder, visitor, reason);

		if (error)
			return error;
		rest.start = folder.end;
	}

	bool has_more = text_equals(text_of(element_in(page, "IsTruncated"), &flag), "true");

	text_of(has_more ? element_in(page, "NextContinuationToken") : (struct span){0},
		next_token);
	if (flag.failed || next_token->failed)
		return reason_set(reason, -ENOMEM, "out of memory");
	if (has_more && next_token->size == 0)
		return reason_set(reason, -EBADMSG,
				  "the listing is cut short, and the store does not say where it "
				  "goes on; it must know ListObjectsV2");
	return 0;
}

static const char *advice_for(int status, const char *code)
{
	static const char *const advice[][2] = {
		{"RequestTimeTooSkewed", "this host's clock is too far from the store's"},
		{"AuthorizationHeaderMalformed", CHECK_PLACE},
		{"SecondLevelDomainForbidden", "the store needs JVMSNOOP_S3_ADDRESSING=virtual"},
		{"NoSuchBucket", "there is no such bucket"},
		{"NoSuchKey", "there is no such object"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (text_equals(code, advice[i][0]))
			return advice[i][1];
	if (status == 401 || status == 403)
		return "access was refused: check the credentials, and what the bucket allows them";
	if (status / 100 == 3)
		return "a redirect is never followed: " CHECK_PLACE;
	return status >= 500 ? "the store has failed" : "the store refused the request";
}

const char *s3_response_text(const char *xml, const char *name, struct buffer *out)
{
	char opening[64], closing[64];

	snprintf(opening, sizeof(opening), "<%s>", name);
	snprintf(closing, sizeof(closing), "</%s>", name);
	return text_of(between((struct span){xml, strchr(xml, '\0')}, opening, closing), out);
}

static const char *code_of(const char *xml, struct buffer *text)
{
	const char *code = s3_response_text(xml, "Code", text);

	/* Keys and tokens have digits in them, and so has hardly any code. */
	if (text->size > CODE_LIMIT ||
	    (code[strspn(code, LETTERS)] && !text_equals(code, "XAmzContentSHA256Mismatch")))
		return "";
	return code;
}

struct s3_status s3_response_status(int status, const char *xml)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const char *code = code_of(xml, &text);
	/* STS gives these two the status 400. */
	struct s3_status told = {.may_pass = status >= 500 || status == 408 || status == 429 ||
					     text_equals(code, "Throttling") ||
					     text_equals(code, "IDPCommunicationError")};

	snprintf(told.text, sizeof(told.text), "HTTP %d%s%s", status, *code ? " " : "", code);
	return told;
}

int s3_response_explain(int status, const char *xml, const char *source, struct reason *reason)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	const struct s3_status told = s3_response_status(status, xml);
	const char *code = code_of(xml, &text);
	bool blames_token = text_equals(code, "ExpiredToken") || text_equals(code, "InvalidToken");
	bool blames_keys = text_equals(code, "SignatureDoesNotMatch") ||
			   text_equals(code, "InvalidAccessKeyId");

	if (source && (blames_token || blames_keys))
		return reason_set(reason, -EKEYEXPIRED, "the credentials from %s were refused (%s)",
				  source, told.text);
	if (blames_token || blames_keys)
		return reason_set(reason, -EKEYEXPIRED, "%s (%s)",
				  blames_token ? CHECK_TOKEN : CHECK_CREDENTIALS, told.text);
	reason_format(reason, "%s (%s)", advice_for(status, code), told.text);
	if (text_equals(code, "NoSuchKey"))
		return -ENOENT;
	if (told.may_pass)
		return -EAGAIN;
	return status == 401 || status == 403 ? -EACCES : -EREMOTEIO;
}
