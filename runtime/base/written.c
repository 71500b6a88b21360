/* Copying a call's buffers out of the program, piece by piece. */
#include "base/written.h"

#include <sys/socket.h>

#include "base/guest.h"
#include "base/parts.h"

/* A program may ask to write far more than it has. */
#define SIZE_LIMIT (16UL << 20)

typedef void visitor(void *context, struct bytes piece);

static void visit_buffer(struct iovec buffer, visitor *visit, void *context)
{
    uint8_t piece[PAGE];
    for (size_t done = 0, size; done < MIN(buffer.iov_len, SIZE_LIMIT); done += size) {
        size = MIN(buffer.iov_len - done, sizeof piece);
        if (!guest_copy(piece, buffer.iov_base + done, size))
            return;
        visit(context, (struct bytes){piece, size});
    }
}

static void visit_vector(const struct iovec *vector, size_t count, visitor *visit, void *context)
{
    struct iovec buffer;
    for (size_t i = 0; i < MIN(count, VECTOR_LIMIT); i++)
        if (guest_copy(&buffer, vector + i, sizeof buffer))
            visit_buffer(buffer, visit, context);
}

void written_visit(const struct call *call, visitor *visit, void *context)
{
    void *data = (void *)call->args[1];
    struct msghdr header;
    switch (call->number) {
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
        return visit_buffer((struct iovec){data, call->args[2]}, visit, context);
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
        return visit_vector(data, call->args[2], visit, context);
    case SYS_sendmsg:
    case SYS_sendmmsg:
        for (size_t i = 0; i < (call->number == SYS_sendmsg ? 1 : (uint16_t)call->args[2]); i++)
            if (guest_copy(&header, (struct mmsghdr *)data + i, sizeof header))
                visit_vector(header.msg_iov, header.msg_iovlen, visit, context);
    }
}
