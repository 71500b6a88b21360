/* Finds each loaded file's marker as the manual describes, fills the hook slots, and makes calls.
 */
#define _GNU_SOURCE
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char handler[];
extern volatile long calls_seen;
long between_targets(void), after_new_instruction(void), after_bad_bytes(void), keeps_state(void);

static volatile int frames_in_handler;

static int fill_slot(struct dl_phdr_info *file, size_t size, void *count)
{
    (void)size;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Nhdr) *note = (void *)(file->dlpi_addr + file->dlpi_phdr[i].p_vaddr);

        if (file->dlpi_phdr[i].p_type != PT_NOTE || strcmp((char *)(note + 1), "rewriter"))
            continue;
        const uint64_t *marker = (uint64_t *)((char *)(note + 1) + 12);
        *(void **)(file->dlpi_addr + marker[0]) = handler;
        ++*(int *)count;
    }
    return 0;
}

static void on_signal(int number)
{
    void *frames[32];

    (void)number;
    frames_in_handler = backtrace(frames, 32);
}

static void *in_thread(void *result)
{
    *(int *)result = getppid();
    return NULL;
}

int main(void)
{
    int slots = 0, status, from_thread;
    pthread_t thread;

    dl_iterate_phdr(fill_slot, &slots);
    printf("slots %d\n", slots);
    printf("libc %d\n", getppid());
    printf("between_targets %ld\n", between_targets());
    printf("after_new_instruction %ld\n", after_new_instruction());
    printf("after_bad_bytes %ld\n", after_bad_bytes());
    printf("keeps_state %ld\n", keeps_state());

    pthread_create(&thread, NULL, in_thread, &from_thread);
    pthread_join(thread, NULL);
    printf("thread %d\n", from_thread);
    if (!vfork())
        _exit(7);
    wait(&status);
    printf("vfork %d\n", WEXITSTATUS(status));
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    printf("frames %d\n", frames_in_handler);

    long before = calls_seen;
    getuid();
    getgid();
    printf("passed_on %ld\n", calls_seen - before);
    return 0;
}
