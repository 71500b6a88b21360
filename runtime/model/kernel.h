/* All of the model's state: one kernel, which holds processes, which hold threads, an address space
 * and a descriptor table. A snapshot restores it together with the program's memory. */
#pragma once
#include <sys/resource.h>

#include "base/plan.h"
#include "intercept/thread.h"
#include "model/hooks.h"

/* Results that never reach the program. */
#define BLOCKED (-600)      /* try again once something has changed */
#define INCONCLUSIVE (-601) /* the model does not know what Linux would answer */
#define NO_RESULT (-602)    /* the registers are already set */
#define SWITCHED (-603)     /* another process is now the current one */

/* The kernel's largest pid, so made-up ids near it are unlikely to clash with recorded ones. */
#define HIGHEST_ID 4194303
#define NAME_SIZE 16
#define CPU_WORDS 16
#define BLOCK_CLASSES 32

/* What a thread's call is waiting for, and how far it has got. */
struct wait {
    const struct message *message; /* the earliest message that would end the wait */
    struct file *held; /* its file stays open, even if another thread closes the descriptor */
    uint64_t deadline; /* of the call itself; 0 if none */
    uint64_t timer;    /* when a descriptor that it watches expires; 0 if none */
    uint64_t done;     /* bytes that earlier tries have moved */
    uint64_t signals;  /* those that it takes itself, as sigwaitinfo does */
    uint64_t futex;
    uint32_t futex_bits;
    uint32_t messages_done;
    uint32_t epoch;
    bool is_blocked, was_woken;
    bool is_for_outside; /* it reads or polls something whose other end is another process */
};

struct credentials {
    struct ids {
        uint32_t real, effective, saved, file_system;
    } user, group;
    const uint32_t *groups;
    uint32_t group_count, secure_bits;
    uint64_t effective, permitted, inheritable, bounding, ambient;
};

/* What a new thread inherits from the one that makes it. */
struct attributes {
    struct credentials credentials;
    const uint64_t *affinity; /* CPU_WORDS of them */
    char name[NAME_SIZE];
    uint64_t timer_slack;
    int nice, policy, priority, io_priority;
    bool has_no_new_privileges, has_memory_policy;
};

/* The schedule has preempted a thread, which then runs only when no other can. */
struct pause {
    uint32_t order; /* among the pauses of the run, from 1; 0 if it is not paused */
    int signal;     /* ends the delay, if it is not 0 */
    uint64_t until; /* the end of the delay: till then the others may sleep and wake again */
};

/* A thread, as a user-space context. */
struct task {
    struct thread thread;
    struct task *next; /* a ring */
    struct wait wait;
    struct pause pause;
    uint64_t handler_frame;   /* of the signal handler that it is in, or 0 */
    uint32_t earlier_threads; /* how many its program had made before it */
    uint64_t cpu_time;
    struct queued_signal *signals;
    struct vector_state *vectors;
    long result;
    bool has_result;   /* its call is over, but has yet to return */
    bool is_preempted; /* it waits between two instructions, not at a call */
    bool has_exited;
    int parent_death_signal;
    struct attributes attributes;
};

struct descriptor_table {
    struct descriptor {
        struct file *file;
        bool closes_on_exec;
    } *slots;
    uint32_t size;
    uint32_t first_free; /* no lower number is free */
};

/* The list of mappings itself is in load/mappings.c, since the recorder needs it too. */
struct address_space {
    uint64_t writable_limit;
    struct deferred_mapping *deferred;
    struct clean_page *clean_pages; /* from views_prepare to views_update */
    bool has_file_views;
    bool is_modelled; /* until the program leaves the recording, the log fills its memory */
};

/* How far a process has got in its world. The kernel has these fields of the current process. */
struct place {
    const struct world *world;
    uint32_t horizon, signals_arrived, next_refusal, last_recalled, next_reading;
};

/* One that the model runs, or a child that is answered from the recording. */
struct process {
    struct process *next; /* a ring of those that the model runs; NULL for any other */
    struct process *parent, *next_sibling, *children;
    struct process *vfork_child; /* that it waits for */
    struct real_process *real;
    struct task *task; /* its current thread, while another process is the current one */
    struct place place;
    struct binding *bindings;
    struct action *actions;
    uint32_t calls, stalls_seen;
    uint64_t spawn_site; /* of the fork or exec by which a program has started it */
    bool is_spawned;     /* since it last read an input */
    int exit_signal, status;
    bool has_status;  /* that its parent has yet to wait for */
    bool is_recorded; /* its world is its own, and not its parent's */
    bool is_stopped, has_called_exec, has_ended;
    uint32_t pid, parent_pid, group, session;
    uint32_t forks, umask, personality;
    uint32_t barriers;     /* the membarrier commands that it has used */
    uint32_t changes_seen; /* by its parent's wait calls: an index in the world's child_changes */
    struct task *loaded;   /* whose vector registers the processor holds */
    struct task *unused_tasks;
    struct descriptor_table descriptors;
    struct address_space memory;
    struct inode *root, *directory;
    const char *program;
    const struct start_facts *facts;
    struct bytes arguments, environment; /* in the program's memory */
    struct bytes auxiliary;
    const void *auxiliary_place;
    struct queued_signal *signals;
    uint32_t signal_count; /* queued for it and for its threads */
    uint32_t signal_wakeups;
    uint32_t next_timer_id;
    uint32_t threads_made;
    uint64_t held_signals; /* from outside, which wait for their moment in the schedule */
    struct signal_timer *timers;
    uint64_t cpu_time;
    bool is_undumpable, is_subreaper, refuses_huge_pages;
    struct task leader;
    struct rlimit limits[RLIM_NLIMITS];
};

