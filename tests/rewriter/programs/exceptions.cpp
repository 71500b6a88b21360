// Unwinding of each kind: throws through destructors, from a fault, and by cancelling a thread.
#include <csignal>
#include <cstdio>
#include <map>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <vector>

struct Noisy {
    int depth;
    ~Noisy()
    {
        std::printf("unwound %d\n", depth);
    }
};

static int __attribute__((noinline)) descend(int depth, int kind)
{
    Noisy noisy{depth};

    if (depth)
        return descend(depth - 1, kind) + 1;
    if (kind == 0)
        throw std::runtime_error("ours");
    if (kind == 1)
        return std::stoi("not a number");
    return kind == 2 ? std::vector<int>(2).at(5) : std::map<int, int>().at(1);
}

static int __attribute__((noinline)) load(volatile int *pointer)
{
    Noisy noisy{-1};

    return *pointer ? std::puts("set") : 0;
}

static int ready[2], never[2];

static void *block(void *)
{
    Noisy noisy{-2};
    char byte = 0;

    if (write(ready[1], &byte, 1) == 1 && read(never[0], &byte, 1))
        std::puts("woke");
    return nullptr;
}

int main(int argc, char **)
{
    for (int kind = 0; kind < 4; kind++) {
        try {
            descend(2, kind);
        } catch (const std::logic_error &) {
            std::puts("caught a logic error");
        } catch (const std::exception &error) {
            std::printf("caught %s\n", error.what());
        }
    }

    std::signal(SIGSEGV, [](int) { throw 11; });
    try {
        load(argc > 5 ? &argc : nullptr);
    } catch (int number) {
        std::printf("caught signal %d\n", number);
    }

    pthread_t thread;
    char byte;
    if (pipe(ready) || pipe(never) || pthread_create(&thread, nullptr, block, nullptr) ||
        read(ready[0], &byte, 1) != 1)
        return 1;
    // The output is the same either way, but the thread is most likely blocked by then.
    usleep(20000);
    pthread_cancel(thread);
    return pthread_join(thread, nullptr);
}
