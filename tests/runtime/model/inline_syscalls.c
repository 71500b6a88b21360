/* Inline syscalls are caught with every signal blocked, in a thread, a child and after exec. */
#include "runtime/model/check.h"

static void *ask(void *unused)
{
    long now = 0;
    sigset_t all;
    sigfillset(&all);
    CHECK(!pthread_sigmask(SIG_SETMASK, &all, NULL));
    CHECK(inline_call(SYS_getrandom, (long)&now, sizeof now, 0) == sizeof now);
    CHECK(!pthread_sigmask(SIG_SETMASK, NULL, &all) && sigismember(&all, SIGSYS));
    SAY("%lx\n", now);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    ask(NULL);
    if (argc > 1)
        return 0;
    read_input();
    CHECK(!pthread_create(&thread, NULL, ask, NULL) && !pthread_join(thread, NULL));
    pid_t child = fork();
    if (!child) {
        ask(NULL);
        execl(argv[0], argv[0], "again", NULL);
    }
    CHECK(status_of(child) == 0);
}
