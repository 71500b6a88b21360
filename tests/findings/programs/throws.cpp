// Faults in C++: an exception that nobody catches, and a null pointer in an inlined method.
#include <iostream>
#include <stdexcept>

namespace shop {
template <typename T> struct Shelf {
    T *volatile items = nullptr;
    __attribute__((always_inline)) T first() const
    {
        return *items; // FAULT first
    }
};

__attribute__((noinline)) int order(char wish, const Shelf<int> &shelf)
{
    if (wish == 't')
        throw std::out_of_range("sold out"); // FAULT throw
    return wish == 'n' ? shelf.first() : 0;
}
} // namespace shop

int main()
{
    return shop::order(std::cin.get(), {}) > 1;
}
