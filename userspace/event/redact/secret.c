#include "event/redact/secret.h"

#include <ctype.h>
#include <string.h>

#include "util/array.h"

#define SHORTEST_KEY 20
#define SHORTEST_HEX_KEY 24

/* Any word of a name may end in one of these, as in "dbpassword" and "API_KEY_PROD". */
static const char *const secret_endings[] = {
	"password",  "passwd",	   "passphrase",   "passcode",	    "secret",
	"token",     "credential", "apikey",	   "accesskey",	    "privatekey",
	"secretkey", "licensekey", "storepass",	   "keypass",	    "authorization",
	"cookie",    "pwd",	   "jwt",	   "bearer",	    "sessionid",
	"authkey",   "dbpass",	   "masterkey",	   "signingkey",    "encryptionkey",
	"webhook",   "otlpheader", "tracesheader", "metricsheader", "logsheader",
	NULL,
};

/* These are too common to mean a secret anywhere but as a name's last word. */
static const char *const secret_last_words[] = {
	"key", "pass", "pw",  "auth",	 "cred",    "sig",  "signature",
	"pin", "pat",  "psk", "license", "licence", "salt", NULL,
};

/* A name that ends in one of these is about a secret, and its value is none. */
static const char *const harmless_last_words[] = {
	"file",	    "path",    "dir", "location", "jar",  "so",	   "enabled",	"type", "class",
	"provider", "timeout", "ttl", "length",	  "size", "count", "algorithm", "name", NULL,
};

static const char *const key_prefixes[] = {
	"AKIA",	 "ASIA",  "AIza", "ghp_",     "gho_",	  "ghs_",  "ghu_", "github_pat_", "glpat-",
	"xoxb-", "xoxp-", "sk-",  "sk_live_", "sk_test_", "NRAK-", "eyJ",  "dt0c01.",	  "hvs.",
};

/* In either case, and with a separator allowed between any two letters. */
static bool ends_in(const char *name, size_t size, const char *ending)
{
	for (size_t left = strlen(ending); left > 0; left--, size--) {
		if (size > 0 && strchr("._-", name[size - 1]))
			size--;
		if (size == 0 || tolower((unsigned char)name[size - 1]) != ending[left - 1])
			return false;
	}
	return true;
}

static bool is_listed(const char *word, size_t size, const char *const *list, bool as_ending)
{
	for (; *list; list++)
		if ((as_ending || size == strlen(*list)) && ends_in(word, size, *list))
			return true;
	return false;
}

static bool word_is_listed(const char *word, size_t size, const char *const *list, bool as_ending)
{
	bool plural = tolower(word[size - 1]) == 's';

	return is_listed(word, size, list, as_ending) ||
	       (plural && is_listed(word, size - 1, list, as_ending));
}

/* Words end at anything but a letter, and where camel case starts another: "API" in "APIKey". */
static size_t word_size(const char *text, size_t size)
{
	size_t at = 0;

	while (at < size && isupper((unsigned char)text[at]))
		at++;
	if (at > 1)
		return at < size && islower((unsigned char)text[at]) ? at - 1 : at;
	while (at < size && islower((unsigned char)text[at]))
		at++;
	return at;
}

bool secret_is_name(const char *name, size_t size)
{
	bool announced = false, verdict = false;

	for (size_t at = 0, length; at < size; at += length ?: 1) {
		const char *word = name + at;

		length = word_size(word, size - at);
		if (!length)
			continue;
		/* From the name's start too, for words that odd capitals split: "passWord". */
		announced |= word_is_listed(name, at + length, secret_endings, true);
		if (announced)
			verdict = !word_is_listed(word, length, harmless_last_words, false);
		else
			verdict = word_is_listed(word, length, secret_last_words, false);
	}
	return verdict;
}

static size_t run_size(const char *text, size_t size, int (*belongs)(int))
{
	size_t at = 0;

	while (at < size && belongs((unsigned char)text[at]))
		at++;
	return at;
}

static size_t digit_groups(const char *text, size_t size)
{
	size_t groups = 0;

	for (size_t i = 0; i < size; i++)
		groups += isdigit((unsigned char)text[i]) &&
			  (i == 0 || !isdigit((unsigned char)text[i - 1]));
	return groups;
}

/* Letters and digits only: hexadecimal, or with digits strewn among the letters. */
static bool is_plain_key(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = run_size(text + at, size - at, isxdigit);
		/* One character over and over is filler. */
		if (length >= SHORTEST_HEX_KEY && memcmp(text + at, text + at + 1, length - 1) != 0)
			return true;
	}
	return size >= SHORTEST_KEY && digit_groups(text, size) >= 4;
}

static bool starts_with_uuid(const char *text, size_t size)
{
	static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

	for (size_t i = 0; i < sizeof(shape) - 1; i++)
		if (i == size ||
		    (shape[i] == '-' ? text[i] != '-' : !isxdigit((unsigned char)text[i])))
			return false;
	return true;
}

static bool can_be_spoken(const char *word, size_t size)
{
	size_t vowels = 0;

	for (size_t i = 0; i < size; i++)
		vowels += strchr("aeiouy", tolower(word[i])) != NULL;
	return size >= 3 && vowels * 5 >= size;
}

/* Base64 and its kin: both cases, in runs that are too short, or too odd, to be words. */
static bool is_jumbled(const char *text, size_t size)
{
	size_t letters = 0, words = 0, spoken = 0, capitals = 0;

	for (size_t at = 0, length; at < size; at += length ?: 1) {
		length = word_size(text + at, size - at);
		letters += length;
		words += length > 0;
		capitals += run_size(text + at, length, isupper);
		if (can_be_spoken(text + at, length))
			spoken += length;
	}
	return letters >= 16 && capitals * 5 >= letters && (letters - capitals) * 5 >= letters &&
	       (spoken * 2 < letters || letters * 2 < words * 5);
}

bool secret_is_key(const char *text, size_t size)
{
	if (size < SHORTEST_KEY)
		return false;
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = run_size(text + at, size - at, isalnum);
		if (is_plain_key(text + at, length) || starts_with_uuid(text + at, size - at))
			return true;
	}
	return is_jumbled(text, size);
}

bool secret_has_known_prefix(const char *text, size_t size)
{
	for (size_t i = 0; size >= SHORTEST_KEY && i < ARRAY_SIZE(key_prefixes); i++)
		if (memcmp(text, key_prefixes[i], strlen(key_prefixes[i])) == 0)
			return true;
	return false;
}
