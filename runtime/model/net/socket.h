/* Sockets. One whose other end is another process has a stream of recorded messages. The program's
 * own sockets reach each other through their queues. Any other peer does not exist. */
#pragma once
#include <sys/socket.h>

#include "model/fs/file.h"
#include "model/fs/queue.h"

#define SHUT_READING 1
#define SHUT_WRITING 2
#define SHUT_BOTH 3
#define PASSED_FILE_LIMIT 253

enum socket_state {
    SOCKET_UNCONNECTED,
    SOCKET_CONNECTED,
    SOCKET_LISTENING,
};

/* What travels with the bytes of a packet. */
struct ancillary {
    struct address sender, destination;
    const struct socket *unix_sender; /* it may get its name after sending */
    struct ucred credentials;
    struct file **files;
    uint32_t file_count;
    int hop_limit, traffic_class; /* -1 for the socket's own */
    uint64_t time;
};

/* What a call on a socket has besides its buffers. */
struct socket_message {
    struct address address; /* to send to; size 0 if there is none */
    struct ancillary ancillary;
    const struct message *recorded; /* if the received bytes came from outside */
    bool is_truncated, has_ancillary;
};

struct socket {
    const struct family *family;
    struct socket *next, **link; /* among all open ones */
    struct file *file;           /* NULL until it has been accepted */
    struct socket *peer;         /* one of the program's own; NULL again once that is closed */
    struct socket *pending, *next_pending; /* connections that wait to be accepted */
    struct socket_option *options;
    struct queue queue;
    struct wakeups wakeups;
    struct ucred peer_credentials;
    int domain, type, protocol, backlog, error;
    enum socket_state state;
    uint8_t shut;
    bool has_ended;     /* the peer has said that it sends no more */
    bool is_connecting; /* connect has given EINPROGRESS, and not yet its result */
    bool is_bound;      /* by bind */
    bool is_of_pair, was_full;
    struct inode *bound_inode;
    struct address local, remote;
};

/* All but bind and send may be NULL. */
struct family {
    long (*bind)(struct socket *socket, const struct address *address);
    long (*connect)(struct socket *socket, const struct address *address);
    long (*listen)(struct socket *socket);
    long (*shutdown)(struct socket *socket, int shut);
    long (*send)(struct socket *socket, struct transfer *transfer);
    /* The result of receiving when nothing has come. -EAGAIN to wait. */
    long (*nothing)(struct socket *socket, bool waits);
    uint32_t (*poll)(const struct socket *socket);
    void (*release)(struct socket *socket);
};

struct socket *socket_new(const struct family *family, int domain, int type, int protocol);
/* Closes one that has no file. */
void socket_release(struct socket *socket);
/* Takes the pending error, as a negative errno, or 0. */
long socket_take_error(struct socket *socket);
/* Its state has changed in a way that concerns both readers and writers. */
void socket_wake(struct socket *socket);
/* Raises SIGPIPE, unless the flags say not to. */
long socket_broken_pipe(int flags);
struct ucred socket_own_credentials(void);
void ancillary_drop_files(struct ancillary *ancillary);
/* Removes the first packet, with what came with it. */
void socket_pop(struct socket *socket);

/* A connection that waits in the listener's queue, with the client as its peer. */
struct socket *socket_connect_to(struct socket *client, struct socket *listener);
bool socket_backlog_is_full(const struct socket *listener);

static inline bool socket_has_connections(const struct socket *socket)
{
    return socket->type == SOCK_STREAM || socket->type == SOCK_SEQPACKET;
}

static inline struct stream *socket_stream(const struct socket *socket)
{
    return socket->file ? socket->file->stream : NULL;
}

static inline int address_family(const struct address *address)
{
    return address->size < sizeof(sa_family_t) ? AF_UNSPEC : *(const sa_family_t *)address->bytes;
}
