/* The text of an error report, which triage parses. */
#include "guest/heap/report.h"

#include "base/sys.h"
#include "base/text.h"
#include "guest/heap/traces.h"

#define PREFIX "envfuzz-heap: "

static void add_bytes(struct text *text, uint64_t count)
{
    text_add(text, "%lu byte%s", count, count == 1 ? "" : "s");
}

static void add_place(struct text *text, const struct block *block, const uint8_t *address)
{
    const uint8_t *start = block_start(block), *end = block_end(block);
    bool is_before = address < start, is_after = address >= end;
    text_add(text, ", ");
    add_bytes(text, is_before ? start - address : address - (is_after ? end : start));
    text_add(text, " %s a %sblock of ",
             is_before  ? "before"
             : is_after ? "after"
                        : "inside",
             block->state == BLOCK_FREED ? "freed " : "");
    add_bytes(text, block->size);
}

static void add_trace(struct text *text, const char *verb, uint32_t trace)
{
    const uint64_t *frames;
    unsigned count = trace_frames(trace, &frames);
    if (count)
        text_add(text, "\n" PREFIX "%s at", verb);
    for (unsigned i = 0; i < count; i++)
        text_add(text, " 0x%lx", frames[i]);
}

/* Nothing here goes through the C library, whose state the error may have wrecked. */
static NORETURN void die(struct text *text, const struct block *block)
{
    if (block)
        add_trace(text, "allocated", block->allocated_by);
    if (block && block->state == BLOCK_FREED)
        add_trace(text, "freed", block->freed_by);
    text_add(text, "\n");
    uint64_t default_action[4] = {0}, all_but_abort = ~(1UL << (SIGABRT - 1));
    sys(rt_sigaction, SIGABRT, default_action, NULL, sizeof all_but_abort);
    sys(rt_sigprocmask, SIG_SETMASK, &all_but_abort, NULL, sizeof all_but_abort);
    /* A descriptor that would block is not waited for. */
    sys(write, 2, text->data, text->size);
    long process = sys(getpid), thread = sys(gettid);
    sys(tgkill, process, thread, SIGABRT);
    __builtin_trap();
}

static void add_access(struct text *text, const struct block *block, const uint8_t *address,
                       uint64_t size, bool is_write)
{
    const char *kind = block->state == BLOCK_FREED    ? "heap-use-after-free"
                       : address < block_start(block) ? "heap-buffer-underflow"
                                                      : "heap-buffer-overflow";
    text_add(text, PREFIX "%s: %s of ", kind, is_write ? "write" : "read");
    add_bytes(text, size);
    text_add(text, " at 0x%lx", (uint64_t)address);
}

void report_access(const struct block *block, const uint8_t *address, uint64_t size, bool is_write,
                   const char *culprit)
{
    struct text text = {0};
    /* An address between two blocks is attributed to the nearer one, or to the live one. */
    const struct block *previous = address < block_start(block) ? block_at(block->slot - 1) : NULL;
    if (previous && previous->state == BLOCK_LIVE &&
        (block->state != BLOCK_LIVE ||
         address - block_end(previous) <= block_start(block) - address))
        block = previous;
    add_access(&text, block, address, size, is_write);
    bool starts_well = block->state == BLOCK_LIVE && address >= block_start(block);
    if (starts_well && address < block_end(block)) {
        text_add(&text, ", ending ");
        add_bytes(&text, size - (block_end(block) - address));
        text_add(&text, " after a block of ");
        add_bytes(&text, block->size);
    } else {
        add_place(&text, block, address);
    }
    if (culprit)
        text_add(&text, ", in %s", culprit);
    die(&text, block);
}

void report_damage(const struct block *block, const uint8_t *address, uint64_t size)
{
    struct text text = {0};
    add_access(&text, block, address, size, true);
    add_place(&text, block, address);
    text_add(&text, ", found later");
    checker.signature = block->allocated_by * 4 + block->state * 2 + (address < block_start(block));
    die(&text, block);
}

void report_free(const struct block *block, const uint8_t *address, const char *culprit)
{
    struct text text = {0};
    /* A spare block has left the quarantine, so its size and traces are no longer reported. */
    bool is_double = block && block->offset && address == block_start(block);
    block = block && block->state != BLOCK_SPARE ? block : NULL;
    text_add(&text, PREFIX "%s: %s of 0x%lx", is_double ? "double-free" : "invalid-free", culprit,
             (uint64_t)address);
    if (block && is_double) {
        text_add(&text, ", a freed block of ");
        add_bytes(&text, block->size);
    } else if (block) {
        add_place(&text, block, address);
    } else {
        text_add(&text, is_double ? ", a freed block" : ", which is in no block");
    }
    die(&text, block);
}

void report_fresh(const struct block *block)
{
    struct text text = {0};
    text_add(&text, PREFIX "uninit: uninitialised bytes of a heap block of ");
    add_bytes(&text, block->size);
    die(&text, block);
}
