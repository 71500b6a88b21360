/* Reads the file that its last argument names, and then one request from a client on the port that
 * it prints. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **words)
{
    char text[64];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (read(open(words[count - 1], O_RDONLY), text, sizeof text) < 1 || text[0] != 'o')
        return 1;
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size))
        return 1;
    dprintf(1, "%d\n", ntohs(address.sin_port));
    int connection = accept(listener, NULL, NULL);
    long length = read(connection, text, sizeof text);
    for (volatile int i = 0; i < 20000; i++)
        continue;
    return length > 0 && dprintf(connection, "OK\n") < 0;
}
