/* A client that looks up each word of its input and aborts at a wrong reply, and its server.
 *
 *   lookup FORMAT STYLE TRANSPORT [PORT]      without a port it serves, and prints its port
 *
 * The styles are: wait for each reply, write byte by byte, pipeline all requests, or connect anew
 * for each. In the format "counted", a word that starts with ! is a note, which gets no reply. */
#include <arpa/inet.h>
#include <assert.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>
#ifdef TLS
#include <openssl/ssl.h>
static SSL *tls;
#define read(fd, data, size) SSL_read(((void)fd, tls), data, size)
#define write(fd, data, size) SSL_write(((void)fd, tls), data, size)
#endif

#define IS(a, b) (!strcmp(a, b))
#define LIMIT 64

static const char *format, *style, *transport;
static int in, out;

struct frame {
    unsigned size;
    char data[256];
};

#define PRINT(frame, ...) ((frame).size += sprintf((frame).data + (frame).size, __VA_ARGS__))

static void put(struct frame *frame, unsigned number, int size)
{
    for (int i = 0; i < size; i++)
        frame->data[frame->size++] = number >> 8 * (IS(format, "little") ? i : size - 1 - i);
}

static bool is_binary(void)
{
    return IS(format, "big") || IS(format, "little") || IS(format, "counted") ||
           IS(format, "random");
}

static int id_size(void)
{
    return IS(format, "little") ? 4 : 2;
}

static struct frame request_for(const char *key, unsigned id)
{
    struct frame frame = {0};
    if (IS(format, "counted"))
        put(&frame, *key == '!' ? 0x200 : 0x100, 2), put(&frame, strlen(key), 2);
    else if (is_binary())
        put(&frame, id, id_size()), put(&frame, strlen(key), 2);
    PRINT(frame,
          is_binary()             ? "%s"
          : IS(format, "decimal") ? "%2$u GET %1$s\n"
          : IS(format, "json")    ? "{\"key\":\"%s\",\"id\":%u}\n"
          : IS(format, "http")    ? "GET /%s HTTP/1.1\r\nHost: a\r\n\r\n"
                                  : "GET %s\n",
          key, id);
    return frame;
}

static struct frame reply_to(const char *key, unsigned id)
{
    struct frame frame = {0};
    unsigned value = 7;
    for (const char *c = key; *c; c++)
        value = value * 16777619 ^ *c;
    if (IS(format, "counted"))
        put(&frame, 0x100, 2);
    if (is_binary())
        put(&frame, id, id_size()), put(&frame, value, 4);
    else
        PRINT(frame,
              IS(format, "decimal") || IS(format, "numbered") ? "%3$u OK %2$u %1$s\n"
              : IS(format, "json") ? "{\"id\":%3$u,\"key\":\"%1$s\",\"value\":%2$u}\n"
              : IS(format, "http") ? "HTTP/1.1 200 OK\r\nKey: %s\r\nContent-Length: 8\r\n\r\n%08x"
                                   : "%s is %u\n",
              key, value, id);
    return frame;
}

static bool receive(struct frame *frame, unsigned size)
{
    for (long got; frame->size < size; frame->size += got)
        if ((got = read(in, frame->data + frame->size, size - frame->size)) <= 0)
            return false;
    return true;
}

static unsigned number_at(const struct frame *frame, int at, int size)
{
    unsigned number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | (uint8_t)frame->data[at + (IS(format, "little") ? size - 1 - i : i)];
    return number;
}

static bool parse(struct frame *frame, char *key, unsigned *id)
{
    int header = id_size() + 2;
    if (is_binary()) {
        if (!receive(frame, header) || !receive(frame, header + number_at(frame, id_size(), 2)))
            return false;
        *id = IS(format, "counted") ? *id : number_at(frame, 0, id_size());
        return strcpy(key, frame->data + header);
    }
    while (!strstr(frame->data, IS(format, "http") ? "\r\n\r\n" : "\n"))
        if (!receive(frame, frame->size + 1))
            return false;
    return sscanf(frame->data, "%u GET %s", id, key) == 2 ||
           sscanf(frame->data, "{\"key\":\"%[^\"]\",\"id\":%u", key, id) == 2 ||
           sscanf(frame->data, IS(format, "http") ? "GET /%s" : "GET %s", key) == 1;
}