/* What a recorded call shows of the outside. It is all zero for any other call. */
struct outside {
    /* How much a peer, a pipe's other thread or a disk gave or took. */
    size_t transferred, messages;
    /* Files that have an other end are as ready as their reported_events say. */
    bool reports_readiness;
    /* Takes the place of each write to the program's memory, which the log fills. */
    bool (*store)(void *to, const void *from, size_t size);
};

struct clocks {
    int64_t offsets[5]; /* from the kernel's own time */
    uint32_t streak;    /* of calls that read a clock */
};

struct kernel {
    const struct world *world;
    const struct model_hooks *hooks;
    struct process *running;
    uint64_t now;     /* on the clock of the events */
    uint32_t horizon; /* messages whose arrival is at most this are available */
    uint32_t epoch;   /* counts changes that could end a wait */
    uint32_t stalls;  /* calls in a row that found nothing to do and did not wait */
    uint32_t idle_timeouts, calls;
    uint32_t signals_arrived, next_refusal, last_recalled, next_reading;
    uint32_t last_pid, last_inode, last_port, last_cookie;
    uint64_t hung_up_at; /* when the model closed the peers of an idle program, or 0 */
    uint64_t time_lost;  /* to the delays of the schedule */
    uint32_t pauses;
    uint64_t random;
    bool has_begun; /* the model has started to answer calls */
    /* Of the first process: its world, when it left the recording, and how it has ended. */
    const struct world *first_world;
    uint64_t diverged_at;
    struct outcome first_outcome;
    bool has_first_ended;
    uint64_t tree_began;      /* when the model first ran a fork or an exec, or 0 */
    uint32_t patched_horizon; /* of the process that the patch is for, while another runs */
    /* What the detectors have seen. */
    struct outcome report;
    uint64_t leak;
    uint32_t report_letters, leak_length;
    bool has_met_canary;
    void (*on_stall)(void);
    struct outside outside;
    struct clocks clocks;
    struct bytes fault_schedule; /* the bytes not used yet */
    bool is_out_of_memory;
    struct node_state *nodes; /* one for each of the plan's */
    struct inode *root, *anonymous;
    struct socket *sockets;
    uint32_t pty_count;
    struct file *async_files;
    const struct dentry *lacking; /* what made the call at hand inconclusive, if a file did */
    struct profile *profiles;
    uint32_t dumpers_called, content_pages;
    void *free_blocks[BLOCK_CLASSES];
    struct process first;
};

extern struct kernel kernel;

#define current_task ((struct task *)current)
#define current_process (kernel.running)
#define current_credentials (&current_task->attributes.credentials)

/* The number of each node of the running process's world. */
#define FOR_EACH_NODE(i)                                                                           \
    for (uint32_t i = kernel.world->first_node;                                                    \
         i - kernel.world->first_node < kernel.world->node_count; i++)

/* The node that an event of that world opens, or NO_NODE. */
static inline uint32_t node_of_event(uint32_t index)
{
    const struct world *world = kernel.world;
    uint32_t node = index < world->event_count ? world->event_nodes[index] : NO_NODE;
    return node == NO_NODE ? node : world->first_node + node;
}

/* Runs a function, and returns its result or the one given to kernel_fail. */
long kernel_attempt(long (*function)(const void *argument), const void *argument);
/* Leaves the call at once with this result. */
NORETURN void kernel_fail(long result);

/* Fails with a result that is negative, and returns any other. */
static inline long must(long result)
{
    if (result < 0)
        kernel_fail(result);
    return result;
}

/* Zeroed memory that is never freed. These fail as INCONCLUSIVE when there is none left. */
void *kernel_allocate(size_t size);
/* With a NUL after the bytes. */
void *kernel_copy(const void *bytes, size_t size);
/* Memory that is not zeroed, and is used again once freed. */
void *kernel_allocate_block(size_t size);
void kernel_free_block(void *block, size_t size);

#define NEW(type, ...)                                                                             \
    ((type *)memcpy(kernel_allocate(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))
