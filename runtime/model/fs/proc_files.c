/* Their text is made up from the model's state, by each read that starts at the beginning. */
#include "model/fs/proc_files.h"

#include <unistd.h>

#include "base/plan.h"
#include "base/text.h"
#include "load/memory.h"
#include "model/fs/content.h"
#include "model/fs/descriptors.h"
#include "model/fs/procfs.h"
#include "model/proc/signals.h"
#include "model/sched/clock.h"
#include "model/sched/tasks.h"

#define NAME_COLUMN 73
#define TICK (SECOND / TICKS_PER_SECOND)

static void append(struct inode *inode, const void *bytes, size_t size)
{
    struct transfer transfer = transfer_of_kernel((void *)bytes, size);
    transfer.position = content_size(inode);
    content_write(inode, &transfer);
}

__attribute__((format(printf, 2, 3))) static void print(struct inode *inode, const char *format,
                                                        ...)
{
    struct text text = {0};
    va_list values;
    va_start(values, format);
    text_add_list(&text, format, values);
    va_end(values);
    append(inode, text.data, text.size);
}

static const char *name_of(const struct mapping *mapping, char path[PATH_LIMIT])
{
    const struct inode *inode = mapping->file;
    if (mapping->binary || inode)
        return inode ? procfs_name_of(inode, inode->dentry, path)
                     : plan->binaries[mapping->binary - 1].path;
    return mapping->start == address_map.heap      ? "[heap]"
           : mapping->end == address_map.stack_top ? "[stack]"
                                                   : "";
}

static void print_maps(struct inode *inode)
{
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START) {
        char path[PATH_LIMIT];
        const struct inode *file = piece.file;
        const char *name = name_of(&piece, path);
        int protection = mapping_protection(&piece);
        uint64_t start = content_size(inode),
                 device = file ? file->status.st_dev : piece.binary != 0;
        print(inode, "%08lx-%08lx %s%s%s%s %08lx %02lx:%02lx %lu ", piece.start, piece.end,
              protection & PROT_READ ? "r" : "-", protection & PROT_WRITE ? "w" : "-",
              protection & PROT_EXEC ? "x" : "-", piece.kind == MAPPING_SHARED ? "s" : "p",
              file || piece.binary ? piece.start - piece.origin : 0, device >> 8 & 0xfff,
              device & 0xff, file ? file->status.st_ino : piece.binary);
        while (*name && content_size(inode) < start + NAME_COLUMN)
            append(inode, " ", 1);
        append(inode, name, strlen(name));
        append(inode, "\n", 1);
    }
}

static uint64_t signals_with(enum disposition disposition)
{
    uint64_t set = 0;
    for (int number = 1; number <= SIGNAL_LIMIT; number++)
        if (signal_action(number)->handler != SIG_DFL && signal_disposition(number) == disposition)
            set |= SIGNAL_BIT(number);
    return set;
}

static const char *state_of(const struct task *task)
{
    return task->wait.is_blocked && task != current_task ? "S (sleeping)" : "R (running)";
}

static void print_ids(struct inode *inode, const char *label, struct ids ids)
{
    print(inode, "%s:\t%u\t%u\t%u\t%u\n", label, ids.real, ids.effective, ids.saved,
          ids.file_system);
}

static void print_status(struct inode *inode, const struct task *task)
{
    const struct process *process = current_process;
    const struct credentials *own = &task->attributes.credentials;
    uint64_t size = mappings_size() / 1024, written = mappings_writable_size() / 1024;
    print(inode, "Name:\t%s\nUmask:\t%04o\nState:\t%s\n", task->attributes.name, process->umask,
          state_of(task));
    print(inode, "Tgid:\t%u\nNgid:\t0\nPid:\t%u\nPPid:\t%u\nTracerPid:\t0\n", process->pid,
          task->thread.id, process->parent_pid);
    print_ids(inode, "Uid", own->user);
    print_ids(inode, "Gid", own->group);
    print(inode, "FDSize:\t%lu\nGroups:\t", ROUND_UP(process->descriptors.size, 64));
    for (uint32_t i = 0; i < own->group_count; i++)
        print(inode, "%u ", own->groups[i]);
    print(inode, "\nVmPeak:\t%8lu kB\nVmSize:\t%8lu kB\nVmHWM:\t%8lu kB\nVmRSS:\t%8lu kB\n", size,
          size, written, written);
    print(inode, "VmData:\t%8lu kB\nThreads:\t%u\nSigQ:\t%u/%lu\n", written, tasks_count(),
          process->signal_count, process->limits[RLIMIT_SIGPENDING].rlim_cur);
    print(inode,
          "SigPnd:\t%016lx\nShdPnd:\t%016lx\nSigBlk:\t%016lx\nSigIgn:\t%016lx\nSigCgt:\t%016lx\n",
          signals_in(task->signals), signals_in(process->signals), task->thread.signal_mask,
          signals_with(DISPOSITION_IGNORE), signals_with(DISPOSITION_HANDLE));
    print(inode,
          "CapInh:\t%016lx\nCapPrm:\t%016lx\nCapEff:\t%016lx\nCapBnd:\t%016lx\nCapAmb:\t%016lx\n",
          own->inheritable, own->permitted, own->effective, own->bounding, own->ambient);
    print(inode, "NoNewPrivs:\t%d\nSeccomp:\t0\n", task->attributes.has_no_new_privileges);
}

