/* Replies over TLS. Ciphertext fits only at its recorded place, so once a client's requests differ
 * its library gets nothing more, and the model answers the plaintext instead. */
#pragma once
#include "include/basics.h"

/* Call this before the library writes, and then ask for the decrypted node of the socket that it
 * has written to. NULL if there is none. */
void tls_replies_watch(void);
const struct node *tls_replies_written_to(void);

/* The rest take a decrypted node, which may be NULL. */

void tls_replies_hear(const struct node *node, struct bytes request);
/* The program has read the recorded plaintext up to this place. */
void tls_replies_advance(const struct node *node, uint32_t message, uint32_t offset);
bool tls_replies_have_started(const struct node *node);
/* Once they have. Both give 0 if nothing is there. */
size_t tls_replies_read(const struct node *node, void *buffer, size_t size);
size_t tls_replies_waiting(const struct node *node);
