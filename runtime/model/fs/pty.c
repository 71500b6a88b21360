/* The two ends of a pseudoterminal, and the line discipline between them. */
#include "model/fs/pty.h"

#include "base/text.h"
#include "model/fs/descriptors.h"
#include "model/fs/lookup.h"
#include "model/fs/queue.h"
#include "model/fs/terminal.h"
#include "model/proc/signals.h"
#include "model/sched/wait.h"

#define FIRST_NUMBER 200
#define BUFFER_SIZE 4096
#define DELETE 0x7f

struct pty {
    struct terminal terminal;
    struct queue input, output; /* what the slave reads, and what the master reads */
    struct wakeups to_slave, to_master;
    struct inode *slave;
    uint32_t number, slaves, line_size;
    bool is_unlocked, had_slave, has_hung_up;
    uint8_t line[BUFFER_SIZE];
};

static const struct termios2 default_settings = {
    .c_iflag = ICRNL | IXON,
    .c_oflag = OPOST | ONLCR,
    .c_cflag = B38400 | CS8 | CREAD,
    .c_lflag = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
    .c_cc = "\003\034\177\025\004\0\1\0\021\023\032\0\022\017\027\026\0",
    .c_ispeed = 38400,
    .c_ospeed = 38400};

static void add_byte(struct queue *queue, uint8_t byte)
{
    struct transfer transfer = transfer_of_kernel(&byte, 1);
    if (!queue_append(queue, &transfer, 0, 1))
        queue_push(queue, BUFFER_SIZE / 2, &transfer, 0, 1);
}

static void output(struct pty *pty, uint8_t byte)
{
    tcflag_t flags = pty->terminal.settings.c_oflag & OPOST ? pty->terminal.settings.c_oflag : 0;
    if (flags & (OLCUC | ONOCR | TABDLY))
        kernel_fail(INCONCLUSIVE);
    if (byte == '\n' && flags & ONLCR)
        add_byte(&pty->output, '\r');
    add_byte(&pty->output, byte == '\r' && flags & OCRNL ? '\n' : byte);
    pty->to_master.readers++;
}

static bool is_shown_with_caret(const struct pty *pty, uint8_t byte)
{
    return pty->terminal.settings.c_lflag & ECHOCTL && (byte < ' ' || byte == DELETE) &&
           byte != '\t' && byte != '\n';
}

static void echo(struct pty *pty, uint8_t byte)
{
    tcflag_t flags = pty->terminal.settings.c_lflag;
    if (!(flags & ECHO) && !(byte == '\n' && flags & ECHONL && flags & ICANON))
        return;
    if (is_shown_with_caret(pty, byte))
        output(pty, '^'), byte ^= 0x40;
    output(pty, byte);
}

static void erase(struct pty *pty)
{
    uint8_t byte = pty->line[--pty->line_size];
    if (pty->terminal.settings.c_lflag & ECHO)
        for (int i = 0; i < 3 * (1 + is_shown_with_caret(pty, byte)); i++)
            output(pty, "\b \b"[i % 3]);
}

static void end_line(struct pty *pty, bool is_whole)
{
    queue_push_bytes(&pty->input, pty->line, pty->line_size)->is_whole = is_whole;
    pty->line_size = 0;
}

static void flush_input(struct pty *pty)
{
    queue_clear(&pty->input);
    pty->line_size = 0;
}

static void edit_line(struct pty *pty, uint8_t byte)
{
    const cc_t *controls = pty->terminal.settings.c_cc;
    if (byte && (byte == controls[VERASE] || byte == controls[VKILL])) {
        for (uint32_t n = byte == controls[VKILL] ? BUFFER_SIZE : 1; n && pty->line_size; n--)
            erase(pty);
    } else if (byte && byte == controls[VEOF]) {
        end_line(pty, true);
    } else if (byte && (byte == controls[VWERASE] || byte == controls[VLNEXT] ||
                        byte == controls[VREPRINT])) {
        kernel_fail(INCONCLUSIVE);
    } else {
        bool ends = byte == '\n' || (byte && (byte == controls[VEOL] || byte == controls[VEOL2]));
        echo(pty, byte);
        if (pty->line_size + !ends < BUFFER_SIZE)
            pty->line[pty->line_size++] = byte;
        if (ends)
            end_line(pty, true);
    }
}

