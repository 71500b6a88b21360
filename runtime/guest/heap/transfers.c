/* Syscalls and stdio. Output buffers are checked before the call. Input buffers are checked after
 * it, since a buffer that is smaller than claimed does no harm until that much data arrives. */
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "guest/heap/access.h"
#include "guest/heap/next.h"

#define RECEIVES(type, name, parameters, arguments, ...)                                           \
    EXPORT type name parameters                                                                    \
    {                                                                                              \
        type result = NEXT(name) arguments;                                                        \
        if ((long)result > 0)                                                                      \
            __VA_ARGS__;                                                                           \
        return result;                                                                             \
    }

/* With MSG_TRUNC the result can exceed the size. */
#define FILLS(name, parameters, arguments)                                                         \
    RECEIVES(ssize_t, name, parameters, arguments, WRITES(to, MIN((size_t)result, size)))
#define FILLS_FORTIFIED(name, parameters, arguments)                                               \
    FILLS(name, parameters, arguments)                                                             \
    FILLS(__##name##_chk, (LIST parameters, size_t room), (LIST arguments, room))

FILLS_FORTIFIED(read, (int fd, void *to, size_t size), (fd, to, size))
FILLS_FORTIFIED(pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
FILLS_FORTIFIED(pread64, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
FILLS_FORTIFIED(readlink, (const char *path, char *to, size_t size), (path, to, size))
FILLS(getrandom, (void *to, size_t size, unsigned flags), (to, size, flags))
FILLS(recv, (int fd, void *to, size_t size, int flags), (fd, to, size, flags))
FILLS(__recv_chk, (int fd, void *to, size_t size, size_t room, int flags),
      (fd, to, size, room, flags))
FILLS(recvfrom, (int fd, void *to, size_t size, int flags, __SOCKADDR_ARG peer, socklen_t *length),
      (fd, to, size, flags, peer, length))
FILLS(__recvfrom_chk,
      (int fd, void *to, size_t size, size_t room, int flags, void *peer, socklen_t *length),
      (fd, to, size, room, flags, peer, length))

#define SENDS(name, parameters, arguments)                                                         \
    CHECKED(ssize_t, name, parameters, arguments, READS(from, size))

SENDS(write, (int fd, const void *from, size_t size), (fd, from, size))
SENDS(pwrite, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
SENDS(pwrite64, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
SENDS(send, (int fd, const void *from, size_t size, int flags), (fd, from, size, flags))
SENDS(sendto,
      (int fd, const void *from, size_t size, int flags, __CONST_SOCKADDR_ARG peer,
       socklen_t length),
      (fd, from, size, flags, peer, length))

static void check_vector(const struct iovec *vector, size_t count, size_t size, bool is_write,
                         const char *culprit)
{
    access_check(vector, count * sizeof *vector, false, culprit);
    for (size_t i = 0; i < count && size; i++) {
        access_check(vector[i].iov_base, MIN(vector[i].iov_len, size), is_write, culprit);
        size -= MIN(vector[i].iov_len, size);
    }
}

/* Both directions are checked after the call, once the kernel has validated the iovec array. */
#define VECTORED(name, is_write)                                                                   \
    RECEIVES(ssize_t, name, (int fd, const struct iovec *vector, int count), (fd, vector, count),  \
             check_vector(vector, count, result, is_write, __func__))                              \
    RECEIVES(ssize_t, p##name, (int fd, const struct iovec *vector, int count, off_t at),          \
             (fd, vector, count, at), check_vector(vector, count, result, is_write, __func__))     \
    RECEIVES(ssize_t, p##name##64, (int fd, const struct iovec *vector, int count, off_t at),      \
             (fd, vector, count, at), check_vector(vector, count, result, is_write, __func__))

VECTORED(readv, true)
VECTORED(writev, false)
RECEIVES(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags),
         check_vector(message->msg_iov, message->msg_iovlen, result, true, __func__))
RECEIVES(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags),
         check_vector(message->msg_iov, message->msg_iovlen, result, false, __func__))

RECEIVES(int, epoll_wait, (int fd, struct epoll_event *to, int count, int timeout),
         (fd, to, count, timeout), WRITES(to, result * sizeof *to))
CHECKED(int, poll, (struct pollfd * fds, nfds_t count, int timeout), (fds, count, timeout),
        WRITES(fds, count * sizeof *fds))
CHECKED(int, access, (const char *path, int mode), (path, mode), READS_STRING(path, SIZE_MAX))
CHECKED(int, unlink, (const char *path), (path), READS_STRING(path, SIZE_MAX))

/* The last argument is not always there, but passing on its register does no harm. */
#define OPENS(name, parameters, ...)                                                               \
    EXPORT int name(LIST parameters, ...)                                                          \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = va_arg(rest, mode_t);                                                        \
        va_end(rest);                                                                              \
        READS_STRING(path, SIZE_MAX);                                                              \
        return NEXT(name)(__VA_ARGS__, mode);                                                      \
    }

OPENS(open, (const char *path, int flags), path, flags)
OPENS(open64, (const char *path, int flags), path, flags)
OPENS(openat, (int fd, const char *path, int flags), fd, path, flags)
OPENS(openat64, (int fd, const char *path, int flags), fd, path, flags)

#undef fread_unlocked
#undef fwrite_unlocked

#define STDIO(suffix)                                                                              \
    RECEIVES(size_t, fread##suffix, (void *to, size_t size, size_t count, FILE *file),             \
             (to, size, count, file), WRITES(to, result *size))                                    \
    RECEIVES(size_t, __fread##suffix##_chk,                                                        \
             (void *to, size_t room, size_t size, size_t count, FILE *file),                       \
             (to, room, size, count, file), WRITES(to, result *size))                              \
    RECEIVES(char *, fgets##suffix, (char *to, int size, FILE *file), (to, size, file),            \
             WRITES(to, NEXT(strlen)(to) + 1))                                                     \
    RECEIVES(char *, __fgets##suffix##_chk, (char *to, size_t room, int size, FILE *file),         \
             (to, room, size, file), WRITES(to, NEXT(strlen)(to) + 1))                             \
    CHECKED(size_t, fwrite##suffix, (const void *from, size_t size, size_t count, FILE *file),     \
            (from, size, count, file), READS(from, size *count))                                   \
    CHECKED(int, fputs##suffix, (const char *text, FILE *file), (text, file),                      \
            READS_STRING(text, SIZE_MAX))

STDIO()
STDIO(_unlocked)
CHECKED(int, puts, (const char *text), (text), READS_STRING(text, SIZE_MAX))
