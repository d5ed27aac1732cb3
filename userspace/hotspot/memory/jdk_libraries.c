#include "hotspot/memory/jdk_libraries.h"

#include <fnmatch.h>

#include "event/instrument.h"
#include "util/array.h"
#include "util/text.h"

static const struct {
	const char *pattern, *package;
} libraries[] = {
	{"libzip.so", "java.util.zip"},
	{"libjava.so", "java.lang"},
	{"libverify.so", "java.lang"},
	{"libnet.so", "java.net"},
	{"libextnet.so", "jdk.net"},
	{"libnio.so", "java.nio"},
	{"libsctp.so", "com.sun.nio.sctp"},
	{"libjimage.so", "jdk.internal.jimage"},
	{INSTRUMENT_FILE, PACKAGE_OF_JAVA_AGENTS},
	{"libmanagement*.so", "java.lang.management"},
	{"libprefs.so", "java.util.prefs"},
	{"librmi.so", "java.rmi"},
	{"libattach.so", "com.sun.tools.attach"},
	{"libdt_socket.so", "com.sun.jdi"},
	{"libsaproc.so", "sun.jvm.hotspot"},
	{"libjaas*.so", "com.sun.security.auth"},
	{"libj2gss.so", "sun.security.jgss"},
	{"libj2pcsc.so", "javax.smartcardio"},
	{"libj2pkcs11.so", "sun.security.pkcs11"},
	{"libsunec.so", "sun.security.ec"},
	{"libunpack.so", "java.util.jar"},
	{"libawt*.so", "java.awt"},
	{"libjawt.so", "java.awt"},
	{"libsplashscreen.so", "java.awt"},
	{"libfontmanager.so", "java.awt.font"},
	{"libfreetype.so*", "java.awt.font"},
	{"liblcms.so", "java.awt.color"},
	{"libmlib_image.so", "java.awt.image"},
	{"lib*jpeg.so", "javax.imageio"},
	{"libjsound*.so", "javax.sound"},
	{"lible.so", "jdk.internal.le"},
};

/* libjvm.so is in a folder such as server/, beside the other libraries. */
static bool is_beside(const char *path, const char *libjvm_path)
{
	size_t size = text_basename(path) - path;
	const char *slash =
		strncmp(path, libjvm_path, size) ? NULL : strchr(libjvm_path + size, '/');

	return slash && !strchr(slash + 1, '/');
}

const char *jdk_library_package(const char *path, const char *libjvm_path)
{
	const char *name = text_basename(path);

	if (text_after(name, "libz.so"))
		return "java.util.zip";
	for (size_t i = 0; is_beside(path, libjvm_path) && i < ARRAY_SIZE(libraries); i++)
		if (fnmatch(libraries[i].pattern, name, 0) == 0)
			return libraries[i].package;
	return NULL;
}
