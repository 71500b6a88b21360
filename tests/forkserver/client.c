/* client SOCKET ARGUMENT... has server.py run env-fuzz in its place, and ends as that does. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct iovec request;
    FILE *words = open_memstream((char **)&request.iov_base, &request.iov_len);
    fprintf(words, "%s%c%d%c", get_current_dir_name(), 0, argc - 2, 0);
    for (char **word = argv + 2; *word; word++)
        fwrite(*word, strlen(*word) + 1, 1, words);
    for (char **word = environ; *word; word++)
        fwrite(*word, strlen(*word) + 1, 1, words);
    fclose(words);

    struct {
        struct cmsghdr head;
        int fds[4];
    } rights = {{CMSG_LEN(3 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, {0, 1, 2}};
    struct msghdr message = {NULL, 0, &request, 1, &rights, sizeof rights, 0};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, argv[1], sizeof address.sun_path - 1);
    int server = socket(AF_UNIX, SOCK_SEQPACKET, 0), status;
    if (connect(server, (void *)&address, sizeof address) || sendmsg(server, &message, 0) < 0 ||
        read(server, &status, sizeof status) != sizeof status)
        return perror("the tests' fork server"), 99;
    if (WIFSIGNALED(status))
        raise(WTERMSIG(status));
    return WEXITSTATUS(status);
}
