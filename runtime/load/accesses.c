/* Handling a load or store that found the poison byte in memory: allow it, report it or abort. */
#include "load/accesses.h"

#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "base/text.h"
#include "include/layout/probes.h"
#include "load/announcement.h"
#include "load/overlay.h"

#define KIND_SIZE 7
#define KIND_WRITES 8
#define KIND_REPEATS 16
#define NOP_SIZE 7
#define LEARNED_LIMIT 1024

struct violation {
    uint64_t address, size, is_write, inside_instruction;
};

void *accesses_check(uint64_t address, uint64_t kind, const uint8_t *nop, uint64_t rcx,
                     struct violation *violation);

static bool is_among(uint64_t site, const uint64_t *sites, size_t count)
{
    while (count && sites[count - 1] != site)
        count--;
    return count;
}

/* In one write, since all processes of a tree share the pipe. */
static __attribute__((noinline)) void report_site(uint64_t site)
{
    struct text name = {0};
    for (const struct binary *b = plan->binaries; b < plan->binaries + plan->binary_count; b++) {
        const struct code *code = overlay_code(b);
        if (code && site - code->start < code->size)
            text_add(&name, "%s+0x%lx", b->path,
                     site - code->start + code->offset - b->code_offset + b->code_address);
    }
    struct {
        struct report head;
        char text[sizeof name.data];
    } report = {{.kind = REPORT_ACCESS, .size = name.size, .outcome.place = site}, {0}};
    memcpy(report.text, name.data, name.size);
    report_write(&report, sizeof report.head + name.size);
}

static void learn(uint64_t site)
{
    static uint64_t learned[LEARNED_LIMIT];
    static size_t count;
    if (count < LEARNED_LIMIT && !is_among(site, learned, count))
        report_site(learned[count++] = site);
}

/* Returns the checker's report function if the program must jump there, or else NULL. */
void *accesses_check(uint64_t address, uint64_t kind, const uint8_t *nop, uint64_t rcx,
                     struct violation *violation)
{
    const struct checker *checker = announced_checker();
    const struct checks *checks = plan->checks;
    uint64_t size = (kind & KIND_REPEATS ? rcx : 1) << (kind & KIND_SIZE);
    bool is_write = kind & KIND_WRITES;
    if (!checker || !checks || checker->allows(address, size, is_write))
        return NULL;
    uint64_t site = (uint64_t)nop + NOP_SIZE + *(const int32_t *)(nop + NOP_SIZE - 4);
    if (checks->mode == CHECKS_LEARN)
        learn(site);
    /* Until the program leaves the recording, it must behave as recorded, so nothing aborts. */
    if (!checker->is_swept || is_among(site, checks->suppressed, checks->suppressed_count))
        return NULL;
    if (checks->mode == CHECKS_DRY_RUN) {
        report_site(site);
        sys_exit(0);
    }
    *violation = (struct violation){address, size, is_write, site + 1};
    return checker->report;
}
