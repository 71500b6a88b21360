/* One fault for each first byte of the input. The rest varies how it comes about. */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static char input[4096];
static int *volatile nothing;
static volatile int sink;
static void (*volatile pointer)(void);

static APART void nest(const char *at);

static APART void nest_list(const char *at)
{
    nest(at[1] ? at + 1 : input + 1);
    sink++;
}

static APART void nest_map(const char *at)
{
    nest(at[1] ? at + 1 : input + 1);
    sink--;
}

static APART void nest(const char *at)
{
    if (*at == '[')
        nest_list(at);
    else if (*at == '{')
        nest_map(at);
    else
        *nothing = 1; /* FAULT nested */
    sink++;
}

static APART void smash(size_t size)
{
    char buffer[32];
    memset(buffer, input[1], size); /* FAULT smash */
    sink = write(1, buffer, 0);
}

static APART void jump(void)
{
    memcpy((void *)&pointer, input + 1, sizeof pointer);
    pointer(); /* FAULT jump */
    sink++;
}

static APART void check(void)
{
    assert(input[1] != '1'); /* FAULT first */
    sink++;
    assert(input[1] != '2'); /* FAULT second */
}

static APART __attribute__((noreturn)) void give_up(void)
{
    abort();
}

static APART __attribute__((noreturn)) void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    give_up();
}

static APART void validate(void)
{
    if (input[1] == '1')
        die(input + 2);
    if (input[1] == '2')
        die("no good");
}

static void on_fault(int number)
{
    signal(number, SIG_DFL);
    if (input[2] == 'x')
        pause();
    abort();
}

static APART void fault_with_handler(void)
{
    static char stack[65536];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    if (input[1] == '1')
        nothing[1] = 1; /* FAULT handled */
    sink = nothing[2];
}

static inline __attribute__((always_inline)) int peek(uintptr_t address)
{
    return *(volatile int *)address; /* FAULT peek */
}

static void *in_thread(void *unused)
{
    uintptr_t address;
    memcpy(&address, input + 1, sizeof address);
    sink = peek(address); /* FAULT thread */
    return unused;
}

static APART void work(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink += strlen(input);
}

static APART void spin(void)
{
    while (input[1] == '1')
        work(input[2] == 'x' ? 100000 : 1);
    while (!nothing)
        sink++;
}

/* As the heap checker reports. */
static APART void *allocate(void)
{
    return __builtin_return_address(0);
}

static APART void report_heap(void)
{
    void *first = allocate(); /* FAULT allocated */
    sink++;
    void *second = allocate(); /* FAULT freed */
    dprintf(2, "envfuzz-heap: heap-buffer-overflow: write of 1 byte at 0x1230, found later\n");
    dprintf(2, "envfuzz-heap: allocated at %p\n", input[1] == '1' ? first : second);
    dprintf(2, "envfuzz-heap: freed at %p\n", second);
    if (input[2] == 'x')
        die("");
    abort();
}

int main(void)
{
    pthread_t thread;
    if (read(0, input, sizeof input - 1) < 1)
        return 1;
    switch (input[0]) {
    case 'n':
        nest(input + 1);
        break;
    case 's':
        smash(atoi(input + 2));
        break;
    case 'j':
        jump();
        break;
    case 'a':
        check();
        break;
    case 'd':
        validate();
        break;
    case 'f':
        fault_with_handler();
        break;
    case 't':
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
        break;
    case 'l':
        spin();
        break;
    case 'h':
        report_heap();
        break;
    }
    return 0;
}