static void serve(void)
{
    char key[256];
    for (unsigned count = 1, id; id = count, parse(&(struct frame){0}, key, &id); count++) {
        struct frame reply = reply_to(key, id);
        if (*key != '!' && write(out, reply.data, reply.size) < 0)
            return;
    }
}

static void serve_datagrams(void)
{
    for (char key[256];;) {
        struct frame request = {0};
        struct sockaddr_in from;
        unsigned id = 0, size = sizeof from;
        request.size = recvfrom(in, request.data, 255, 0, (void *)&from, &size);
        parse(&request, key, &id);
        struct frame reply = reply_to(key, id);
        sendto(in, reply.data, reply.size, 0, (void *)&from, size);
    }
}

static void shake_hands(bool is_client)
{
    (void)is_client;
#ifdef TLS
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!is_client) {
        SSL_CTX_use_certificate_file(context, "cert.pem", SSL_FILETYPE_PEM);
        SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM);
    }
    SSL_set_fd(tls = SSL_new(context), in);
    if ((is_client ? SSL_connect(tls) : SSL_accept(tls)) != 1)
        exit(1);
#endif
}

/* Connects, or binds if the port is 0. */
static int open_socket(int port)
{
    struct sockaddr_in inet = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_un local = {AF_UNIX, "socket"};
    bool is_unix = IS(transport, "unix");
    int fd =
        socket(is_unix ? AF_UNIX : AF_INET, IS(transport, "udp") ? SOCK_DGRAM : SOCK_STREAM, 0);
    const struct sockaddr *address = is_unix ? (void *)&local : (void *)&inet;
    socklen_t size = is_unix ? sizeof local : sizeof inet;
    assert(!(port ? connect(fd, address, size) : bind(fd, address, size)));
    if (!port && (listen(fd, 8), !getsockname(fd, (void *)&inet, &(socklen_t){sizeof inet})))
        dprintf(1, "%d\n", ntohs(inet.sin_port));
    return fd;
}

static void start_child(void)
{
    int down[2], up[2];
    if (IS(transport, "pipes"))
        assert(!pipe(down) && !pipe(up));
    else
        assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, down)), up[0] = down[1], up[1] = down[0];
    bool is_child = !fork();
    in = is_child ? down[0] : up[0], out = is_child ? up[1] : down[1];
    close(is_child ? up[0] : down[0]), close(is_child ? down[1] : up[1]);
    if (is_child)
        serve(), _exit(0);
}

static void ask(const char *key, unsigned id)
{
    struct frame request = request_for(key, id);
    for (unsigned at = 0, step = IS(style, "bytes") ? 1 : request.size; at < request.size;
         at += step)
        assert(write(out, request.data + at, step) == (long)step);
}

static void check(const char *key, unsigned id)
{
    struct frame wanted = reply_to(key, id), got = {0};
    if (*key == '!')
        return;
    if (IS(transport, "udp"))
        got.size = read(in, got.data, sizeof got.data);
    else
        assert(receive(&got, wanted.size));
    assert(got.size == wanted.size && !memcmp(got.data, wanted.data, got.size));
    dprintf(1, "%s ", key);
}

int main(int count, char **arguments)
{
    static char keys[LIMIT][32];
    unsigned ids[LIMIT], total = 0;
    format = arguments[1], style = arguments[2], transport = arguments[3];
    for (int listener = count > 4 ? -1 : open_socket(0); count <= 4; close(in)) {
        if (IS(transport, "udp"))
            in = listener, serve_datagrams();
        in = out = accept(listener, NULL, NULL);
        shake_hands(false);
        serve();
    }
    while (total < LIMIT &&
           scanf(IS(format, "counted") ? " %31[!a-z]" : " %31[a-z]", keys[total]) == 1)
        total++;
    for (unsigned i = 0; i < total; i++) {
        if (!i && (IS(transport, "pair") || IS(transport, "pipes")))
            start_child();
        else if (!i || IS(style, "reconnects"))
            in = out = open_socket(atoi(arguments[4])), shake_hands(true);
        ids[i] = i + (IS(format, "counted") || IS(format, "numbered") ? 1 : 7);
        if (IS(format, "random"))
            assert(getrandom(&ids[i], 2, 0) == 2);
        ask(keys[i], ids[i]);
        if (!IS(style, "pipelines"))
            check(keys[i], ids[i]);
        if (IS(style, "reconnects"))
            close(in);
    }
    for (unsigned i = 0; i < total && IS(style, "pipelines"); i++)
        check(keys[i], ids[i]);
    return 0;
}
