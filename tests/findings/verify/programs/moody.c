/* Prints the time, reads a letter and a word from stdin, and fails in the way that the letter
 * picks. After a capital it does so only if the word is that time, which only a replay repeats. */
#include <assert.h>
#include <ctype.h>

#include "runtime/model/check.h"

static volatile int *volatile nowhere;

static void crash(void)
{
    *nowhere = 0;
}

static void apologise(int number)
{
    _exit(number);
}

static void misbehave(char how, const char *word)
{
    switch (how) {
    case 'w':
        CHECK(write(open(word, O_WRONLY | O_TRUNC), "ruined", 6) == 6);
        crash();
        break;
    case 'c':
        crash();
        break;
    case 'h':
        on(SIGSEGV, apologise, 0);
        crash();
        break;
    case 'a':
        assert(!*word);
        break;
    case 's':
        /* Some seconds, on any processor. */
        for (long i = 0, product = 1; i < 2000000000; i++)
            __asm__ volatile("imul %0, %0" : "+r"(product));
        crash();
        break;
    case 'l':
        for (;;)
            __asm__ volatile("");
    }
}

int main(int count, char **arguments)
{
    struct timespec now;
    char stamp[32], how = 0, word[256] = "";
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(stamp, sizeof stamp, "%ld%09ld", now.tv_sec, now.tv_nsec);
    SAY("%s", stamp);
    /* With "fork" a child does the work, and its parent never learns how it ended. */
    if (count > 1 && !strcmp(arguments[1], "fork") && (on(SIGCHLD, SIG_IGN, 0), fork()))
        return wait(NULL), 0;
    if (count > 2)
        close(open(arguments[2], O_RDONLY));
    if (scanf("%c%255s", &how, word) < 1)
        return 1;
    if (islower(how) || !strcmp(word, stamp))
        misbehave(tolower(how), word);
    /* What it does natively instead. */
    if (how == 'C' && count > 1 && !strcmp(arguments[1], "status"))
        return 128 + SIGSEGV;
    if (how == 'C' && count > 1 && !strcmp(arguments[1], "elsewhere"))
        nowhere[2] = 1;
    while (how == 'C' && count > 1 && !strcmp(arguments[1], "greedy"))
        memset(mmap(NULL, 1 << 24, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 24);
    assert(how != 'A');
    return 0;
}
