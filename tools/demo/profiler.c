/* An agent that takes commands as profilers do: each is an attach, and only the first needs an env.
 */
#include <jvmti.h>

static jvmtiEnv *env;

static void JNICALL on_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	jvmtiEventCallbacks callbacks = {.VMDeath = on_death};

	if (env)
		return JNI_OK;
	if ((*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1_2) != JNI_OK)
		return JNI_ERR;
	return (jint)(*env)->SetEventCallbacks(env, &callbacks, sizeof(callbacks));
}
