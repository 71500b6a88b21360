/* Prints the address of each name in its input, as the name server on loopback gives it. */
#include <arpa/inet.h>
#include <netdb.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    char name[64];
    res_init();
    _res.nscount = 1;
    _res.nsaddr_list[0] = (struct sockaddr_in){
        AF_INET, htons(atoi(arguments[count - 1])), {htonl(INADDR_LOOPBACK)}, {0}};
    for (struct addrinfo *found; scanf("%63s", name) == 1;)
        dprintf(1, "%s ",
                getaddrinfo(name, NULL, NULL, &found)
                    ? "none"
                    : inet_ntoa(((struct sockaddr_in *)found->ai_addr)->sin_addr));
    return 0;
}
