/* Planted fault behind a digest. The input is a SHA-256 and the payload that it covers. Macros
 * choose how the two digests are compared. */
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DIGEST_SIZE SHA256_DIGEST_LENGTH
#ifdef AS_HEX
#define STORED_SIZE (2 * DIGEST_SIZE + 1)
#else
#define STORED_SIZE DIGEST_SIZE
#endif

static int *volatile nowhere;

static int differs(unsigned char *stored, const unsigned char *digest)
{
#if defined(AS_HEX)
    char hex[STORED_SIZE];
    for (int i = 0; i < DIGEST_SIZE; i++)
        sprintf(hex + 2 * i, "%02x", digest[i]);
    stored[STORED_SIZE - 1] = 0;
    return strcmp(hex, (char *)stored);
#elif defined(IN_CONSTANT_TIME)
    unsigned char bits = 0;
    for (int i = 0; i < DIGEST_SIZE; i++)
        bits |= stored[i] ^ digest[i];
    return bits;
#elif defined(BYTE_BY_BYTE)
    for (int i = 0; i < DIGEST_SIZE; i++)
        if (stored[i] != digest[i])
            return 1;
    return 0;
#elif defined(WITH_SECRET)
    static const unsigned char secret[DIGEST_SIZE] =
        "\x91\x3c\xe7\x5a\x08\xb2\x6d\xf4\x17\xc9\x83\x2e\xd5\x4b\xa0\x76"
        "\xec\x19\x64\xbf\x35\x8a\xd1\x07\x9e\x52\xfb\x28\xc6\x7d\xa3\x41";
    (void)stored;
    return CRYPTO_memcmp(secret, digest, DIGEST_SIZE) ? 1 : 0;
#else
    return memcmp(stored, digest, DIGEST_SIZE) != 0;
#endif
}

int main(void)
{
    static unsigned char input[1024];
    unsigned char digest[DIGEST_SIZE], *payload = input + STORED_SIZE;
    long size = read(0, input, sizeof input) - STORED_SIZE;
    SHA256_CTX context;
    if (size < 8)
        return 1;
    SHA256_Init(&context), SHA256_Update(&context, payload, size), SHA256_Final(digest, &context);
    if (differs(input, digest))
        return 2;
#ifdef NESTED
    /* The payload ends in a big-endian CRC of its own, after a sum of no known kind. */
    uint32_t crc;
    uint16_t sum = 7, stored_sum;
    memcpy(&crc, payload + size - 4, 4), memcpy(&stored_sum, payload + size - 6, 2);
    if (crc32(0, payload, size - 4) != __builtin_bswap32(crc))
        return 3;
    for (long i = 0; i < size - 6; i++)
        sum = sum * 31 + payload[i];
    if (sum != stored_sum)
        return 4;
#endif
    if (payload[0] == 'F' && puts("one") && payload[1] == 'u' && puts("two") && payload[2] == 'Z')
        *nowhere = 1;
    return 0;
}
