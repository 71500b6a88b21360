/* What a program asked of a peer, and which of the peer's bytes replied to each request. */
#pragma once
#include <stdint.h>

#define ID_LIMIT 64
/* So much of the buffer from which a program writes is watched for padding that it leaves unset. */
#define BUFFER_WATCHED 16384
#define NO_TRANSACTION 0xffffffff

/* What a request may have in place of its recorded id. */
enum id_form {
    ID_BYTES = 0,  /* as many bytes */
    ID_WORD = 1,   /* as many letters, digits, dashes and underscores */
    ID_DIGITS = 2, /* any number of digits */
};

struct span {
    uint32_t offset;
    uint32_t size;
};

/* Bytes of one message that belong to one reply, or that the peer sent unasked. */
struct reply_part {
    const struct span *ids; /* where it echoes the id, in the message and in order */
    struct span bytes;
    struct span counter; /* where it says how many requests the peer has had; size 0 if nowhere */
    uint32_t count;      /* that number */
    uint32_t id_count;
    uint32_t message;
    uint32_t transaction; /* or NO_TRANSACTION */
    uint32_t next;        /* how many parts further on the reply continues; 0 if it ends here */
};

/* A request and its reply. */
struct transaction {
    const uint8_t *request;
    const struct reply_part *reply;    /* NULL if it got none */
    const struct address *destination; /* if the request was a datagram that named one */
    uint64_t stale; /* a bit for each of its first bytes that an earlier write had there too */
    struct span id; /* in the request; size 0 if it has none */
    uint32_t id_form;
    uint32_t size;
    uint32_t end;   /* how many bytes had been sent on its connection after it */
    uint32_t count; /* how many requests, if the peer counts them; 0 in a handshake */
};

/* How long a request is: base + scale * a length field. A length of 0 may be followed by one of 32
 * bits. With a base and a field of size 0, a request is a line. */
struct framing {
    struct span length;
    uint32_t format;
    uint32_t scale;
    uint32_t base;
    uint32_t kind_offset; /* of the two bytes that tell best what a request asks for */
};

/* One connection on which the program is the client. */
struct dialogue {
    const uint8_t *sent;
    const uint32_t *needs; /* for each message, how many bytes have to be sent before it */
    const struct transaction *transactions; /* of all connections to this peer */
    const struct reply_part *parts;         /* its own, in the recorded order */
    /* If the peer counts requests: a bit for each kind of request that gets no reply. Such requests
     * are not among the transactions. NULL otherwise. */
    const uint8_t *unanswered_kinds;
    struct framing framing; /* if the peer counts requests */
    uint32_t counter_format;
    int32_t counter_base; /* what the counter would be before the first request */
    uint32_t sent_size;
    uint32_t transaction_count;
    uint32_t first_own;
    uint32_t end_of_own;
    uint32_t part_count;
    uint32_t node;    /* that the replies come from, which for a pair of pipes is the other one */
    uint32_t carrier; /* if that is decrypted, the socket's node; else NO_NODE */
};

enum served_kind {
    SERVED_START = 0,   /* the connection leaves the recording, at an offset in a message */
    SERVED_OPEN = 1,    /* it is one more than were recorded */
    SERVED_DATA = 2,    /* the bytes follow */
    SERVED_MORE = 3,    /* the same, but they are read together with those before */
    SERVED_END = 4,     /* the peer closes it */
    SERVED_SILENCE = 5, /* a request has no recorded reply */
};

/* The body of REPORT_SERVED. */
struct served {
    uint64_t connection;
    uint64_t bytes_sent;
    uint32_t kind;
    uint32_t node;
    uint32_t message;
    uint32_t offset;
    uint32_t transaction;
    uint32_t id_offset; /* in the bytes */
    uint32_t id_size;
    uint32_t horizon;
};
