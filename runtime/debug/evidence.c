/* Tracking the program's code mappings and its writes to stderr. */
#include "debug/evidence.h"

#include <sys/uio.h>

#include "base/guest.h"
#include "base/plan.h"
#include "model/kernel.h"
#include "load/memory.h"
#include "model/model.h"

struct evidence evidence;
static int overlay_fd;

static void forget_code(uint64_t start, uint64_t size)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < evidence.code_count; i++) {
        struct mapped_code code = evidence.code[i];
        if (code.start < start || code.start + code.size > start + size)
            evidence.code[kept++] = code;
    }
    evidence.code_count = kept;
}

static long map(uint64_t start, uint64_t size, int protection, int flags, int fd, uint64_t offset)
{
    /* The overlay is not mapped over code, unless its accesses are to be checked. The trampolines
     * are still mapped, since a recorded checkpoint may resume in one. */
    const struct mapping *code = fd == overlay_fd ? mappings_at(start) : NULL;
    if (code && (!plan->checks || code->kind == MAPPING_C_LIBRARY))
        return start;
    if (code)
        return memory_direct.map(start, size, protection, flags, fd, offset);
    long result = memory_direct.map(start, size, protection, flags, fd, offset);
    if (is_error(result))
        return result;
    forget_code(start, size);
    for (uint32_t i = 0; i < plan->binary_count && protection & PROT_EXEC; i++)
        if (plan->binaries[i].fd == fd && evidence.code_count < CODE_LIMIT)
            evidence.code[evidence.code_count++] = (struct mapped_code){start, size, offset, i};
    return result;
}

static long unmap(uint64_t start, uint64_t size)
{
    if (size == RUNTIME_START)
        evidence.program_count = ++evidence.of_run.program_count;
    forget_code(start, size);
    return memory_direct.unmap(start, size);
}

static void note_input(uint32_t message)
{
    if (kernel.world == &plan->worlds[plan->patch.world])
        evidence.of_run.latest_input =
            MAX(evidence.of_run.latest_input, plan->messages[message].arrival);
}

void evidence_start(int plan_fd)
{
    model_hooks.input = note_input;
    static struct memory_backend watching;
    watching = memory_direct;
    watching.map = map;
    watching.unmap = unmap;
    memory_backend = &watching;
    overlay_fd = plan_fd;
}

static void keep_output(const uint8_t *data, size_t size)
{
    size_t kept = MIN(size, OUTPUT_LIMIT);
    if (evidence.output_size + kept > sizeof evidence.output) {
        const uint8_t *latest = evidence.output + evidence.output_size - OUTPUT_LIMIT;
        memmove(evidence.output, latest, OUTPUT_LIMIT);
        evidence.output_size = OUTPUT_LIMIT;
    }
    if (guest_copy(evidence.output + evidence.output_size, data + size - kept, kept))
        evidence.output_size += kept;
}

void evidence_note_call(const struct call *call)
{
    const struct iovec *pieces = (void *)call->args[1];
    struct iovec piece;
    if ((int)call->args[0] != 2)
        return;
    if (call->number == SYS_write)
        keep_output((void *)call->args[1], call->args[2]);
    for (size_t i = 0; call->number == SYS_writev && i < MIN(call->args[2], UIO_MAXIOV); i++)
        if (guest_copy(&piece, pieces + i, sizeof piece))
            keep_output(piece.iov_base, piece.iov_len);
}
