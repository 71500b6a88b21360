/* The set of dirty pages, and the events that hold their changes. */
#include "record/dirty.h"

#include "base/arena.h"
#include "base/guest.h"
#include "base/report.h"
#include "base/sys.h"
#include "record/log.h"
#include "record/segments.h"
#include "record/tree.h"

#define WORDS (PAGE / 8)
/* Comparing a page this often costs about as much as catching its next store does. */
#define IDLE_LIMIT 16
/* Each dirty page may split a mapping, and the kernel limits those. So beyond this many, pages are
 * made dirty in blocks, and are all protected again when they are logged. */
#define MANY_PAGES 4096
#define BLOCK (256 * PAGE)
#define PAGES_PER_ALLOCATION 256
/* Unchanged words are logged too, if that takes less room than a new part. */
#define LONGEST_GAP 3
#define EVENT_ROOM (256 * 1024UL)

struct dirty_page {
    struct dirty_page *next, *next_in_bucket;
    uint64_t address;
    uint64_t pins;  /* a bit for each thread, by its id */
    uint64_t since; /* the count of events when it became dirty */
    uint32_t idle;
    bool is_whole;
    uint64_t copy[WORDS];
};

static struct {
    struct dirty_page *all, *unused, *buckets[1 << 12];
    size_t count;
    bool has_pinned;
    /* The parts of the next event. */
    size_t size;
    uint8_t parts[EVENT_ROOM];
} dirty;

#define FOR_EACH_DIRTY(page) for (struct dirty_page *page = dirty.all; page; page = page->next)

static void flush(void)
{
    if (!dirty.size)
        return;
    struct event *event = log_begin(dirty.size);
    event->args[0] = event->process;
    event->process = NO_PROCESS;
    memcpy(event + 1, dirty.parts, dirty.size);
    log_finish(event, EVENT_STORES);
    dirty.size = 0;
}

static void add_store(const struct mapping *mapping, uint64_t address, const void *bytes,
                      size_t size)
{
    struct stored stored = {mapping->segment, address - mapping->origin};
    if (dirty.size + log_part_size(sizeof stored + size) > EVENT_ROOM)
        flush();
    struct part *part = (void *)dirty.parts + dirty.size;
    *part = (struct part){.size = sizeof stored + size};
    memcpy(memcpy(part + 1, &stored, sizeof stored) + sizeof stored, bytes, size);
    dirty.size += log_part_size(part->size);
}

/* A page's hash is the sum of these, so that a store's effect on it follows from that store. */
static uint64_t term(size_t index, uint64_t word)
{
    return hash_step(index * 0x0101010101010101, word);
}

static uint64_t *logged_sum(const struct mapping *mapping, uint64_t address)
{
    uint64_t hash = hash_step(0, mapping->segment) + (address - mapping->origin) / PAGE;
    return &tree->sums[hash % COUNT(tree->sums)];
}

uint64_t dirty_unlogged_hash(uint64_t address)
{
    const struct mapping *mapping = mappings_at(address);
    uint64_t words[WORDS], sum = 0;
    if (!mapping || !guest_copy(words, (void *)address, PAGE))
        return 0;
    for (size_t i = 0; i < WORDS; i++)
        sum += term(i, words[i]);
    return mapping->segment ? sum - *logged_sum(mapping, address) : sum;
}

static bool is_tracked(const struct mapping *mapping)
{
    return mapping && mapping->protection & PROT_WRITE && segment_is_shared(mapping->segment);
}

static struct dirty_page **link_to(uint64_t address)
{
    struct dirty_page **link = &dirty.buckets[address / PAGE % COUNT(dirty.buckets)];
    while (*link && (*link)->address != address)
        link = &(*link)->next_in_bucket;
    return link;
}

/* A page past the end of its file cannot be read. It holds zeros if the file grows. */
static void read_page(uint64_t words[WORDS], uint64_t address)
{
    if (!guest_copy(words, (void *)address, PAGE))
        memset(words, 0, PAGE);
}

static void add_page(uint64_t address)
{
    if (!dirty.unused) {
        dirty.unused = arena_private(PAGES_PER_ALLOCATION * sizeof *dirty.unused);
        for (size_t i = 1; i < PAGES_PER_ALLOCATION; i++)
            dirty.unused[i - 1].next = &dirty.unused[i];
    }
    struct dirty_page *page = dirty.unused;
    dirty.unused = page->next;
    memset(page, 0, offsetof(struct dirty_page, copy));
    page->address = address;
    page->since = event_log.events;
    page->next = dirty.all;
    *link_to(address) = dirty.all = page;
    dirty.count++;
    read_page(page->copy, address);
}

static void remove_page(struct dirty_page **link)
{
    struct dirty_page *page = *link;
    *link_to(page->address) = page->next_in_bucket;
    *link = page->next;
    page->next = dirty.unused;
    dirty.unused = page;
    dirty.count--;
}

static void protect(uint64_t start, uint64_t end, int protection)
{
    require(sys(mprotect, start, end - start, protection), "track stores to shared memory");
}

static int without_write(int protection)
{
    return (protection & ~PROT_WRITE) | PROT_READ;
}

static void make_dirty(const struct mapping *mapping, uint64_t start, uint64_t end)
{
    size_t count = dirty.count;
    for (uint64_t address = start; address < end; address += PAGE)
        if (!*link_to(address))
            add_page(address);
    if (dirty.count != count)
        protect(start, end, mapping->protection);
}

