// Reads "ratio=A:B", and forgets that B may be zero.
#include <cstdint>
#include <cstdio>
#include <string>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    std::string text(reinterpret_cast<const char *>(data), size);
    unsigned width, height;
    if (std::sscanf(text.c_str(), "ratio=%u:%u", &width, &height) != 2)
        return 0;
    volatile unsigned ratio = width / height;
    static_cast<void>(ratio);
    return 0;
}
