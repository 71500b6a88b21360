/* shmat, once the program has left the recording. */
#include "model/ipc/attach.h"

#include <sys/shm.h>

#include "load/memory.h"
#include "model/answers.h"
#include "model/ipc/stores.h"
#include "model/recall.h"
#include "model/syscall.h"

struct attachment {
    struct attachment *next;
    uint64_t segment;
};

/* The head of the list is in the state arena too, which all processes of a run share. */
static struct attachment **attachments PROGRAM_STATE;

void attach_start(void)
{
    attachments = attachments ?: kernel_allocate(sizeof *attachments);
}

void attach_note(uint64_t segment)
{
    attach_start();
    *attachments = NEW(struct attachment, *attachments, segment);
}

/* The note of a recorded attachment that found only zeros, or NULL. */
static const struct event *blank_segment(int id)
{
    const struct event *call = answers_first(SYS_shmat, id);
    const struct event *note = call ? log_next_of_process(call) : NULL;
    if (!note || note->kind != EVENT_SEGMENT || !note->args[SEGMENT_NUMBER])
        return NULL;
    const struct event *content = log_next_of_process(note);
    return content && content->kind == EVENT_MEMORY ? NULL : note;
}

/* A mapping is the only place for a segment's content, so each can be attached only once. */
SYSCALL(shmat, int id, uint64_t address, int flags)
{
    struct call call = thread_call();
    const struct event *note = blank_segment(id);
    if (!note)
        return recall();
    uint64_t size = note->args[SEGMENT_SIZE], segment = note->args[SEGMENT_NUMBER];
    for (const struct attachment *each = *attachments; each; each = each->next)
        if (each->segment == segment)
            return INCONCLUSIVE;
    long start = address || flags & ~SHM_RDONLY ? -EINVAL : memory_place_segment(&call, size);
    struct mapping mapping = memory_segment(&call, start, size);
    mapping.segment = segment, mapping.origin = start;
    if (is_error(start) || is_error(memory_map(mapping, ANONYMOUS, -1, 0)))
        return INCONCLUSIVE;
    attach_note(segment);
    return start;
}