static void input(struct pty *pty, uint8_t byte)
{
    const struct termios2 *settings = &pty->terminal.settings;
    const cc_t *controls = settings->c_cc;
    byte &= settings->c_iflag & ISTRIP ? 0x7f : 0xff;
    int signal = !byte || !(settings->c_lflag & ISIG) ? 0
                 : byte == controls[VINTR]            ? SIGINT
                 : byte == controls[VQUIT]            ? SIGQUIT
                 : byte == controls[VSUSP]            ? SIGTSTP
                                                      : 0;
    if (byte && settings->c_iflag & IXON && (byte == controls[VSTART] || byte == controls[VSTOP]))
        kernel_fail(INCONCLUSIVE);
    if (signal) {
        if (!(settings->c_lflag & NOFLSH))
            flush_input(pty);
        terminal_signal_foreground(&pty->terminal, signal);
        return echo(pty, byte);
    }
    if (byte == '\r' && settings->c_iflag & IGNCR)
        return;
    if (byte == '\r' ? settings->c_iflag & ICRNL : byte == '\n' && settings->c_iflag & INLCR)
        byte ^= '\r' ^ '\n';
    if (settings->c_lflag & ICANON)
        return edit_line(pty, byte);
    echo(pty, byte);
    add_byte(&pty->input, byte);
}

static long feed(struct file *file, struct transfer *transfer, const struct queue *queue,
                 void (*take)(struct pty *, uint8_t))
{
    struct pty *pty = file->data;
    uint64_t *done = &current_task->wait.done;
    for (uint8_t byte;
         *done < transfer->size && (queue->bytes < 16 * BUFFER_SIZE || transfer_is_granted());
         ++*done) {
        transfer_fetch(transfer, *done, &byte, 1);
        take(pty, byte);
        wait_wake_all();
    }
    return file_finish_write(file, transfer, FOREVER);
}

static long write_master(struct file *file, struct transfer *transfer)
{
    struct pty *pty = file->data;
    pty->to_slave.readers++;
    return feed(file, transfer, &pty->input, input);
}

static long write_slave(struct file *file, struct transfer *transfer)
{
    struct pty *pty = file->data;
    return pty->has_hung_up ? -EIO : feed(file, transfer, &pty->output, output);
}

static long take(struct queue *queue, struct transfer *transfer)
{
    transfer_limit(transfer);
    wait_wake_all();
    return queue_read(queue, transfer);
}

static long read_master(struct file *file, struct transfer *transfer)
{
    struct pty *pty = file->data;
    if (pty->output.first || !transfer->size)
        return take(&pty->output, transfer);
    return pty->had_slave && !pty->slaves ? -EIO : file_would_block(file, transfer->flags, FOREVER);
}

static long read_slave(struct file *file, struct transfer *transfer)
{
    struct pty *pty = file->data;
    const cc_t *controls = pty->terminal.settings.c_cc;
    bool is_raw = !(pty->terminal.settings.c_lflag & ICANON);
    if (pty->has_hung_up || !transfer->size)
        return 0;
    size_t enough = is_raw && !(file->flags & O_NONBLOCK) ? MIN(controls[VMIN], transfer->size) : 0;
    if (pty->input.first && pty->input.bytes >= enough)
        return take(&pty->input, transfer);
    bool is_timed = is_raw && (controls[VMIN] ? controls[VTIME] && pty->input.first : true);
    if (!is_timed || (file->flags & O_NONBLOCK && (controls[VMIN] || controls[VTIME])))
        return file_would_block(file, transfer->flags, FOREVER);
    return wait_at_most(controls[VTIME] * SECOND / 10) ?: take(&pty->input, transfer);
}

static struct readiness poll_master(struct file *file, uint32_t wanted)
{
    const struct pty *pty = file->data;
    return (struct readiness){WRITABLE | (pty->output.first ? READABLE : 0) |
                                  (pty->had_slave && !pty->slaves ? POLLHUP : 0),
                              wakeups_stamp(pty->to_master, wanted)};
}

static struct readiness poll_slave(struct file *file, uint32_t wanted)
{
    const struct pty *pty = file->data;
    uint32_t events = pty->has_hung_up   ? READABLE | POLLERR | POLLHUP
                      : pty->input.first ? READABLE
                                         : 0;
    return (struct readiness){WRITABLE | events, wakeups_stamp(pty->to_slave, wanted)};
}

