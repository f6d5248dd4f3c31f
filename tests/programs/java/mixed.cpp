// The native half of Mixed.java.
#include <jni.h>

static volatile long sink;

__attribute__((noinline)) static void call_back(JNIEnv *env, jclass mixed, jint rounds) {
    static jmethodID callback = env->GetStaticMethodID(mixed, "callback", "(I)V");
    env->CallStaticVoidMethod(mixed, callback, rounds); // @callback
    sink = env->ExceptionCheck();
}

extern "C" JNIEXPORT void Java_demo_Mixed_outer(JNIEnv *env, jclass mixed, jint rounds) {
    call_back(env, mixed, rounds);
    sink = 0;
}

extern "C" JNIEXPORT void Java_demo_Mixed_inner(JNIEnv *, jclass, jint rounds) {
    for (int round = 0; round < rounds; round++) sink = sink * 31 + round; // @inner
}
