/* The ways in from a patched syscall site, and back out to it. */
#pragma once

#define SYSCALL_SIZE 2
/* glibc has five places that start a process or a thread. */
#define FORK_SITE_LIMIT 16
#define FORK_SITE_SIZE 16
#define FORK_STUB_SIZE 16

#ifndef __ASSEMBLER__
#include "base/call.h"

/* The program's registers. They are loaded from here again on the way out. */
struct frame {
    long rax;
    uint64_t args[6];
    uint64_t rbp, flags;
    const uint8_t *resume; /* just past the site's own syscall instruction */
};

/* A new thread or a vfork child cannot return through our frames. A stub makes such a call with the
 * program's own registers, and reads its return address from the fork_site of the same index. */
struct fork_site {
    const uint8_t *resume;
    long number;
};

_Static_assert(sizeof(struct fork_site) == FORK_SITE_SIZE, "entry.S steps by this size");

extern struct fork_site fork_sites[FORK_SITE_LIMIT];
extern const uint8_t fork_stubs[FORK_SITE_LIMIT][FORK_STUB_SIZE];

/* For the hook slot: one hands each call straight back, the other to dispatch. */
void entry_pass(void);
void entry_dispatch(void);

/* Makes the call by the instructions at code, which are `syscall; ret`. */
long entry_perform(const struct call *call, const uint8_t *code);
extern const uint8_t entry_syscall[];
#endif
