/* A server on a port that the kernel picks. It reads a request up to a newline. It dies if the
 * client hangs up before that or, with an argument, if the client is silent for too long. */
#include <netinet/in.h>
#include <poll.h>

#include "runtime/model/check.h"

int main(int count, char **arguments)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, (void *)&address, sizeof address) && !listen(listener, 4));
    CHECK(!getsockname(listener, (void *)&address, &(socklen_t){sizeof address}));
    dprintf(creat("port", 0644), "%d", ntohs(address.sin_port));
    for (int served = 0; served < 2; served++) {
        struct pollfd client = {accept(listener, NULL, NULL), POLLIN, 0};
        for (char byte = 0; byte != '\n';) {
            if (!poll(&client, 1, count > 1 ? atoi(arguments[1]) : -1))
                *(volatile int *)NULL = 0;
            if (read(client.fd, &byte, 1) != 1)
                return count > 1 ? 1 : *(volatile int *)NULL;
        }
        CHECK(write(client.fd, "ok", 2) == 2);
        close(client.fd);
    }
}
