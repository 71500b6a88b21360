/* The program's signal actions, masks and frames. They are virtual in every mode: the runtime
 * enters a handler itself, so the kernel's own settings stay the runtime's. */
#pragma once
#include "intercept/gate.h"

#define SIGNAL_LIMIT 64
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

/* As rt_sigaction takes it. */
struct action {
    void (*handler)(int);
    uint64_t flags;
    uint64_t restorer;
    uint64_t mask;
};

enum disposition {
    DISPOSITION_IGNORE,
    DISPOSITION_HANDLE,
    DISPOSITION_STOP,
    DISPOSITION_KILL,
};

#define SIGNAL_ACTIONS_SIZE ((SIGNAL_LIMIT + 1) * sizeof(struct action))
/* The table of the current process, where the model runs several. Otherwise NULL. */
extern struct action *signal_actions;

/* The state of a new program. */
void signals_reset(uint64_t blocked, uint64_t ignored);
const struct action *signal_action(int number);
enum disposition signal_disposition(int number);

long signal_sigaction(const struct call *call);
long signal_sigprocmask(const struct call *call);
long signal_sigaltstack(const struct call *call);

/* Each of these is false if the program must die instead: of SIGSEGV, or of the fault. */
bool signal_enter_handler(const siginfo_t *info, uint64_t mask_in_force);
bool signal_enter_fault_handler(void);
bool signal_sigreturn(void);

/* The signal of the fault whose handler the thread is in, or 0. Fills in where that fault was. */
int signal_being_handled(struct context *interrupted);
