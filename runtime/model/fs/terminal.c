/* The ioctls of ioctl_tty(2). */
#include "model/fs/terminal.h"

#include "model/answers.h"
#include "model/fs/stream.h"
#include "model/proc/signals.h"
#include "model/recall.h"
#include "model/sched/wait.h"

#define DEFAULT_SPEED 38400

static long set_settings(struct terminal *terminal, const void *given, size_t size)
{
    static const uint32_t speeds[] = {0,   50,   75,   110,  134,  150,  200,   300,
                                      600, 1200, 1800, 2400, 4800, 9600, 19200, DEFAULT_SPEED};
    struct termios2 *settings = &terminal->settings;
    fetch(settings, given, size);
    if (!(settings->c_cflag & CBAUDEX))
        settings->c_ispeed = settings->c_ospeed = speeds[settings->c_cflag & CBAUD];
    terminal->has_settings = true;
    wait_wake_all();
    return 0;
}

void terminal_signal_foreground(const struct terminal *terminal, int signal)
{
    if (terminal->foreground && (uint32_t)terminal->foreground == current_process->group)
        signals_send(&(siginfo_t){.si_signo = signal, .si_code = SI_KERNEL}, NULL);
}

static long set_size(struct terminal *terminal, struct winsize size)
{
    if (memcmp(&terminal->size, &size, sizeof size))
        terminal_signal_foreground(terminal, SIGWINCH);
    terminal->size = size;
    terminal->has_size = true;
    return 0;
}

long terminal_control(struct terminal *terminal, uint32_t request, void *argument)
{
    switch (request) {
    case TCGETS:
    case TCGETS2:
        if (!terminal->has_settings)
            return INCONCLUSIVE;
        store(argument, &terminal->settings,
              request == TCGETS ? sizeof(struct termios) : sizeof(struct termios2));
        return 0;
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
        return set_settings(terminal, argument, sizeof(struct termios));
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
        return set_settings(terminal, argument, sizeof(struct termios2));
    case TIOCGWINSZ:
        return terminal->has_size ? (STORE((struct winsize *)argument, terminal->size), 0)
                                  : INCONCLUSIVE;
    case TIOCSWINSZ:
        return set_size(terminal, FETCH((struct winsize *)argument));
    case TIOCGPGRP:
        return terminal->foreground ? (STORE((int *)argument, terminal->foreground), 0)
                                    : INCONCLUSIVE;
    case TCFLSH:
        return (uint64_t)argument > TCIOFLUSH ? -EINVAL : 0;
    case TCSBRK:
    case TCSBRKP:
        return 0;
    case TCXONC:
        return (uint64_t)argument > TCION    ? -EINVAL
               : (uint64_t)argument == TCOON ? 0
                                             : INCONCLUSIVE;
    case TIOCOUTQ:
        return STORE((int *)argument, 0), 0;
    case TIOCGETD:
        return STORE((int *)argument, N_TTY), 0;
    default:
        return _IOC_TYPE(request) == 'T' ? INCONCLUSIVE : -ENOTTY;
    }
}

/* The survey asked in one form, and the program may ask in the other. */
static bool load_recorded_settings(const struct file *file, struct terminal *terminal)
{
    FOR_EACH_ANSWER(answer, SYS_ioctl) {
        struct bytes settings = event_part(answer->event, 2);
        if (&plan->nodes[answer->node] == file->node &&
            (uint32_t)answer->event->args[1] == TCGETS && settings.size == sizeof(struct termios)) {
            memcpy(&terminal->settings, settings.data, settings.size);
            terminal->settings.c_ispeed = terminal->settings.c_ospeed = DEFAULT_SPEED;
            return terminal->has_settings = true;
        }
    }
    return false;
}

static long control_outside(struct file *file, uint32_t request, void *argument)
{
    struct terminal *terminal = file->data;
    if (request == FIONREAD)
        return stream_operations.ioctl(file, request, argument);
    long result = terminal_control(terminal, request, argument);
    if (result != INCONCLUSIVE && result != -ENOTTY)
        return result;
    long recorded = request == TIOCGPTPEER ? INCONCLUSIVE : recall();
    if (recorded == INCONCLUSIVE && request == TCGETS2 && load_recorded_settings(file, terminal))
        return terminal_control(terminal, request, argument);
    /* The recording shows whether it is the controlling terminal, but not for every group. */
    if (request == TIOCSPGRP && (!recorded || recorded == INCONCLUSIVE))
        return terminal->foreground = FETCH((int *)argument), 0;
    return recorded == INCONCLUSIVE ? result : recorded;
}

static long read_outside(struct file *file, struct transfer *transfer)
{
    const struct terminal *terminal = file->data;
    const cc_t *controls = terminal->settings.c_cc;
    struct receipt receipt;
    long result = stream_receive(file->stream, transfer, &receipt);
    if (result != -EAGAIN)
        return result;
    if (!terminal->has_settings || terminal->settings.c_lflag & ICANON || controls[VMIN] ||
        file->flags & O_NONBLOCK)
        return file_would_block(file, transfer->flags, FOREVER);
    return wait_at_most(controls[VTIME] * SECOND / 10);
}

static long write_outside(struct file *file, struct transfer *transfer)
{
    return stream_operations.write(file, transfer);
}

static struct readiness poll_outside(struct file *file, uint32_t wanted)
{
    return stream_operations.poll(file, wanted);
}

struct file *terminal_open(struct inode *inode, int flags)
{
    static const struct file_operations operations = {.read = read_outside,
                                                      .write = write_outside,
                                                      .poll = poll_outside,
                                                      .ioctl = control_outside};
    struct file *file = stream_open(inode, inode->node, flags);
    file->operations = &operations;
    file->data = inode->terminal = inode->terminal ?: kernel_allocate(sizeof *inode->terminal);
    return file;
}

bool terminal_is_inherited(void)
{
    FOR_EACH_NODE(i)
        if (node_has(&plan->nodes[i], NODE_TERMINAL) && !node_has(&plan->nodes[i], NODE_OWN))
            return true;
    return false;
}
