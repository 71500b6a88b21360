/* A busy loop ends only when SIGALRM comes. */
#include "runtime/model/check.h"

static volatile sig_atomic_t rung;

static void ring(int number)
{
    rung = number;
}

int main(void)
{
    long turns = 0;
    read_input();
    on(SIGALRM, ring, 0);
    alarm_in(5);
    while (!rung)
        turns++;
    SAY("%ld\n", turns);
}
