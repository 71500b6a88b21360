/* Comparing addresses. */
#include "model/net/addresses.h"

#include <netinet/in.h>
#include <sys/un.h>

#include "model/net/socket.h"

bool address_is_same(const struct address *a, const struct address *b)
{
    const struct sockaddr_un *path = (const void *)a->bytes;
    if (!a->size || !b->size || address_family(a) != address_family(b))
        return false;
    /* Programs leave the padding of these unset. */
    if (path->sun_family == AF_INET)
        return !memcmp(a->bytes, b->bytes, offsetof(struct sockaddr_in, sin_zero));
    if (path->sun_family == AF_UNIX && path->sun_path[0])
        return !strncmp(path->sun_path, (const char *)b->bytes + 2, sizeof path->sun_path);
    return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}
