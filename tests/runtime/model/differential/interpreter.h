/* What the files of the interpreter share: choices, output, descriptors and paths. */
#pragma once
#include "runtime/model/check.h"

#include <limits.h>
#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define STEP_LIMIT 4096
#define PAGE 4096
#define DATA_LIMIT (3 * PAGE)
#define OTHER_ID 65534

/* One kind of step. A table of them ends with an empty row. */
struct call {
    void (*make)(void);
    const char *name;
    int weight;
};
#define ROW(name, weight) {do_##name, #name, weight}
extern const struct call descriptor_calls[], name_calls[], attribute_calls[], data_calls[],
    mapping_calls[], socket_calls[], event_calls[], signal_calls[];

/* Choices. Those of one step come from its own bytes alone. */

struct named {
    int value;
    char text[160];
};
#define NAMED(value) {value, #value}
#define PICK(type, ...) ((type[]){__VA_ARGS__}[below(COUNT(((type[]){__VA_ARGS__})))])
#define ONE_OF(...) PICK(struct named, __VA_ARGS__)
#define NO_FLAGS {0, "0"}
#define ADD(flags, flag) add_flag(&flags, flag, #flag)
#define MAYBE(flags, rarity, flag) (one_in(rarity) ? add_flag(&flags, flag, #flag) : (void)0)

int below(int limit);
bool one_in(int count);
void add_flag(struct named *flags, int value, const char *name);
int pick_size(void);
long pick_offset(void);
/* Letters, so never a zero byte. */
void fill(char *data, int size);

/* Output. A step prints one line: any closes that made room, and then its call, if it made one. */

/* Prints the call, makes it, prints the result and returns it. */
#define CALL(call, ...) (printf(__VA_ARGS__), show_result(call))
long show_result(long result);
void show_data(const char *data, long size);
/* Without the path of the scratch folder, and without inode numbers. */
void show_path(const char *path);

/* Descriptors. */

#define FIRST_FD 3
#define END_FD 19

enum kind {
    REGULAR = 1 << 0,
    MEMFD = 1 << 1,
    DIRECTORY = 1 << 2,
    PIPE = 1 << 3,
    PATH_ONLY = 1 << 4,
    STREAM = 1 << 5,
    SEQPACKET = 1 << 6,
    DATAGRAM = 1 << 7,
    EVENTFD = 1 << 8,
    EPOLL = 1 << 9,
    SIGNALFD = 1 << 10,
    FILES = REGULAR | MEMFD,
    SOCKETS = STREAM | SEQPACKET | DATAGRAM,
    /* The whole machine shares one inode for these, so its mode and locks are left alone. */
    ANONYMOUS = EVENTFD | EPOLL | SIGNALFD,
    ANY = (1 << 11) - 1,
    /* These only steer the choice of a descriptor. */
    READABLE = 1 << 11,
    WRITABLE = 1 << 12,
    CONNECTED = 1 << 13,
    LISTENING = 1 << 14,
    BOUND = 1 << 15,
    FRESH = 1 << 16,
};

/* What the interpreter remembers of an open file. Duplicates share it. */
struct file {
    int kind;
    int sends;  /* how often this socket has sent */
    int unread; /* at least as many as the datagrams in this socket's queue */
};

/* For a closed descriptor, one whose kind is 0. */
struct file *file_of(int fd);
bool is(int fd, int kinds);
int count_open(int kinds);
/* Mostly one of the `wanted` kinds. Otherwise one of the `allowed` kinds, or a closed one. */
int pick_fd(int wanted, int allowed);
/* Both ignore a negative `fd`. */
void opened(int fd, int kind);
void opened_unknown(int fd);
/* Closes descriptors if the next call might need more than are free. */
void make_room(void);

/* Paths. paths.c says why none leads out of the scratch folder. */

struct place {
    int base;
    char path[300];
    char text[330]; /* both, as the arguments of an *at call */
};
enum wish {
    EXISTING,
    MISSING,
    A_DIRECTORY,
    NO_DIRECTORY,
    A_FILE,
    A_LINK,
    A_SOCKET
};

void enter_scratch_folder(void);
extern int scratch_fd;
extern char scratch_path[PATH_MAX];
extern struct stat scratch_status;
bool is_scratch_folder(int base, const char *path);
/* Relative to the working directory. The wish is often granted, but not always. */
struct place pick_path(enum wish wish);
struct place pick_place(enum wish wish);
struct place place_of_fd(int fd);
const char *pick_link_target(void);

void catch_faults(void);
void block_signals(void);
/* Whether a send keeps clear of the buffer limits, which depend on the kernel and its settings. */
bool may_send(int fd);
void note_sent(int fd, long result);
void note_received(int fd, long result);
