/* The open file of a socket. */
#pragma once
#include "model/net/socket.h"

/* Fails with ENOTSOCK. */
struct socket *socket_of_descriptor(int fd);
/* NULL if the file is of another kind. */
struct socket *socket_of_file(const struct file *file);
struct file *socket_open(struct socket *socket, int flags);
/* The family that serves such a socket. */
const struct family *socket_family(int domain, int type, int protocol);
/* A socket that the process did not make itself, in its recorded state. */
struct file *socket_of_node(const struct node *node, int flags);

long socket_receive(struct socket *socket, struct transfer *transfer);
