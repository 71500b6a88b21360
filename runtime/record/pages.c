/* Reading /proc/self/pagemap, and logging each distinct page once. */
#include "record/pages.h"

#include "base/arena.h"
#include "base/guest.h"
#include "base/sys.h"
#include "load/mappings.h"
#include "record/log.h"
#include "record/segments.h"

#define PAGE_PRESENT (1UL << 63)
#define PAGE_SWAPPED (1UL << 62)
#define PAGE_OF_FILE (1UL << 61)
#define PAGE_EXCLUSIVE (1UL << 56)

#define KNOWN_PAGES (1UL << 21)

static struct known_page {
    uint64_t hash, offset;
} *known_pages;

static bool is_chosen(enum page_choice choice, const struct mapping *piece, uint64_t entry)
{
    if (entry & PAGE_OF_FILE && !piece->segment)
        return false;
    return entry & (choice == PAGES_WRITTEN ? PAGE_PRESENT | PAGE_SWAPPED : PAGE_EXCLUSIVE);
}

/* For a process that has lost /proc, or changed its user. This misses pages that are swapped out.
 */
static void visit_resident(struct mapping piece, void (*visit)(uint64_t address))
{
    uint8_t resident[1024];
    for (uint64_t start = piece.start; start < piece.end; start += COUNT(resident) * PAGE) {
        size_t count = MIN(COUNT(resident), (piece.end - start) / PAGE);
        for (size_t i = sys(mincore, start, count * PAGE, resident) ? count : 0; i < count; i++)
            if (resident[i] & 1)
                visit(start + i * PAGE);
    }
}

bool pages_visit(enum page_choice choice, void (*visit)(uint64_t address))
{
    uint64_t entries[1024];
    long fd = sys(open, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    if (is_error(fd) && choice != PAGES_WRITTEN)
        return false;
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START) {
        /* Stores to memory that another process has too are logged as they are made. */
        bool is_own = piece.kind != MAPPING_SHARED || (piece.segment && choice == PAGES_WRITTEN &&
                                                       !segment_is_shared(piece.segment));
        if (!(piece.protection & PROT_WRITE) || !is_own)
            continue;
        if (is_error(fd)) {
            visit_resident(piece, visit);
            continue;
        }
        for (uint64_t start = piece.start; start < piece.end; start += COUNT(entries) * PAGE) {
            size_t wanted = MIN(COUNT(entries), (piece.end - start) / PAGE);
            long size = sys(pread64, fd, entries, wanted * 8, start / PAGE * 8);
            for (long i = 0; i < size / 8; i++)
                if (is_chosen(choice, &piece, entries[i]))
                    visit(start + i * PAGE);
        }
    }
    sys(close, fd);
    return true;
}

/* It works on a copy, since another process may be writing to the page. */
static uint64_t copy_and_hash(uint64_t words[PAGE / 8], uint64_t address)
{
    uint64_t a = 1, b = 2, c = 3, d = 4;
    if (!guest_copy(words, (void *)address, PAGE))
        return 0;
    for (const uint64_t *word = words; word < words + PAGE / 8; word += 4) {
        a = hash_step(a, word[0]), b = hash_step(b, word[1]);
        c = hash_step(c, word[2]), d = hash_step(d, word[3]);
    }
    return hash_step(hash_step(hash_step(a, b), c), d) | 1;
}

bool page_is_blank(uint64_t address)
{
    uint8_t bytes[PAGE];
    return !guest_copy(bytes, (void *)address, PAGE) ||
           (!*bytes && !memcmp(bytes, bytes + 1, PAGE - 1));
}

void page_log(uint64_t address)
{
    uint64_t words[PAGE / 8], hash = copy_and_hash(words, address);
    if (!hash)
        return;
    known_pages = known_pages ?: arena_private(KNOWN_PAGES * sizeof *known_pages);
    struct known_page *known = &known_pages[hash / 2 % KNOWN_PAGES];
    struct event note = {.kind = EVENT_MEMORY, .args = {address, PAGE}};
    if (known->hash == hash) {
        note.args[2] = known->offset;
        log_event(note, NULL, 0);
    } else {
        const struct event *event = log_event(note, &(struct bytes){(uint8_t *)words, PAGE}, 1);
        *known = (struct known_page){hash, log_offset(event_part(event, 0).data)};
    }
}
