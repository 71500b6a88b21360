/* System call hooks. Build one as a shared library that defines either function below, or both:
 *
 *     cc -shared -fPIC -I"$(envfuzz-instrument --include-dir)" my.c -o my.so
 *     LD_LIBRARY_PATH=lib/ ENVFUZZ_HOOK=my.so ./prog.rr
 *
 * A hook runs on the thread that makes the call, so several may run at once. It may call libc:
 * those calls are not hooked, and the program's errno and registers are kept. It runs in the middle
 * of a libc function, whose locks may be held: malloc calls mmap, and printf calls write.
 *
 * A built hook keeps working with later releases. They only append fields, add actions, and look
 * for further optional functions whose names start with envfuzz_. */
#ifndef ENVFUZZ_HOOK_H
#define ENVFUZZ_HOOK_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Valid until the hook returns. */
struct envfuzz_call {
    size_t size;      /* of this structure in the running library: see ENVFUZZ_CALL_HAS */
    long number;      /* SYS_read and the like, from <sys/syscall.h> */
    long args[6];     /* as the kernel takes them */
    long result;      /* as the kernel gives it: a failure is a negative errno */
    const void *site; /* just past the syscall instruction */
};

/* Whether the running library is new enough to have the field. */
#define ENVFUZZ_CALL_HAS(call, field) (offsetof(struct envfuzz_call, field) < (call)->size)

enum envfuzz_action {
    ENVFUZZ_PASS = 0,  /* make the call, with number and args as they are now */
    ENVFUZZ_ANSWER = 1 /* do not make it: the program gets result */
};

/* Runs before each call. */
__attribute__((visibility("default"))) enum envfuzz_action
envfuzz_before(struct envfuzz_call *call);

/* Runs once a call that was passed on has returned, and may change result. After fork, vfork and
 * clone it runs in the parent only. */
__attribute__((visibility("default"))) void envfuzz_after(struct envfuzz_call *call);

#ifdef __cplusplus
}
#endif

#endif
