// A correct program that allocates as C++ does: containers, aligned and array new, exceptions.
#include <algorithm>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct alignas(64) Entry {
    std::string word;
    std::vector<bool> marks;
};

int main()
{
    std::map<std::string, std::shared_ptr<Entry[]>> entries;
    double sum = 0;
    for (std::string word; entries.size() < 20 && std::cin >> word;) {
        auto &entry = entries[word] = std::shared_ptr<Entry[]>(new Entry[2]);
        entry[1] = {word + word, std::vector<bool>(word.size(), true)};
        std::sort(entry[1].word.begin(), entry[1].word.end());
        try {
            sum += std::stod(word);
        } catch (const std::logic_error &) {
            entry[0] = entry[1];
        }
    }
    for (const auto &[word, entry] : entries)
        std::cout << entry[0].word << ' ' << entry[1].marks.size() << '\n';
    std::cout << sum << '\n';
}
