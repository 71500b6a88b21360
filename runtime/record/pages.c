/* Reading /proc/self/pagemap. */
#include "record/pages.h"

#include "base/sys.h"
#include "load/mappings.h"

#define PAGE_PRESENT (1UL << 63)
#define PAGE_SWAPPED (1UL << 62)
#define PAGE_OF_FILE (1UL << 61)
#define PAGE_EXCLUSIVE (1UL << 56)

static bool is_chosen(enum page_choice choice, uint64_t entry)
{
    if (entry & PAGE_OF_FILE)
        return false;
    return entry & (choice == PAGES_WRITTEN ? PAGE_PRESENT | PAGE_SWAPPED : PAGE_EXCLUSIVE);
}

bool pages_visit(enum page_choice choice, void (*visit)(uint64_t address))
{
    uint64_t entries[1024];
    long fd = sys(open, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    if (is_error(fd))
        return false;
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START) {
        if (!(piece.protection & PROT_WRITE) || piece.kind == MAPPING_SHARED)
            continue;
        for (uint64_t start = piece.start; start < piece.end; start += COUNT(entries) * PAGE) {
            size_t wanted = MIN(COUNT(entries), (piece.end - start) / PAGE);
            long size = sys(pread64, fd, entries, wanted * 8, start / PAGE * 8);
            for (long i = 0; i < size / 8; i++)
                if (is_chosen(choice, entries[i]))
                    visit(start + i * PAGE);
        }
    }
    sys(close, fd);
    return true;
}
