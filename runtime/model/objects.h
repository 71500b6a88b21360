/* The kernel objects that descriptors and paths refer to. Each node of the world has an object that
 * holds its current state, and the program can create more. */
#pragma once
#include <sys/stat.h>

#include "model/answer.h"

struct watch;

struct timer {
    uint64_t deadline; /* 0 if it is not set */
    uint64_t interval;
    int clock;
};

struct object {
    const struct node *node; /* NULL if the recording does not know it */
    enum node_kind kind;
    uint32_t mode;
    uint32_t open_count;
    int32_t link_change;
    const char *target; /* a directory's path or a link's text */
    /* How far the program has read the node's messages. */
    uint32_t next_message;
    uint64_t message_offset;
    const struct message *early; /* a message that arrived early, in place of a dropped one */
    bool is_claimed;             /* already matched to a call that creates it */
    /* The bytes of a file that has been written to, or those waiting in a pipe. */
    uint8_t *data;
    uint64_t size, capacity;
    union {
        struct {
            bool is_written;
            bool is_lost; /* its content is too large to keep, or partly unknown */
        } file;
        struct {
            struct object *peer;
            uint64_t start, total, owed;
            bool has_packets, is_shut;
        } pipe;
        struct {
            const struct address *local, *remote;
            uint64_t bytes_sent;
            int domain, type, protocol;
            bool listens, is_connected, is_shut;
        } socket;
        struct {
            uint64_t count, writes;
            bool is_semaphore;
        } event;
        struct timer timer;
        struct watch *watches;
        uint64_t signals;
        void *terminal_settings;
    };
};

void objects_start(void);
struct object *object_of_node(uint32_t index);
struct object *object_new(enum node_kind kind, uint32_t mode);
/* NO_NODE if it has none. */
uint32_t object_node(const struct object *object);
uint64_t object_inode(const struct object *object);
bool object_has_flag(const struct object *object, enum node_flag flag);
/* Claims the next recorded object that such a call created and that is unclaimed. NULL if none. */
struct object *object_claim(uint32_t maker, int domain, int type, int protocol);
/* Makes room for this many bytes in data, keeping size of them. */
void object_reserve(struct object *object, uint64_t capacity);

/* A message's bytes, as the patch has them. */
struct bytes message_bytes(uint32_t index);
void message_was_read(uint32_t index);
