/* Fuzzes the runtime's application of patches. A file of random messages gets random changes, and
 * every read of it has to agree with the plain array that they add up to. */
#include "runtime/model/check.h"

#include "fuzz/random.h"
#include "model/fs/base_content.h"

#define MESSAGES 6
#define LARGEST 12

static struct random generator = {1};

void transfer_store(const struct transfer *transfer, size_t offset, const void *from, size_t size)
{
    memcpy(transfer->vector->iov_base + offset, from, size);
}

void transfer_zero(const struct transfer *transfer, size_t offset, size_t size)
{
    memset(transfer->vector->iov_base + offset, 0, size);
}

static uint8_t *random_bytes(size_t size)
{
    uint8_t *bytes = malloc(size);
    while (size--)
        bytes[size] = random_next(&generator);
    return bytes;
}

static void compare(const struct inode *file, const uint8_t *expected, size_t size)
{
    size_t offset = random_below(&generator, size + 1);
    size_t wanted = random_below(&generator, size - offset + 1);
    struct iovec buffer = {malloc(wanted), wanted};
    struct transfer transfer = {.vector = &buffer, .count = 1, .size = wanted};
    CHECK(base_size(file) == size && base_read(file, offset, wanted, &transfer, 0));
    CHECK(!memcmp(buffer.iov_base, expected + offset, wanted));
    free(buffer.iov_base);
}

/* The first and the last message are other nodes'. */
static void try_file(void)
{
    uint32_t count = 3 + random_below(&generator, MESSAGES - 2);
    struct message *messages = calloc(count, sizeof *messages);
    struct change changes[MESSAGES];
    struct node node = {.first_message = 1, .message_count = count - 2};
    uint8_t expected[MESSAGES * LARGEST];
    size_t size = 0;
    kernel.hooks = &model_hooks;
    ((struct plan *)plan)->messages = messages;
    model_patch = (struct patch){.changes = changes};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t old = 1 + random_below(&generator, LARGEST),
                 new = random_below(&generator, LARGEST);
        messages[i] = (struct message){.data = random_bytes(old), .size = old, .value = node.size};
        struct bytes now = {messages[i].data, old};
        if (random_one_in(&generator, 2)) {
            now = (struct bytes){random_bytes(new), new};
            changes[model_patch.count++] = (struct change){now.data, i, new};
        }
        if (i && i + 1 < count)
            memcpy(expected + size, now.data, now.size), size += now.size, node.size += old;
    }
    for (int i = 0; i < 8; i++)
        compare(&(struct inode){.node = &node}, expected, size);
    while (count--)
        free((void *)messages[count].data);
    while (model_patch.count--)
        free((void *)changes[model_patch.count].data);
    free(messages);
}

int main(int argc, char **argv)
{
    long rounds = 0;
    CHECK(mmap((void *)plan, sizeof *plan, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == plan);
    for (CHECK(argc == 2); rounds < atol(argv[1]); rounds++)
        try_file();
    printf("%ld\n", rounds);
}