static long control_either(struct pty *pty, bool is_master, uint32_t request, void *argument)
{
    struct terminal *terminal = &pty->terminal;
    bool is_ours = terminal->session && (uint32_t)terminal->session == current_process->session;
    switch (request) {
    case FIONREAD:
        return STORE((int *)argument, is_master ? pty->output.bytes : pty->input.bytes), 0;
    case TIOCSCTTY:
        if (current_process->session != current_process->pid)
            return -EPERM;
        terminal->session = terminal->foreground = current_process->pid;
        return 0;
    case TIOCGPGRP:
        return is_master || is_ours ? (STORE((int *)argument, terminal->foreground), 0) : -ENOTTY;
    case TIOCGSID:
        return is_ours ? (STORE((int *)argument, terminal->session), 0) : -ENOTTY;
    case TIOCSPGRP:
    case TIOCNOTTY:
        return is_ours ? INCONCLUSIVE : -ENOTTY;
    }
    must(terminal_control(terminal, request, argument));
    bool flushes = request == TCFLSH && (uint64_t)argument != TCOFLUSH;
    if (flushes && is_master)
        queue_clear(&pty->output);
    else if (flushes || request == TCSETSF || request == TCSETSF2)
        flush_input(pty);
    /* A pseudoterminal has eight bits and no parity. */
    terminal->settings.c_cflag = (terminal->settings.c_cflag & ~(CSIZE | PARENB)) | CS8 | CREAD;
    if (pty->line_size && !(terminal->settings.c_lflag & ICANON))
        end_line(pty, false);
    return 0;
}

static long control_master(struct file *file, uint32_t request, void *argument)
{
    struct pty *pty = file->data;
    switch (request) {
    case TIOCGPTN:
        return STORE((uint32_t *)argument, pty->number), 0;
    case TIOCSPTLCK:
        return pty->is_unlocked = !FETCH((int *)argument), 0;
    case TIOCGPTLCK:
        return STORE((int *)argument, !pty->is_unlocked), 0;
    case TIOCGPTPEER:
        return descriptor_add(pty_open_slave(pty->slave, (uint64_t)argument), (uint64_t)argument);
    default:
        return control_either(pty, true, request, argument);
    }
}

static long control_slave(struct file *file, uint32_t request, void *argument)
{
    struct pty *pty = file->data;
    if (request == TIOCGPTN || request == TIOCSPTLCK)
        return -ENOTTY;
    return pty->has_hung_up ? -EIO : control_either(pty, false, request, argument);
}

static void release_master(struct file *file)
{
    struct pty *pty = file->data;
    pty->has_hung_up = true;
    pty->to_slave.all++;
    dentry_set(pty->slave->dentry, NULL);
}

static void release_slave(struct file *file)
{
    struct pty *pty = file->data;
    pty->slaves--;
    pty->to_master.all++;
}

static const struct file_operations master_operations = {.read = read_master,
                                                         .write = write_master,
                                                         .poll = poll_master,
                                                         .ioctl = control_master,
                                                         .release = release_master,
                                                         .depends_on_outside = true},
                                    slave_operations = {.read = read_slave,
                                                        .write = write_slave,
                                                        .poll = poll_slave,
                                                        .ioctl = control_slave,
                                                        .release = release_slave,
                                                        .depends_on_outside = true};

void pty_renumber(struct file *master, uint32_t number)
{
    struct pty *pty = master->data;
    struct text path = {0};
    if (master->operations != &master_operations)
        return;
    if (pty->slave->dentry)
        dentry_set(pty->slave->dentry, NULL);
    text_add(&path, "/dev/pts/%u", pty->number = number);
    dentry_set(lookup_from(kernel.root, kernel.root, path.data).dentry, pty->slave);
    pty->slave->status.st_rdev = SLAVE_MAJOR << 8 | (number & 0xff) | (number & ~0xffUL) << 12;
}

struct file *pty_open_master(struct inode *multiplexer, int flags)
{
    struct pty *pty = kernel_allocate(sizeof *pty);
    pty->terminal = (struct terminal){
        .settings = default_settings, .has_settings = true, .has_size = true, .pty = pty};
    pty->slave = inode_new(S_IFCHR | 0620, NULL);
    pty->slave->terminal = &pty->terminal;
    struct file *master = file_new(&master_operations, multiplexer, flags, pty);
    pty_renumber(master, FIRST_NUMBER + kernel.pty_count++);
    return master;
}

bool pty_is_slave(const struct inode *inode)
{
    return inode->terminal && inode->terminal->pty;
}

struct file *pty_open_slave(struct inode *inode, int flags)
{
    struct pty *pty = inode->terminal->pty;
    if (!pty->is_unlocked || pty->has_hung_up)
        kernel_fail(-EIO);
    pty->slaves++;
    pty->had_slave = true;
    return file_new(&slave_operations, inode, flags, pty);
}
