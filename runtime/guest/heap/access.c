/* An access is good if it lies within one live block. */
#include "guest/heap/access.h"

#include "guest/heap/next.h"
#include "guest/heap/report.h"

static size_t room_in(const struct block *block, const uint8_t *address)
{
    if (!block || block->state == BLOCK_SPARE)
        return SIZE_MAX;
    uint64_t offset = address - block_start(block);
    return block->state == BLOCK_LIVE && offset < block->size ? block->size - offset : 0;
}

size_t access_room(const void *address)
{
    return room_in(block_at(address), address);
}

void access_check(const void *address, size_t size, bool is_write, const char *culprit)
{
    const struct block *block = block_at(address);
    if (size > room_in(block, address))
        report_access(block, address, size, is_write, culprit);
}

void access_check_string(const char *text, size_t limit, const char *culprit)
{
    size_t room = access_room(text);
    if (room < limit && NEXT(strnlen)(text, room) == room)
        access_check(text, room + 1, false, culprit);
}

uint8_t access_is_allowed(uint64_t address, uint64_t size, uint64_t is_write)
{
    size_t room = access_room((void *)address);
    /* Code that scans a word at a time reads all of the aligned word that holds its last byte. */
    bool is_aligned_word = (size == 4 || size == 8 || size == 16) && address % size == 0;
    return size <= room || (room && !is_write && is_aligned_word);
}

static __attribute__((used)) void report(uint64_t address, uint64_t size, uint64_t is_write,
                                         uint64_t site)
{
    checker.signature = site;
    report_access(block_at((void *)address), (void *)address, size, is_write, NULL);
}

/* To an unwinder, the instruction appears to have called this, across the 128-byte red zone. */
__asm__(".text\n"
        ".globl access_report\n"
        ".hidden access_report\n"
        ".type access_report, @function\n"
        "access_report:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa_offset 136\n"
        "    .cfi_offset %rip, -136\n"
        "    mov (%rsp), %rcx\n"
        "    push %rbp\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa %rbp, 144\n"
        "    .cfi_offset %rbp, -144\n"
        "    and $-16, %rsp\n"
        "    call report\n"
        "    ud2\n"
        "    .cfi_endproc\n"
        ".size access_report, . - access_report");
