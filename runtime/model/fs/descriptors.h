/* The descriptor table, and the open files that its entries share. */
#pragma once
#include "model/objects.h"

struct description {
    struct object *object;
    uint64_t offset;
    uint32_t flags;
    uint32_t references;
    uint32_t console; /* 1 or 2 if it is the stdout or stderr that the user gave */
};

/* The soft RLIMIT_NOFILE. */
extern uint64_t descriptor_limit;

void descriptors_inherit(void);
/* NULL if it is not open. */
struct description *descriptor_find(int fd);
/* Fails with EBADF. */
struct description *descriptor(int fd);
/* flags are those of open. Returns the lowest free number. */
long descriptor_open(struct object *object, int flags);
void descriptor_set_close_on_exec(int fd, bool value);
void descriptors_follow_note(const struct event *note, struct object *object);
void descriptors_close_on_exec(void);
/* The commands of fcntl that concern the table. UNANSWERABLE for the others. */
long descriptor_fcntl(const struct call *call);
