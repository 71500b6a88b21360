/* epoll. */
#pragma once
#include <sys/epoll.h>

#include "model/fs/file.h"

/* Sets the reported_events of the watched files from what a recorded epoll_wait gave.
 * False if one of its events is for no watched file. */
bool epoll_expect(struct file *epoll, const struct epoll_event *events, size_t count);