static void print_stat(struct inode *inode, const struct task *task)
{
    const struct process *process = current_process;
    const struct attributes *thread = &task->attributes;
    print(inode, "%u (%s) %s %u %u %u 0 -1 0 0 0 0 0 %lu 0 0 0 %d %d %u 0 %lu ", task->thread.id,
          thread->name, *state_of(task) == 'S' ? "S" : "R", process->parent_pid, process->group,
          process->session, process->cpu_time / TICK, 20 + thread->nice, thread->nice,
          tasks_count(), kernel.world->start_time / TICK);
    print(inode, "%lu %lu %lu 0 0 %lu 0 0 0 0 0 0 0 0 0 17 0 %d %d 0 0 0 0 0 %lu ", mappings_size(),
          mappings_writable_size() / PAGE, process->limits[RLIMIT_RSS].rlim_cur,
          ROUND_DOWN((uint64_t)process->auxiliary_place, 16), thread->priority,
          thread->policy & 0xff, address_map.heap);
    uint64_t arguments = (uint64_t)process->arguments.data,
             variables = (uint64_t)process->environment.data;
    print(inode, "%lu %lu %lu %lu 0\n", arguments, arguments + process->arguments.size, variables,
          variables + process->environment.size);
}

static void print_limit(struct inode *inode, uint64_t limit)
{
    uint64_t start = content_size(inode);
    limit == RLIM_INFINITY ? print(inode, "unlimited") : print(inode, "%lu", limit);
    while (content_size(inode) < start + 21)
        append(inode, " ", 1);
}

static void print_limits(struct inode *inode)
{
    static const char *const rows[RLIM_NLIMITS][2] = {
        {"cpu time", "seconds"},    {"file size", "bytes"},      {"data size", "bytes"},
        {"stack size", "bytes"},    {"core file size", "bytes"}, {"resident set", "bytes"},
        {"processes", "processes"}, {"open files", "files"},     {"locked memory", "bytes"},
        {"address space", "bytes"}, {"file locks", "locks"},     {"pending signals", "signals"},
        {"msgqueue size", "bytes"}, {"nice priority", ""},       {"realtime priority", ""},
        {"realtime timeout", "us"}};
    print(inode,
          "Limit                     Soft Limit           Hard Limit           Units     \n");
    for (int i = 0; i < RLIM_NLIMITS; i++) {
        print(inode, "Max %s%s", rows[i][0], "                      " + strlen(rows[i][0]));
        print_limit(inode, current_process->limits[i].rlim_cur);
        print_limit(inode, current_process->limits[i].rlim_max);
        print(inode, "%s%s\n", rows[i][1], *rows[i][1] ? "          " + strlen(rows[i][1]) : "");
    }
}

/* The program may have written over its arguments, and these files show that. */
static void copy_strings(struct inode *inode, struct bytes strings)
{
    struct transfer transfer = transfer_of_buffer(strings.data, strings.size);
    content_write(inode, &transfer);
}

static void print_descriptor(struct inode *text, int fd)
{
    const struct file *file = descriptor_raw(fd);
    bool closes_on_exec = current_process->descriptors.slots[fd].closes_on_exec;
    print(text, "pos:\t%lu\nflags:\t0%o\nmnt_id:\t1\nino:\t%lu\n", file->position,
          file->flags | (closes_on_exec ? O_CLOEXEC : 0), file->inode->status.st_ino);
}

static struct task *task_of(const struct inode *inode)
{
    return task_find(inode->proc_number) ?: &current_process->leader;
}

static void make_up(const struct inode *inode, struct inode *text)
{
    content_truncate(text, 0);
    switch (inode->proc_kind) {
    case PROC_DESCRIPTOR_INFO:
        return print_descriptor(text, inode->proc_number);
    case PROC_AUXV:
        return append(text, current_process->auxiliary.data, current_process->auxiliary.size);
    case PROC_CMDLINE:
        return copy_strings(text, current_process->arguments);
    case PROC_ENVIRON:
        return copy_strings(text, current_process->environment);
    case PROC_COMM:
        return print(text, "%s\n", task_of(inode)->attributes.name);
    case PROC_LIMITS:
        return print_limits(text);
    case PROC_MAPS:
        return print_maps(text);
    case PROC_STAT:
        return print_stat(text, task_of(inode));
    case PROC_STATM:
        return print(text, "%lu %lu 0 0 0 %lu 0\n", mappings_size() / PAGE,
                     mappings_writable_size() / PAGE, mappings_writable_size() / PAGE);
    default:
        return print_status(text, task_of(inode));
    }
}

static long read_text(struct file *file, struct transfer *transfer)
{
    struct inode *text = file->data;
    if (!transfer->position || !text->content.is_written)
        make_up(file->inode, text);
    long result = must(content_read(text, transfer));
    transfer->position += result;
    return result;
}

static long write_name(struct file *file, struct transfer *transfer)
{
    char *name = task_of(file->inode)->attributes.name;
    if (file->inode->proc_kind != PROC_COMM)
        return -EINVAL;
    transfer_fetch(transfer, 0, memset(name, 0, NAME_SIZE), MIN(transfer->size, NAME_SIZE - 1));
    return transfer->size;
}

static long seek_text(struct file *file, long offset, int whence)
{
    offset += whence == SEEK_CUR ? file->position : 0;
    return whence > SEEK_CUR || offset < 0 ? -EINVAL : (long)(file->position = offset);
}

static void release_text(struct file *file)
{
    content_truncate(file->data, 0);
}

struct file *proc_file_open(struct inode *inode, int flags)
{
    static const struct file_operations operations = {.read = read_text,
                                                      .write = write_name,
                                                      .seek = seek_text,
                                                      .release = release_text,
                                                      .has_positions = true};
    return file_new(&operations, inode, flags, inode_new(S_IFREG, NULL));
}
