/* The control data of sendmsg and recvmsg, as cmsg(3) describes it. */
#pragma once
#include "model/net/socket.h"

/* Fills in the ancillary data that the program sends. files has room for the most that it may. */
void control_fetch(const struct socket *socket, const struct msghdr *header,
                   struct ancillary *ancillary, struct file **files);
/* Stores what came with a message, and sets the header's msg_controllen and msg_flags. */
void control_store(const struct socket *socket, struct socket_message *message,
                   struct msghdr *header, int flags);
/* The address or the control data that came with a recorded message. */
struct bytes control_recorded(const struct message *message, enum shape shape);
