/* Planted fault behind TLS. With a certificate it is a server, which prints its port and serves two
 * connections. With a port too it is a client, which trusts that certificate alone. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef READ_SIZE
#define READ_SIZE 100
#endif

#ifdef GNUTLS
#include <gnutls/gnutls.h>
#define RECEIVE gnutls_record_recv
#define SEND gnutls_record_send
#define END gnutls_deinit
typedef gnutls_session_t session;

static session shake_hands(int fd, const char *certificate, int is_client)
{
    gnutls_certificate_credentials_t credentials;
    session tls;
    gnutls_certificate_allocate_credentials(&credentials);
    gnutls_certificate_set_x509_key_file(credentials, certificate, "key.pem", GNUTLS_X509_FMT_PEM);
    gnutls_init(&tls, is_client ? GNUTLS_CLIENT : GNUTLS_SERVER);
    gnutls_set_default_priority(tls);
    gnutls_credentials_set(tls, GNUTLS_CRD_CERTIFICATE, credentials);
    gnutls_transport_set_int(tls, fd);
    return gnutls_handshake(tls) < 0 ? NULL : tls;
}
#else
#include <openssl/ssl.h>
#define RECEIVE SSL_read
#define SEND SSL_write
#define END SSL_free
typedef SSL *session;

static session shake_hands(int fd, const char *certificate, int is_client)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (is_client) {
        SSL_CTX_load_verify_locations(context, certificate, NULL);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    } else {
        SSL_CTX_use_certificate_file(context, certificate, SSL_FILETYPE_PEM);
        SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM);
    }
    session tls = SSL_new(context);
    SSL_set_fd(tls, fd);
    return (is_client ? SSL_connect(tls) : SSL_accept(tls)) == 1 ? tls : NULL;
}
#endif

static int *volatile nowhere;

static void serve(int fd, const char *certificate, int is_client)
{
    session tls = shake_hands(fd, certificate, is_client);
    char line[200], piece[READ_SIZE];
    size_t size = 0;
    if (!tls)
        exit(1);
    for (long got; (got = RECEIVE(tls, piece, sizeof piece)) > 0;) {
        for (long i = 0; i < got; i++) {
            line[size] = piece[i] == '\n' ? 0 : piece[i];
            size = piece[i] == '\n' ? 0 : (size + 1) % sizeof line;
            if (piece[i] != '\n')
                continue;
            if (!strcmp(line, "drop everything"))
                *nowhere = 1;
            dprintf(1, "got %s\n", line);
            SEND(tls, "OK\n", 3);
        }
    }
    END(tls);
    close(fd);
}

int main(int count, char **arguments)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (count > 2) {
        address.sin_port = htons(atoi(arguments[2]));
        if (connect(fd, (void *)&address, size))
            return 1;
        return serve(fd, arguments[1], 1), 0;
    }
    if (bind(fd, (void *)&address, size) || listen(fd, 2) ||
        getsockname(fd, (void *)&address, &size))
        return 1;
    dprintf(1, "%d\n", ntohs(address.sin_port));
    for (int i = 0; i < 2; i++)
        serve(accept(fd, NULL, NULL), arguments[1], 0);
    return 0;
}