bool dirty_on_write_fault(uint64_t address)
{
    const struct mapping *mapping = mappings_at(address);
    if (!is_tracked(mapping) || *link_to(ROUND_DOWN(address, PAGE)))
        return false;
    uint64_t size = dirty.count < MANY_PAGES ? PAGE : BLOCK, start = ROUND_DOWN(address, size);
    make_dirty(mapping, MAX(start, mapping->start), MIN(start + size, mapping->end));
    return true;
}

/* False if it has not changed. */
static bool log_changes(struct dirty_page *page)
{
    uint64_t now[WORDS], *copy = page->copy, change = 0;
    read_page(now, page->address);
    if (!page->is_whole && !memcmp(now, copy, PAGE))
        return false;
    const struct mapping *mapping = mappings_at(page->address);
    for (size_t first = 0, end; first < WORDS; first = end) {
        end = first + 1;
        if (now[first] == copy[first])
            continue;
        for (size_t i = first; i < WORDS && i <= end + LONGEST_GAP; i++) {
            if (now[i] == copy[i])
                continue;
            change += term(i, now[i]) - term(i, copy[i]);
            copy[i] = now[i];
            end = i + 1;
        }
        if (!page->is_whole)
            add_store(mapping, page->address + 8 * first, now + first, 8 * (end - first));
    }
    if (page->is_whole)
        add_store(mapping, page->address, now, PAGE);
    page->is_whole = false;
    *logged_sum(mapping, page->address) += change;
    return true;
}

void dirty_log_and_protect(void)
{
    for (struct dirty_page **link = &dirty.all; *link;) {
        /* A page that was pinned may have been unmapped. */
        bool is_there = is_tracked(mappings_at((*link)->address));
        if (is_there)
            log_changes(*link);
        if (is_there && (*link)->pins)
            link = &(*link)->next;
        else
            remove_page(link);
    }
    flush();
    FOR_EACH_SEGMENT(piece)
    if (is_tracked(&piece))
        protect(piece.start, piece.end, without_write(piece.protection));
    FOR_EACH_DIRTY(page)
    protect(page->address, page->address + PAGE, mappings_at(page->address)->protection);
}

void dirty_log(void)
{
    if (dirty.count > MANY_PAGES && !dirty.has_pinned)
        return dirty_log_and_protect();
    for (struct dirty_page **link = &dirty.all, *page; (page = *link);) {
        page->idle = log_changes(page) ? 0 : page->idle + 1;
        if (page->idle < IDLE_LIMIT || page->pins) {
            link = &page->next;
            continue;
        }
        protect(page->address, page->address + PAGE,
                without_write(mappings_at(page->address)->protection));
        remove_page(link);
    }
    flush();
}

void dirty_refresh(void)
{
    FOR_EACH_DIRTY(page)
    read_page(page->copy, page->address);
}

void dirty_mark_whole(uint64_t start, uint64_t size)
{
    FOR_EACH_DIRTY(page)
    page->is_whole |= page->address + PAGE > start && page->address < start + size;
}

void dirty_at_checkpoint(void)
{
    FOR_EACH_DIRTY(page)
    page->is_whole |= page->since != event_log.events;
}

static void log_resident(const struct mapping *piece, uint64_t start, size_t count)
{
    uint8_t resident[BLOCK / PAGE];
    uint64_t words[WORDS];
    for (size_t i = sys(mincore, start, count * PAGE, resident) ? count : 0; i < count; i++)
        if (resident[i] & 1 && guest_copy(words, (void *)start + i * PAGE, PAGE))
            add_store(piece, start + i * PAGE, words, PAGE);
}

static bool needs_recovery(const struct mapping *piece)
{
    uint64_t hash =
        hash_step(hash_step(tree->deaths, piece->segment), piece->start - piece->origin);
    hash = hash_step(hash, piece->end - piece->origin);
    uint64_t *slot = &tree->recovered[hash % COUNT(tree->recovered)], old = *slot;
    return piece->protection && segment_is_shared(piece->segment) && old != (*slot = hash);
}

void dirty_log_resident(void)
{
    FOR_EACH_SEGMENT(piece)
    for (uint64_t at = needs_recovery(&piece) ? piece.start : piece.end; at < piece.end;
         at += BLOCK)
        log_resident(&piece, at, MIN(BLOCK, piece.end - at) / PAGE);
    flush();
}

void dirty_log_shared(void)
{
    FOR_EACH_SEGMENT(piece)
    if (segment_is_shared(piece.segment))
        add_store(&piece, piece.start, "", 0);
    flush();
}

static uint64_t own_pin(void)
{
    return 1UL << current->id % 64;
}

void dirty_pin(uint64_t start, uint64_t size)
{
    if (start >= RUNTIME_START || size >= RUNTIME_START)
        return;
    FOR_EACH_MAPPING(piece, ROUND_DOWN(start, PAGE), ROUND_UP(start + size, PAGE)) {
        if (!is_tracked(&piece))
            continue;
        make_dirty(&piece, piece.start, piece.end);
        for (uint64_t address = piece.start; address < piece.end; address += PAGE)
            (*link_to(address))->pins |= own_pin();
        dirty.has_pinned = true;
    }
}

void dirty_unpin(void)
{
    if (!dirty.has_pinned)
        return;
    dirty.has_pinned = false;
    FOR_EACH_DIRTY(page)
    dirty.has_pinned |= (page->pins &= ~own_pin()) != 0;
}
