/* Planted fault: a server aborts on a request whose count is too large. It prints its port, and
 * serves one connection. */
#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), count;
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size))
        return 1;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    int connection = accept(listener, NULL, NULL);
    char request[64];
    for (long length; (length = read(connection, request, sizeof request - 1)) > 0;) {
        request[length] = 0;
        if (sscanf(request, "TAKE %d", &count) == 1)
            assert(count < 1000);
        dprintf(connection, "OK\n");
    }
    return 0;
}
