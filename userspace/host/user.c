#include "host/user.h"

#include <grp.h>
#include <nss.h>
#include <pwd.h>

#include "util/cleanup.h"
#include "util/parse.h"
#include "util/text.h"

#define ID_LIMIT (UINT32_MAX - 1)

#ifdef JVMSNOOP_STATIC
/* Any other name service is a library of the host's glibc, which need not match ours. */
__attribute__((constructor)) static void use_files_only(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}
#endif

static int from_account(const struct passwd *account, struct user *ret)
{
	_cleanup_(user_deinit) struct user user = {.uid = account->pw_uid, .gid = account->pw_gid};

	if (text_replace(&user.name, account->pw_name) || text_replace(&user.home, account->pw_dir))
		return -ENOMEM;
	while (getgrouplist(user.name, user.gid, user.groups, &user.group_count) < 0) {
		free(user.groups);
		user.groups = calloc(user.group_count, sizeof(*user.groups));
		if (!user.groups)
			return -ENOMEM;
	}
	*ret = take_value(user, (struct user){0});
	return 0;
}

static int from_uid(uid_t uid, struct user *ret)
{
	const struct passwd *account = getpwuid(uid);

	if (account)
		return from_account(account, ret);
	*ret = (struct user){.uid = uid, .gid = uid};
	return 0;
}

int user_find(const char *text, struct reason *reason, struct user *ret)
{
	const struct passwd *account = getpwnam(text);
	uint64_t uid = 0;

	if (!account && parse_unsigned(text, ID_LIMIT, &uid) != 0)
		return reason_set(reason, -ENOENT, "there is no user '%s'", text);

	int error = account ? from_account(account, ret) : from_uid(uid, ret);

	return error ? reason_set(reason, error, "out of memory") : 0;
}

int user_find_invoking(struct user *ret)
{
	const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
	uint64_t uid, gid;

	if (geteuid() != 0 || !uid_text || parse_unsigned(uid_text, ID_LIMIT, &uid) != 0)
		return -ENOENT;

	int error = from_uid(uid, ret);

	if (!error && gid_text && parse_unsigned(gid_text, ID_LIMIT, &gid) == 0)
		ret->gid = gid;
	return error;
}

void user_deinit(struct user *user)
{
	free(user->groups);
	free(user->name);
	free(user->home);
	*user = (struct user){0};
}

int user_become(const struct user *user)
{
	if (setgroups(user->group_count, user->groups) < 0 || setgid(user->gid) < 0 ||
	    setuid(user->uid) < 0)
		return -errno;
	if (user->name && (setenv("HOME", user->home, 1) < 0 || setenv("USER", user->name, 1) < 0 ||
			   setenv("LOGNAME", user->name, 1) < 0))
		return -errno;
	return 0;
}
