/* The settings of a terminal, and terminals whose other end is another process. */
#pragma once
#include <asm/termbits.h>
#include <sys/ioctl.h>

#include "model/fs/file.h"

struct terminal {
    struct termios2 settings;
    struct winsize size;
    /* 0 unless it is the controlling terminal. A process's group and session are 0 too if their
     * leader is outside its pid namespace, and that is no match. */
    int foreground, session;
    /* Until the program sets them, an outside terminal gives the recorded answers. */
    bool has_settings, has_size;
    struct pty *pty;
};

/* The requests that any terminal has. INCONCLUSIVE for the others. */
long terminal_control(struct terminal *terminal, uint32_t request, void *argument);
void terminal_signal_foreground(const struct terminal *terminal, int signal);
struct file *terminal_open(struct inode *inode, int flags);
/* Whether the process has any outside terminal, which could be its controlling one. */
bool terminal_is_inherited(void);
