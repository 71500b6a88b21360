/* The descriptors of a process being recorded: protecting the runtime's from the program, and
 * tracking which of the program's lead to the user's stdout and stderr, as replay needs to know. */
#pragma once
#include <sys/stat.h>

#include "base/call.h"

#define CONSOLE_LIMIT 1024

/* It survives execve by way of struct handover. */
struct descriptors {
    int runtime_fd;
    uint64_t console[2][CONSOLE_LIMIT / 64];
    struct {
        uint64_t device, inode;
    } console_files[2];
};

extern struct descriptors descriptors;

void descriptors_start(int runtime_fd);
/* EVENT_TO_STDOUT, EVENT_TO_STDERR or 0. */
uint8_t descriptor_console(int fd);
bool descriptor_is_ours(int fd);
/* Answers a call that would reach one of our descriptors, or moves ours out of its way.
 * False if the call should now be made. */
bool descriptors_guard(struct call *call);
/* Follows a successful call that closes or copies a descriptor. */
void descriptors_follow(const struct call *call);
void descriptor_opened(int fd, const struct stat *status, const char *path);
