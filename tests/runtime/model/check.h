/* For the one-behaviour programs. Each checks what the kernel guarantees, and prints values that
 * differ from run to run, so that only a faithful replay gives the same output. */
#pragma once
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (dprintf(2, "%s:%d: %s (errno %d)\n", __FILE__, __LINE__, #condition, errno), abort()))
#define SAY(...) dprintf(1, __VA_ARGS__)

/* Reading it first lets the tests run the rest of the program against the model too. */
static inline void read_input(void)
{
    char input[64];
    CHECK(read(0, input, sizeof input) > 0);
}

static inline void on(int number, void (*handler)(int), int flags)
{
    CHECK(!sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

static inline void alarm_in(int milliseconds)
{
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = milliseconds * 1000},
                     NULL));
}

static inline int status_of(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline long inline_call(long number, long first, long second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}
