// The flag is checked outside the lock, unless FIXED, so a notification can be lost.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

static std::mutex lock;
static std::condition_variable changed;
static std::atomic<bool> is_ready;

static void consume()
{
#ifdef FIXED
    std::unique_lock<std::mutex> held(lock);
    changed.wait(held, [] { return is_ready.load(); });
#else
    while (!is_ready) {
        std::unique_lock<std::mutex> held(lock);
        changed.wait(held);
    }
#endif
}

int main()
{
    std::thread consumer(consume);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    {
        std::lock_guard<std::mutex> held(lock);
        is_ready = true;
    }
    changed.notify_one();
    consumer.join();
}
