/* Planted fault: a server that prints its port, and crashes if one connection first logs in as the
 * operator and later asks for the last slot. */
#include "runtime/model/check.h"

#include <arpa/inet.h>

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), is_operator = 0, slot;
    CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 1));
    CHECK(!getsockname(listener, (void *)&address, &size));
    SAY("%d\n", ntohs(address.sin_port));
    int connection = accept(listener, NULL, NULL);
    char request[64];
    for (long n = 0, length; (length = read(connection, request, sizeof request - 1)) > 0; n++) {
        request[length] = 0;
        if (!n && !strcmp(request, "USER operator"))
            is_operator = 1;
        else if (is_operator && sscanf(request, "SLOT %d", &slot) == 1 && slot == 31337)
            *(volatile int *)8 = slot;
        dprintf(connection, "OK\n");
    }
}
