/* Takes two messages from the source that its arguments name, and dies if they are "ping" and
 * "boom". It makes `notes` in its working directory first. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

static char first[256], second[256];

static void converse(int in, int out)
{
    if (read(in, first, 255) < 0 || write(out, "ok", 2) < 0 || read(in, second, 255) < 0)
        exit(1);
}

static void read_file(const char *path)
{
    FILE *file = path ? fopen(path, "r") : stdin;
    if (!file || fscanf(file, "%255s %255s", first, second) < 1)
        exit(1);
}

static int make_socket(int type, const char *place, typeof(bind) attach)
{
    struct sockaddr_in port = {AF_INET, htons(atoi(place)), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_un path = {AF_UNIX, ""};
    strncpy(path.sun_path, place, sizeof path.sun_path - 1);
    int fd = socket(port.sin_port ? AF_INET : AF_UNIX, type, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (port.sin_port ? attach(fd, (struct sockaddr *)&port, sizeof port)
                      : attach(fd, (struct sockaddr *)&path, sizeof path))
        exit(1);
    return fd;
}

int main(int count, char **arguments)
{
    const char *how = arguments[1], *place = arguments[count - 1];
    struct termios modes;
    int fd = open("notes", O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (fd < 0)
        return 1;
    if (!strcmp(how, "file")) {
        read_file(count > 2 ? place : NULL);
    } else if (!strcmp(how, "indirect")) {
        read_file(place);
        read_file(strdup(first));
    } else if (!strcmp(how, "variables")) {
        strncpy(first, getenv("FIRST") ?: "", 255);
        strncpy(second, getenv("SECOND") ?: "", 255);
    } else if (!strcmp(how, "keys")) {
        if (tcgetattr(0, &modes))
            return 1;
        cfmakeraw(&modes);
        tcsetattr(0, TCSANOW, &modes);
        puts("ready");
        converse(0, 1);
    } else if (!strcmp(how, "server")) {
        listen(fd = make_socket(SOCK_STREAM, place, bind), 1);
        dprintf(1, "ready\n");
        fd = accept(fd, NULL, NULL);
        converse(fd, fd);
    } else if (!strcmp(how, "datagram-server")) {
        fd = make_socket(SOCK_DGRAM, place, bind);
        dprintf(1, "ready\n");
        converse(fd, 1);
    } else {
        fd = make_socket(strcmp(how, "client") ? SOCK_DGRAM : SOCK_STREAM, place, connect);
        dprintf(fd, "hello");
        converse(fd, fd);
    }
    if (!strcmp(first, "ping") && !strcmp(second, "boom"))
        *(volatile int *)NULL = 0;
    return 0;
}
