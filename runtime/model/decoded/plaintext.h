/* What a TLS library hands to the program. The library decrypts the recorded traffic as it did
 * before, and changed messages take the place of the result. */
#pragma once
#include "include/basics.h"

/* Told of each read or write that moves data, each peek and each end of a connection. May be NULL.
 */
extern void (*plaintext_listener)(uint32_t kind, const void *connection, struct bytes data,
                                  bool has_filled_buffer);

void plaintext_start(void);
