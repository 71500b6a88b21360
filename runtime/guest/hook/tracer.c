/* Printing each call. A line is one write, so those of threads and processes do not mix. */
#include "guest/hook/tracer.h"

#include <unistd.h>

#include "base/sys.h"
#include "base/trace.h"
#include "guest/hook/outlet.h"

bool tracer_is_on;

/* As with strace -f, the lines of all other threads start with their id. */
static long first_thread;

void tracer_start(void)
{
    first_thread = outlet_open() ? 0 : sys(gettid);
    tracer_is_on = true;
}

/* before is NULL if the call has not been made. */
static __attribute__((noinline)) void print(const struct call *call, const struct before *before)
{
    struct text text;
    text.size = 0;
    long thread = sys(gettid);
    if (thread != first_thread)
        text_add(&text, "[pid %ld] ", thread);
    if (before) {
        trace_finished(&text, call, before);
    } else {
        trace_request(&text, call);
        text_add(&text, " = ?");
    }
    /* The newline replaces the NUL, so that even a truncated line has one. */
    text.data[text.size] = '\n';
    outlet_write(text.data, text.size + 1);
}

void tracer_announce(const struct call *call)
{
    long number = call->number;
    /* An execve that will fail, as in a PATH search, is printed when it returns instead. */
    bool may_exec = number == SYS_execve && !sys(access, call->args[0], X_OK);
    if (may_exec || number == SYS_execveat || number == SYS_exit || number == SYS_exit_group ||
        number == SYS_rt_sigreturn)
        print(call, NULL);
}

long tracer_perform(struct call *call, long perform(struct call *, const uint8_t *),
                    const uint8_t *code)
{
    struct before before;
    parts_prepare(call, &before);
    if (!outlet_defend(call))
        call->result = perform(call, code);
    print(call, &before);
    return call->result;
}

void tracer_forked(const struct call *call)
{
    static const struct before nothing;
    outlet_find_again();
    print(call, &nothing);
}
