/* A thread for each client, and a pointer that they share with no lock. */
#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

static char *volatile request;

static void *serve(void *argument)
{
    int client = (long)argument;
    char buffer[16];
    if (read(client, buffer, sizeof buffer) > 0) {
        request = buffer;
        char reply = *request + 1;
        request = NULL;
        send(client, &reply, 1, MSG_NOSIGNAL);
    }
    close(client);
    return NULL;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 2))
        return 1;
    for (long client; (client = accept(listener, NULL, NULL)) >= 0;) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, (void *)client);
        pthread_detach(thread);
    }
}
